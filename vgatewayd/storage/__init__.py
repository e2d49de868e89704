"""The state folder: the spool, the history and the recordings."""
