"""Looking at a scan with a pretrained vision-language model."""
