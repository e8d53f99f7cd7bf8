"""Corpora: one reader a format, each giving the same validated table."""
