"""Prediction targets: labels, losses and metrics."""
