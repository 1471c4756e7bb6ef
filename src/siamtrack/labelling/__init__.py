"""Turn unlabelled videos into training data, with a model that has a segmenter."""
