"""The one training loop, and `harden`."""
