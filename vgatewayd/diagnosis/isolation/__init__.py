"""Fault isolation: whether a wrong reading is the sensor's fault or the part's."""
