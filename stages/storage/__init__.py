"""Files that are whole or absent: arrays, checkpoints, journals, and their format versions."""
