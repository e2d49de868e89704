"""The learned model at work: predictors, residual features and classifiers."""
