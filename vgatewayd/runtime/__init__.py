"""The daemon, its I/O loop, the outputs of a replay, and systemd."""
