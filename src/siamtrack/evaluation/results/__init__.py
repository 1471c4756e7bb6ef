"""Saved results: their files, their scores, and their submission to a server."""
