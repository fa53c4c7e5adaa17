"""One scene a file, with a `TITLE` and a `play` that starts from an empty account."""
