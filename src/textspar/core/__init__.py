"""Texts and edits, errors, seeds, specs, files and caches: what every other package stands on."""
