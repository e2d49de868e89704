"""From logs to training data."""
