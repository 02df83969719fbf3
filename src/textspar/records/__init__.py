"""What is stored, as typed records."""
