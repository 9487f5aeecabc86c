"""Single objects, as against scenes: how they are stored, sampled and grouped."""
