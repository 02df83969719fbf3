"""`restore` in other languages than English. The layer holds its own word list, so it needs nothing else to run."""

from textspar.layers.multilingual.layer import MultilingualRestorer

__all__ = ["MultilingualRestorer"]
