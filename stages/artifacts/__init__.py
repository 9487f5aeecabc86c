"""What stages leave in a workdir, and whether it is still current."""
