"""Scores a model on drives that it has not seen."""
