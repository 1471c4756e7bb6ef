"""Box files in and out."""
