"""An environment from which no real AWS account can be reached."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from unittest import mock

from sandbox.calls import REGION

DROPPED = ("AWS_", "BOTO_", "MOTO_", "FAKETIME", "TF_VAR_", "TF_CLI_ARGS")


def confined(inherited: Mapping[str, str], endpoint: str) -> dict[str, str]:
    """`inherited` less the user's AWS settings and proxies, pointed at the sandbox."""
    kept = {
        name: value
        for name, value in inherited.items()
        if not (name.startswith(DROPPED) or name.lower().endswith("_proxy"))
    }
    return kept | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "sandbox",
        "AWS_SECRET_ACCESS_KEY": "sandbox",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CHECKPOINT_DISABLE": "1",
        "SAM_CLI_TELEMETRY": "0",
        "CARGO_LAMBDA_DISABLE_TELEMETRY": "true",
        "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
    }


def confinement(endpoint: str) -> AbstractContextManager[object]:
    """Confines this process, and so its children, for a while."""
    return mock.patch.dict(os.environ, confined(os.environ, endpoint), clear=True)


def for_product(changes: Mapping[str, str | None]) -> dict[str, str]:
    """This environment less the user's own settings, with `changes`, where `None` unsets."""
    base = {name: value for name, value in os.environ.items() if not name.startswith("REMEDIATOR_")}
    return {name: value for name, value in {**base, **changes}.items() if value is not None}
