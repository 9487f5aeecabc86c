"""Offline HTML pages: the report and the 3D viewer."""
