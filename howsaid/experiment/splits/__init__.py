"""Fold schemes, one a module."""
