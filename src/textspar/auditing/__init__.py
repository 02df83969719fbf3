"""Audits: running attacks over data, checking the evaluation itself, and keeping the results."""
