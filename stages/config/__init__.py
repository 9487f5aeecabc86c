"""Typed settings and their layers."""
