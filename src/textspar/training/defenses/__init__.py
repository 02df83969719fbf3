"""A file for each defense."""
