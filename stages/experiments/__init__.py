"""Tables of runs: their rows, and how they are written out."""
