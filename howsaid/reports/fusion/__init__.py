"""The fusion study's report."""
