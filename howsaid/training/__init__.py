"""Trainers, checkpoints and hyperparameter search."""
