"""Backbones, heads and fusions in PyTorch, and the files that they are stored in."""
