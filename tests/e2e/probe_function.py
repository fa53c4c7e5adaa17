"""A function for testing the sandbox's Runtime API. It makes the EC2 calls that an event lists."""

import http.client
import json
import os
import sys
import time


def ec2(action: str) -> int:
    scope = f"{os.environ['AWS_ACCESS_KEY_ID']}/20270113/us-east-1/ec2/aws4_request"
    connection = http.client.HTTPConnection(os.environ["AWS_ENDPOINT_URL"].removeprefix("http://"))
    headers = {"Authorization": f"AWS4-HMAC-SHA256 Credential={scope}"}
    connection.request("POST", "/", f"Action={action}", headers)
    return connection.getresponse().status


if os.environ["REMEDIATOR_MODE"] not in ("observe", "enforce"):
    sys.exit("REMEDIATOR_MODE is bad")

runtime = http.client.HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
while True:
    runtime.request("GET", "/2018-06-01/runtime/invocation/next")
    invocation = runtime.getresponse()
    event = json.load(invocation)
    path = f"/2018-06-01/runtime/invocation/{invocation.getheader('Lambda-Runtime-Aws-Request-Id')}"
    reply = {
        "pid": os.getpid(),
        "now": time.time(),
        "deadline": int(invocation.headers["Lambda-Runtime-Deadline-Ms"]) / 1000,
        "arn": invocation.headers["Lambda-Runtime-Invoked-Function-Arn"],
        "statuses": [ec2(action) for action in event.get("calls", [])],
    }
    ending, body = ("error", event["error"]) if "error" in event else ("response", reply)
    runtime.request("POST", f"{path}/{ending}", json.dumps(body))
    runtime.getresponse().read()
    print(json.dumps({"handled": event}), flush=True)
