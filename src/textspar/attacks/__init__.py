"""Attacks: candidates + constraints + a search."""
