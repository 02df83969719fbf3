"""Faster arithmetic for searches."""
