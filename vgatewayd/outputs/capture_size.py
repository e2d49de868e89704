"""Apart from the capture, so that the command line can show this without loading numba."""

DEFAULT_CAPTURE_MB = 100.0
