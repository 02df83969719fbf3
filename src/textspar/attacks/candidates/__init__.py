"""Where replacements come from."""
