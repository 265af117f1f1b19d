"""Learning curves when the data do not come from the model."""
