"""These load each kind of target that PyTorch runs."""
