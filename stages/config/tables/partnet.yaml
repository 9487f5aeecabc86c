# Its shapes serve pre-training alone, so it has no parts to score.
name: partnet
categories: {}
