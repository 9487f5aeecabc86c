"""Part segmentation from few labels."""
