"""Scores and responses as tables, figures and a page."""
