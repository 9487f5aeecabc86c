"""The paper's three encoders, written from their published descriptions."""
