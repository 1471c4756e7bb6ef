"""Run trackers on data sets, score their results, and report."""
