"""`large`'s second branch: SAM 2.1 on a crop of the frame, with a memory of the target in earlier crops."""
