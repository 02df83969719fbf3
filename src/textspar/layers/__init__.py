"""Inference layers: what a text passes through before the model. They import no torch, so that they can ship alone."""
