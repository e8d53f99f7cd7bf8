"""Estimators: how a system is fitted on a fold, and how its fitted form predicts."""
