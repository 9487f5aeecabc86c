"""The studio: a local page on which clicks relabel a scan as they are made."""
