"""Work that takes many runs: tuning, calibration and ablations."""
