"""`remediator scan` signs in as the AWS CLI does, and says so in one line when it cannot."""

import hashlib
import json
import threading
from collections.abc import Iterator
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from sandbox import ACCOUNT, CliRun, Sandbox

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None, "REMEDIATOR_TABLE": None}
START_URL = "https://sso.invalid/start"
SSO = f"sso_start_url = {START_URL}\nsso_region = us-east-1\n"
ROLE = f"[profile dev]\nregion = eu-west-1\nsso_account_id = {ACCOUNT}\nsso_role_name = ReadOnly\n"
# What names the cached token, and the AWS config file.
PROFILES = {
    "session": ("work", f"{ROLE}sso_session = work\n[sso-session work]\n{SSO}"),
    "legacy": (START_URL, ROLE + SSO),
}


class Portal(HTTPServer):
    """IAM Identity Center's GetRoleCredentials, which honours one token."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), PortalHandler)
        self.paths: list[str] = []


class PortalHandler(BaseHTTPRequestHandler):
    server: Portal

    def do_GET(self) -> None:
        self.server.paths.append(self.path)
        keys = {"accessKeyId": "from-sso", "secretAccessKey": "s", "sessionToken": "t"}
        if self.headers["x-amz-sso_bearer_token"] == "good":
            status, reply = 200, {"roleCredentials": {**keys, "expiration": 4_000_000_000_000}}
        else:
            status, reply = 401, {"message": "Session token not found or invalid"}
        body = json.dumps(reply).encode()
        self.send_response(status)
        if status == 401:
            self.send_header("x-amzn-errortype", "UnauthorizedException")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture
def portal() -> Iterator[Portal]:
    with Portal() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def scan_with_sso(
    sandbox: Sandbox,
    portal: Portal,
    home: Path,
    style: str,
    token: str | None,
    hours: int = 8,
    key: str | None = None,
) -> CliRun:
    name, config = PROFILES[style]
    cache = home / ".aws/sso/cache"
    cache.mkdir(parents=True)
    (home / ".aws/config").write_text(config)
    if token:
        expiry = (sandbox.clock.now() + timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")
        cached = {"accessToken": token, "expiresAt": expiry, "startUrl": START_URL}
        (cache / f"{hashlib.sha1(name.encode()).hexdigest()}.json").write_text(json.dumps(cached))
    env = {
        **NO_KEYS,
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": key,
        "AWS_REGION": None,
        "AWS_DEFAULT_REGION": None,
        "HOME": str(home),
        "AWS_CONFIG_FILE": str(home / ".aws/config"),
        "AWS_ENDPOINT_URL_SSO": f"http://127.0.0.1:{portal.server_port}",
    }
    return sandbox.cli("scan", "--profile", "dev", "--format", "json", env=env)


def assert_one_line_about_credentials(run: CliRun) -> None:
    assert (run.code, run.stdout) == (2, "")
    [line] = run.stderr.splitlines()
    assert "credentials are missing or expired" in line
    assert "aws sso login" in line


@pytest.mark.parametrize("style", PROFILES)
def test_an_sso_profile_gives_the_credentials_and_the_region(
    sandbox: Sandbox, portal: Portal, tmp_path: Path, style: str
) -> None:
    volume = sandbox.make_in("eu-west-1").volume()
    run = scan_with_sso(sandbox, portal, tmp_path, style, "good")
    assert run.outcome(volume)["region"] == "eu-west-1"
    assert portal.paths == [f"/federation/credentials?role_name=ReadOnly&account_id={ACCOUNT}"]


def test_a_profile_that_is_asked_for_beats_keys_in_the_environment(
    sandbox: Sandbox, portal: Portal, tmp_path: Path
) -> None:
    run = scan_with_sso(sandbox, portal, tmp_path, "session", "good", key="another-account")
    assert (run.code, len(portal.paths)) == (0, 1)


@pytest.mark.parametrize("style", PROFILES)
@pytest.mark.parametrize(("token", "hours"), [(None, 8), ("stale", -1), ("revoked", 8)])
def test_an_sso_session_that_is_absent_expired_or_revoked_gets_one_line(
    sandbox: Sandbox, portal: Portal, tmp_path: Path, style: str, token: str | None, hours: int
) -> None:
    assert_one_line_about_credentials(scan_with_sso(sandbox, portal, tmp_path, style, token, hours))


def test_missing_credentials_get_one_line_however_many_regions_are_asked_for(
    sandbox: Sandbox,
) -> None:
    run = sandbox.cli("scan", "--region", "us-east-1", "--region", "eu-west-1", env=NO_KEYS)
    assert_one_line_about_credentials(run)


def test_expired_keys_get_one_line(sandbox: Sandbox) -> None:
    message = "The security token included in the request is expired"
    sandbox.faults.fail("*", "ExpiredToken", message, 403)
    assert_one_line_about_credentials(sandbox.cli("scan", "--all-regions"))
