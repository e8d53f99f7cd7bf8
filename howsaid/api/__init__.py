"""Prediction with a finished study, from Python. `howsaid predict` calls it too."""
