"""The clients of the vehicle's own diagnostics, OBD-II and J1939. They have no I/O and no clock."""
