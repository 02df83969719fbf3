"""Runs many searches at once, and accounts for what they ask."""
