"""Cloud Custodian as it runs in Lambda: its own package, its handler, and boto3 beside it."""

import os
import subprocess
from datetime import timedelta
from pathlib import Path

from sandbox import ACCOUNT, REGION

HERE = Path(__file__).parent
TICK = {
    "id": "tick",
    "source": "aws.events",
    "detail-type": "Scheduled Event",
    "account": ACCOUNT,
    "region": REGION,
    "time": "2027-01-13T03:00:00Z",
    "detail": {},
}
# What Custodian gives its functions unless a policy says otherwise.
TIMEOUT = 900.0
# The schedule of its policy.
INTERVAL = timedelta(minutes=5)


class Custodian:
    def __init__(self, directory: Path) -> None:
        python = str(Path(os.environ["REMEDIATOR_TOOLS"], "c7n", "bin", "python"))
        pack = [python, "-I", str(HERE / "package.py"), str(directory)]
        self.versions = subprocess.check_output(pack, text=True, timeout=120).strip()
        # Without site-packages, it imports only what Lambda's Python runtime would offer.
        self.command = [python, "-I", "-S", str(HERE / "bootstrap.py"), str(directory)]
