"""Trains the predictors and the classifiers."""
