"""Offline training: recipes, pairs of crops, losses and the loop."""
