"""Whole jobs: keyframes and footage in, a row for each frame and target out."""
