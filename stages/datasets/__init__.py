"""A dataset is a reader plus a class table."""
