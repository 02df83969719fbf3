"""Defenses: a training hook, an inference layer, or both."""
