"""Logging, locking and progress for Snakemake runs and their jobs."""
