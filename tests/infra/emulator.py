"""ministack, an AWS emulator that this project did not write.

It runs CloudFormation with the SAM transform, runs the functions' zips, and enforces their roles,
apart from `dynamodb:LeadingKeys`. It has no Recycle Bin, prices, trails, bus policies or alarms
with metric math, and it sends no EC2 events. It does not evaluate `Fn::Join` in a condition, so it
takes an empty list parameter as set. Create no EKS cluster in it: that opens another port.
"""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sandbox.environment import confinement

KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}


def _listeners(pid: int) -> list[str]:
    sockets = subprocess.check_output(["ss", "-Hlnptu"], text=True).splitlines()
    return [line.split()[4] for line in sockets if f"pid={pid}," in line]


def _check_loopback(pid: int) -> None:
    addresses = _listeners(pid)
    assert {address.rpartition(":")[0] for address in addresses} == {"127.0.0.1"}, addresses


@contextmanager
def emulator(directory: Path) -> Iterator[None]:
    """While it runs, this process's environment, and so every child's, is confined to it."""
    program = Path(os.environ["REMEDIATOR_TOOLS"], "lib/ministack")
    assert program.exists(), "run the tests with `scripts/with-tools --need ministack`"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    env = KEYS | {
        "PATH": "/usr/bin:/bin",
        "HOME": str(directory),
        "TMPDIR": str(directory),
        # By default it listens on every address, and its IoT and SFTP listeners ignore BIND_HOST.
        "BIND_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "MINISTACK_HOST": "127.0.0.1",
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "DOCKER_HOST": f"unix://{directory}/none.sock",
        "AUTH": "true",
        # The functions inherit these two. Without them, they would call real AWS.
        "AWS_ENDPOINT_URL": url,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    log = directory / "ministack.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [program], env=env, cwd=directory, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 120
        while not _listeners(server.pid):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        _check_loopback(server.pid)
        with confinement(url):
            os.environ.update(KEYS)
            yield
        _check_loopback(server.pid)
    finally:
        # The group also holds the functions that it started.
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
