"""`make bench`: the release binaries beside Cloud Custodian, against the sandbox."""
