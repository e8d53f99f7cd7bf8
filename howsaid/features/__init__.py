"""Features: audio or text in, arrays out."""
