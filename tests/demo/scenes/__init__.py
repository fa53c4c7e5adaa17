"""One scene a file, found by itself. Each starts with an empty account and defines:

ORDER = 10  # its place in the demo
TITLE = "A node group that Terraform cannot wake"

def play(sandbox: Sandbox, say: Narrator) -> None: ...
"""
