"""Measures healthy errors, and sets the thresholds."""
