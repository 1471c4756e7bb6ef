"""Scores computed from a run and the true labels."""
