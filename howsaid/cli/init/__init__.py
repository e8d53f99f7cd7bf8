"""`howsaid init`: a config for a corpus, with REQUIRED for each key that it cannot establish."""

from howsaid.cli.init.template import propose_config

__all__ = ["propose_config"]
