"""Plays each incident in the sandbox and shows what the real binaries did about it."""
