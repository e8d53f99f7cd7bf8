"""One module a corpus format."""
