"""Safety limits, which need no model."""
