"""What runs in an exported package. Neither it nor anything that it imports may need torch or transformers."""
