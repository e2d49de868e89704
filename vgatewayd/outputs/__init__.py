"""Where verdicts go."""

# It is here because the daemon imports `capture` only when there is one.
DEFAULT_CAPTURE_MB = 100.0
