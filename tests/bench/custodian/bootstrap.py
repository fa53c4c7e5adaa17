"""The least that a Python runtime can do: fetch each event, call the handler, post the reply."""

import http.client
import importlib
import json
import logging
import os
import sys

INVOCATION = "/2018-06-01/runtime/invocation"


def main(directory: str) -> None:
    sys.path[:0] = [f"{directory}/task", f"{directory}/runtime"]
    os.chdir(f"{directory}/task")
    logging.basicConfig()
    handler = importlib.import_module("custodian_policy").run
    api = http.client.HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
    while True:
        api.request("GET", f"{INVOCATION}/next")
        invocation = api.getresponse()
        request_id = invocation.headers["lambda-runtime-aws-request-id"]
        reply = json.dumps(handler(json.load(invocation), None))
        api.request("POST", f"{INVOCATION}/{request_id}/response", reply)
        api.getresponse().read()


if __name__ == "__main__":
    main(sys.argv[1])
