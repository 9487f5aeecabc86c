"""Point clouds and their file formats."""
