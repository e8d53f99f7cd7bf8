"""The `howsaid` command: main.py and one module a subcommand."""
