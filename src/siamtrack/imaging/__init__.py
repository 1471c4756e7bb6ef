"""Pixels: pictures that the tracker crops, and what is drawn on them."""
