"""Labelled files for users: their own clouds with fields added."""
