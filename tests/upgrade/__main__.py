"""`python -m upgrade COMMIT` records each state of that release that has no recording yet."""

import os
import sys

from sandbox import Sandbox
from upgrade.catalogue import RELEASES
from upgrade.release import Recorder, recording_path

commit = " ".join(sys.argv[1:])
if commit not in RELEASES:
    sys.exit(f"Name one release: {', '.join(RELEASES)}.")
if not os.environ.get("REMEDIATOR_BIN_DIR"):
    sys.exit("Set REMEDIATOR_BIN_DIR to the binaries of the release.")

with Sandbox() as sandbox:
    for arrange in RELEASES[commit]:
        path = recording_path(commit, arrange)
        if not path.exists():
            sandbox.reset()
            arrange(recorder := Recorder(sandbox))
            recorder.save(path)
            print(f"Recorded {path.stem}")
