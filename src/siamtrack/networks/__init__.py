"""Backbones, heads and fusions in PyTorch, and the files that they are stored in."""

import os

# timm fetches ImageNet weights through the Hugging Face client when training starts from none. Ask for nothing else.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
