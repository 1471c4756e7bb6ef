"""Ways to run a tracker over labelled videos."""
