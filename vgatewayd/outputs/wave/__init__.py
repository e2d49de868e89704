"""WAVE records over UDP."""
