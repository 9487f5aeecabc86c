"""What is known of a class, with one file for each source of knowledge."""
