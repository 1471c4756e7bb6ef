"""Clips: footage and finished rows in, video out. All work is done on the YUV planes, near the targets."""
