"""Measure how targets move, and how the camera does."""
