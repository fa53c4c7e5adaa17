"""Table items that each release wrote, and the accounts in which it wrote them.

A state is a function that sets up an account and calls the release. `python -m upgrade COMMIT`,
with REMEDIATOR_BIN_DIR at binaries built from that commit, runs the states and records the
release's calls and whole items in `items/COMMIT/`. The tests replay a recording and then run
today's binaries on it. A recording is never edited or recorded again.
"""
