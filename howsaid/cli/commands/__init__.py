"""One module a command, each with `DESCRIPTION`, `add_arguments` and `run_command`.

They import libraries inside `run_command` only, so that `--help` is instant.
"""
