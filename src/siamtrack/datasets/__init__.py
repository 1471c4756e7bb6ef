"""One reader for each layout of data, for training and evaluation alike."""
