"""AWS's wire protocols, driven by botocore's models: requests in, results and errors out."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from botocore.model import DenormalizedStructureBuilder
from botocore.parsers import RpcV2CBORParser
from botocore.serialize import RpcV2CBORSerializer
from botocore.utils import parse_timestamp
from moto.core.parse import PROTOCOL_PARSERS
from moto.core.utils import get_service_model
from werkzeug.datastructures import Headers, MultiDict

from sandbox.calls import AwsError, Json
from sandbox.clock import iso
from sandbox.listener import Request, Response

# The services whose requests are parsed. Any other goes to moto as it came.
PARSED = (
    "autoscaling",
    "cloudtrail",
    "dynamodb",
    "ec2",
    "eks",
    "events",
    "iam",
    "lambda",
    "organizations",
    "pricing",
    "rbin",
    "scheduler",
    "sns",
    "sqs",
    "ssm",
    "sts",
)
REQUEST_ID = "00000000-0000-4000-8000-000000000000"
CBOR_ERROR = (
    DenormalizedStructureBuilder()
    .with_members({"__type": {"type": "string"}, "message": {"type": "string"}})
    .build_model()
)


@dataclass
class Parsed:
    action: str
    params: Json
    operation: Any = None  # botocore's model of the action


@cache
def _model(service: str) -> Any:
    return get_service_model(service)


@cache
def _routes(service: str) -> list[tuple[str, re.Pattern[str], str]]:
    routes = []
    for action in _model(service).operation_names:
        http = _model(service).operation_model(action).http
        path = re.sub(r"\{(\w+)\+?\}", r"(?P<\1>[^/]+)", http["requestUri"].split("?")[0])
        routes.append((http["method"], re.compile(path.rstrip("/") + "/?"), action))
    return routes


def parse(service: str, request: Request) -> Parsed:
    target = request.headers.get("x-amz-target", "").rpartition(".")[2]
    if request.headers.get("smithy-protocol") == "rpc-v2-cbor":
        parser: Any = RpcV2CBORParser()
        params = parser.parse_data_item(parser.get_peekable_stream_from_bytes(request.body))
        action = request.target.rpartition("/")[2]
        return Parsed(action, params, _model(service).operation_model(action))
    if service not in PARSED:
        return Parsed(target or "Unknown", {})
    model, url = _model(service), urlsplit(request.target)
    form = request.body.decode() if model.protocol in ("ec2", "query") else url.query
    values = MultiDict(parse_qsl(form, keep_blank_values=True))
    action, labels = target or values.get("Action", ""), {}
    if model.protocol == "rest-json":
        for method, pattern, name in _routes(service):
            if method == request.method and (match := pattern.fullmatch(url.path)):
                action, labels = name, {k: unquote(v) for k, v in match.groupdict().items()}
                break
    if action not in model.operation_names:
        return Parsed(action or "Unknown", {})
    operation = model.operation_model(action)
    if service == "dynamodb":  # the busiest service, whose JSON is already boto3's form
        return Parsed(action, json.loads(request.body), operation)
    parser = PROTOCOL_PARSERS[model.protocol]
    parts = {
        "method": request.method,
        "values": values,
        "headers": Headers(request.headers),
        "body": request.body,
        "url_path": url.path,
        "url_params": labels,
    }
    params = parser(operation, timestamp_parser=parse_timestamp).parse(parts)
    return Parsed(action, params, operation)


def result(operation: Any, value: Json) -> Response:
    protocol, name, shape = operation.service_model.protocol, operation.name, operation.output_shape
    if protocol == "smithy-rpc-v2-cbor":
        return _cbor(200, shape, value)
    if protocol not in ("ec2", "query"):
        return _json(200, value)
    body = _xml(shape, value) if shape else ""
    if protocol == "ec2":
        body = f"<requestId>{REQUEST_ID}</requestId>{body if shape else '<return>true</return>'}"
    else:
        body = f"<{name}Result>{body}</{name}Result>"
    return _document(200, f"<{name}Response>{body}</{name}Response>")


def error(service: str, fault: AwsError) -> Response:
    detail = f"<Code>{fault.code}</Code><Message>{escape(fault.message)}</Message>"
    if service == "ec2":
        errors = f"<Errors><Error>{detail}</Error></Errors><RequestID>{REQUEST_ID}</RequestID>"
        return _document(fault.status, f"<Response>{errors}</Response>")
    if is_query(service):
        body = f"<Error><Type>Sender</Type>{detail}</Error><RequestId>{REQUEST_ID}</RequestId>"
        return _document(fault.status, f"<ErrorResponse>{body}</ErrorResponse>")
    if service == "cloudwatch":
        response = _cbor(fault.status, CBOR_ERROR, {"__type": fault.code, "message": fault.message})
        response.headers["x-amzn-query-error"] = f"{fault.code};Sender"
        response.headers["x-amzn-errortype"] = fault.code
        return response
    response = _json(fault.status, {"__type": fault.code, "message": fault.message})
    response.headers["x-amzn-errortype"] = fault.code
    return response


def is_query(service: str) -> bool:
    return service in ("autoscaling", "iam", "sns", "sts")


def error_code(response: Response) -> str | None:
    """The code of the error in an answer, which may be moto's."""
    if response.status < 400:
        return None
    text = response.body.decode(errors="replace")
    found = re.search(r'<Code>(.*?)</Code>|"__type": ?"(?:[^"]*#)?([^"]*)"', text)
    return (found[1] or found[2]) if found else response.headers.get("x-amzn-errortype", "Unknown")


def _json(status: int, value: Json) -> Response:
    body = json.dumps(value, default=lambda moment: round(moment.timestamp(), 3))
    return Response(status, body.encode(), {"content-type": "application/json"})


def _cbor(status: int, shape: Any, value: Json) -> Response:
    serializer: Any = RpcV2CBORSerializer()
    body = bytearray()
    serializer._serialize_data_item(body, value, shape)
    headers = {"content-type": "application/cbor", "smithy-protocol": "rpc-v2-cbor"}
    return Response(status, bytes(body), headers)


def _document(status: int, text: str) -> Response:
    return Response(status, text.encode(), {"content-type": "text/xml"})


def _xml(shape: Any, value: Any) -> str:
    """moto's serializer visits every member of a shape, which is too slow for large pages."""
    if shape.type_name == "structure":
        parts = []
        for key, item in value.items():
            if item is not None and (member := shape.members.get(key)):
                tag = member.serialization.get("name", key)
                parts.append(f"<{tag}>{_xml(member, item)}</{tag}>")
        return "".join(parts)
    if shape.type_name == "list":
        tag = shape.member.serialization.get("name", "member")
        return "".join(f"<{tag}>{_xml(shape.member, item)}</{tag}>" for item in value)
    if isinstance(value, datetime):
        return iso(value, "milliseconds")
    return str(value).lower() if isinstance(value, bool) else escape(str(value))
