"""Part of the optimizer."""
