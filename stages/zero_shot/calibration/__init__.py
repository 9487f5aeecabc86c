"""The paper's calibration, which takes η from the probability of every seen class."""
