"""The trackers that can be evaluated, and a server that offers ours to the VOT toolkit."""
