"""Tabular file formats: delimited text, workbooks, JSON and Parquet."""
