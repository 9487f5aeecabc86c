"""The pipeline. Each module here is a stage; each folder is something stages are built from."""
