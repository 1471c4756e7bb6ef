"""Export a model, and measure its speed on this machine."""
