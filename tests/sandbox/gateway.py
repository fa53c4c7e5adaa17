"""The endpoint: it names each call, applies faults, and answers from our services or moto."""

import re
import ssl
from email.utils import format_datetime

from moto.backends import get_backend
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.test import EnvironBuilder, run_wsgi_app

from sandbox import wire
from sandbox.calls import ACCOUNT, REGION, USER, AwsError, Call, Caller, Calls, Json, append_to_log
from sandbox.clock import Clock
from sandbox.events import Events
from sandbox.faults import Dropped, Faults
from sandbox.listener import Listener, Request, Response
from sandbox.organization import Organization
from sandbox.queues import Queue
from sandbox.region import Region

CREDENTIAL = re.compile(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/")
# IAM's and moto's name for a service, where it is not the one that calls are signed with.
SERVICES = {"monitoring": "cloudwatch"}


class Gateway:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.events = Events(clock)
        self.faults = Faults()
        self.calls = Calls()
        self.crashes: list[Exception] = []  # raised by the sandbox itself, or by a test's hook
        self.organization = Organization(self.issue_key)
        self.queues: dict[str, Queue] = {}  # those of hub functions, by URL; moto has the others
        self._regions: dict[tuple[str, str], Region] = {}
        self._callers: dict[str, Caller] = {}
        self._keys_issued = 0
        self._written: set[str] = set()
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.listener = self.listen()
        self.url = f"http://{self.listener.address}"

    def listen(self, tls: ssl.SSLContext | None = None) -> Listener:
        """Answers on one more port, until the listener is closed."""
        return Listener(self._handle, tls)

    def region(self, name: str, account: str = ACCOUNT) -> Region:
        with self.clock.lock:
            if (account, name) not in self._regions:
                self._regions[account, name] = Region(name, self.clock, self.events, account)
            return self._regions[account, name]

    def issue_key(self, caller: Caller) -> str:
        """A dummy access key whose calls count as `caller`'s."""
        with self.clock.lock:
            self._keys_issued += 1
            key = f"SANDBOX{self._keys_issued:013}"
            self._callers[key] = caller
            return key

    def caller_of(self, key: str) -> Caller:
        return self._callers.get(key, USER)

    def reset(self) -> None:
        self.faults.clear()
        with self.clock.lock:
            self.clock.reset()
            self.events.drop()
            for collection in (self.calls, self.crashes, self._regions, self._callers):
                collection.clear()
            self.organization, self.queues = Organization(self.issue_key), {}
            # Rebuilding a backend of moto's is slow, so those that were only read are kept.
            while self._written:
                service = self._written.pop()
                for account in get_backend(service).values():  # type: ignore[call-overload]
                    account.reset()

    def _handle(self, request: Request) -> Response | None:
        found = CREDENTIAL.search(request.headers.get("authorization", ""))
        key, region, service = found.groups() if found else ("", REGION, "")
        service = SERVICES.get(service, service)
        try:
            parsed = wire.parse(service, request)
            caller = self.caller_of(key)
            call = Call(caller, region, service, parsed.action, parsed.params, self.clock.now())
            call.user_agent = request.headers.get("user-agent")
            response = self._serve(call, parsed, request)
        except Dropped:
            return None
        except Exception as crash:
            self.crashes.append(crash)
            response = wire.error(service, AwsError("SandboxCrashed", repr(crash)))
        response.headers["date"] = format_datetime(self.clock.now(), usegmt=True)
        return response

    def _serve(self, call: Call, parsed: wire.Parsed, request: Request) -> Response:
        with self.clock.lock:
            self.calls.append(call)
            if call.caller.is_product:
                call.caller.calls.append(call)
            append_to_log(call, in_organization=self.organization.has_members)
        try:
            self._admit(call)
            response = self._answer(call, parsed, request)
            self.faults.apply(call, "after")
        except AwsError as error:
            call.error = error.code
            return wire.error(call.service, error)
        except Dropped:
            call.error = "Dropped"
            raise
        return response

    def _admit(self, call: Call) -> None:
        try:
            self.faults.apply(call, "before")
            self.organization.authorize(call)
        except AwsError as error:
            with self.clock.lock:
                self.region(call.region, call.caller.account).cloudtrail.record(call, error)
            raise

    def _answer(self, call: Call, parsed: wire.Parsed, request: Request) -> Response:
        with self.clock.lock:
            self.clock.settle()
            region = self.region(call.region, call.caller.account)
            try:
                if call.name in region.handlers:
                    response = wire.result(parsed.operation, region.perform(call))
                elif (result := self._answer_for_organization(call)) is not None:
                    response = wire.result(parsed.operation, result)
                else:
                    response = self._ask_moto(call, request)
            except AwsError as error:
                response = wire.error(call.service, error)
            self.clock.settle()
        call.error = wire.error_code(response)
        return response

    def _answer_for_organization(self, call: Call) -> Json | None:
        if call.name == "sqs:SendMessageBatch" and call.params["QueueUrl"] in self.queues:
            return self.queues[call.params["QueueUrl"]].send_message_batch(call.params)
        return self.organization.answer(call)

    def _ask_moto(self, call: Call, request: Request) -> Response:
        if call.is_write and call.service:
            self._written.add(call.service)
        path, _, query = request.target.partition("?")
        headers = dict(request.headers)
        if call.service in ("cloudtrail", "events", "s3"):
            # Each account has its own rules, trails and trails' buckets.
            headers["x-moto-account-id"] = call.caller.account
        environ = EnvironBuilder(
            path,
            self.url,
            query,
            request.method,
            headers=headers.items(),
            data=request.body,
        ).get_environ()
        body, status, replied = run_wsgi_app(self._moto, environ, buffered=True)
        lowered = {name.lower(): value for name, value in replied}
        return Response(int(status[:3]), b"".join(body), lowered)
