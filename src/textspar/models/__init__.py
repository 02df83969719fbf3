"""Classifiers and helper models."""
