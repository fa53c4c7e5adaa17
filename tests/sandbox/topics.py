"""Subscription filters as SNS applies them.

moto filters a message with the JSON structure as a whole, and has no `$or` for the body. SNS first
picks the text for the subscriber's protocol, and a filter sees only that text.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from moto.sns.models import Subscription
from moto.sns.utils import FilterPolicyMatcher

from sandbox.calls import Json

_publish = Subscription.publish
_matches_body = FilterPolicyMatcher._body_based_match


def _publish_picked_text(self: Subscription, message: str, message_id: str, **others: Any) -> None:
    if others.pop("message_structure", None) == "json":
        message = self._parse_message_structure(message, self.protocol)
    _publish(self, message, message_id, **others)


def _matches_any_branch(self: FilterPolicyMatcher, body: Json) -> bool:
    common = dict(self.filter_policy)
    branches = common.pop("$or", [{}])
    return any(
        _matches_body(FilterPolicyMatcher(common | branch, "MessageBody"), body)
        for branch in branches
    )


@contextmanager
def filters_like_sns() -> Iterator[None]:
    with (
        patch.object(Subscription, "publish", _publish_picked_text),
        patch.object(FilterPolicyMatcher, "_body_based_match", _matches_any_branch),
    ):
        yield
