"""Real etcd and kube-apiserver processes. Every port is on 127.0.0.1."""

import base64
import contextlib
import json
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import urllib3

from sandbox.calls import Json
from sandbox.tls import make_certificates

START_TIMEOUT = 120
#: The formats of a merge patch and of a server-side apply.
MERGE, APPLY = "application/merge-patch+json", "application/apply-patch+yaml"


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _start(
    cleanup: contextlib.ExitStack,
    directory: Path,
    program: str,
    flags: dict[str, object],
    is_ready: Callable[[], bool],
) -> None:
    """Runs a server until `cleanup` closes. Only the flags configure it."""
    path = shutil.which(program)
    if not path:
        raise RuntimeError(f"{program} is not on PATH: use scripts/with-tools")
    log = directory / "log"
    with log.open("wb") as output:
        command = [path, *(f"--{name}={value}" for name, value in flags.items())]
        process = subprocess.Popen(command, env={}, stdout=output, stderr=output)
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)
    deadline = time.monotonic() + START_TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            if is_ready():
                return
        time.sleep(0.1)
    raise RuntimeError(f"{program} did not start:\n{log.read_text()[-2000:]}")


class Etcd:
    def __init__(self, cleanup: contextlib.ExitStack, directory: Path) -> None:
        directory.mkdir(parents=True)
        self.url, peer = (f"http://127.0.0.1:{port}" for port in _free_ports(2))
        self._http = urllib3.PoolManager(retries=False, timeout=30)
        flags: dict[str, object] = {
            "data-dir": directory / "data",
            "listen-client-urls": self.url,
            "advertise-client-urls": self.url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
        }

        def is_ready() -> bool:
            return self._http.request("GET", f"{self.url}/health").status == 200

        _start(cleanup, directory, "etcd", flags, is_ready)

    def compact(self) -> None:
        """Discards every earlier revision, which expires every `continue` token."""
        written = self._call("put", {"key": "eA==", "value": "eA=="})
        self._call("compaction", {"revision": written["header"]["revision"], "physical": True})

    def _call(self, method: str, body: Json) -> Json:
        return _checked(self._http.request("POST", f"{self.url}/v3/kv/{method}", json=body))


class ApiServer:
    """Asks `webhook_url` to authenticate each token, and tells it of each request before RBAC."""

    def __init__(
        self, cleanup: contextlib.ExitStack, directory: Path, etcd: Etcd, webhook_url: str
    ) -> None:
        directory.mkdir()
        (self.port,) = _free_ports(1)
        certificates, token = make_certificates(), secrets.token_hex()
        self.authority = certificates.authority
        self._headers = {"Authorization": f"Bearer {token}"}
        self._http = urllib3.HTTPSConnectionPool(
            "127.0.0.1",
            self.port,
            ca_cert_data=self.authority.decode(),
            retries=False,
            timeout=120,
            maxsize=8,
        )

        def write(name: str, content: bytes) -> Path:
            (directory / name).write_bytes(content)
            return directory / name

        def webhook(name: str) -> Path:
            return write(f"{name}.json", json.dumps(_kubeconfig(f"{webhook_url}/{name}")).encode())

        key = write("key.pem", certificates.server_key)
        flags: dict[str, object] = {
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.0.0.0/24",
            "profiling": "false",
            "etcd-servers": etcd.url,
            "etcd-prefix": f"/{directory.name}",
            # Pages then come from etcd, where a compaction expires a `continue` token at once.
            "watch-cache": "false",
            "tls-cert-file": write("server.pem", certificates.server),
            "tls-private-key-file": key,
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "sandbox",
            "anonymous-auth": "false",
            "token-auth-file": write("tokens", f"{token},admin,admin,system:masters\n".encode()),
            "authentication-token-webhook-config-file": webhook("authenticate"),
            "authentication-token-webhook-version": "v1",
            "authorization-mode": "Webhook,RBAC",
            "authorization-webhook-config-file": webhook("observe"),
            "authorization-webhook-version": "v1",
            "authorization-webhook-cache-unauthorized-ttl": "1ns",
            # No controller runs that would remove this plugin's finalizer.
            "disable-admission-plugins": "StorageObjectInUseProtection",
        }

        def is_ready() -> bool:
            return self._http.request("GET", "/readyz", headers=self._headers).status == 200

        _start(cleanup, directory, "kube-apiserver", flags, is_ready)

    def kubeconfig(self, context: str) -> Json:
        """For kubectl, as the cluster's administrator."""
        authority = base64.b64encode(self.authority).decode()
        cluster = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority-data": authority,
        }
        user = {"token": self._headers["Authorization"].removeprefix("Bearer ")}
        return {
            "clusters": [{"name": context, "cluster": cluster}],
            "users": [{"name": "admin", "user": user}],
            "contexts": [{"name": context, "context": {"cluster": context, "user": "admin"}}],
            "current-context": context,
        }

    def request(
        self, method: str, path: str, body: Json | None = None, form: str = "application/json"
    ) -> Json:
        """As the cluster's administrator."""
        headers = {**self._headers, "Content-Type": form}
        return _checked(self._http.request(method, path, json=body, headers=headers))


def _checked(response: urllib3.BaseHTTPResponse) -> Json:
    if response.status >= 300:
        raise RuntimeError(f"HTTP {response.status}: {response.data.decode()}")
    return dict(response.json())


def _kubeconfig(server: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "sandbox", "cluster": {"server": server}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox"}}],
        "current-context": "sandbox",
    }
