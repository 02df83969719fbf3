"""Networks that can be trained, and their tokenizers."""
