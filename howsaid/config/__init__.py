"""Pydantic models of the config, from which docs/config.md is generated, and its loading."""
