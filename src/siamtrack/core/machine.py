"""What this machine offers."""

import os


def cores() -> int:
    """How many this process may use."""
    return os.process_cpu_count() or 1
