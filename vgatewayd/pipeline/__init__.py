"""One step, from frames to messages."""
