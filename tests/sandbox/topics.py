"""Subscription filters as SNS applies them, and an alarm's message, which moto does not publish.

moto filters a message with the JSON structure as a whole, and has no `$or` for the body. SNS first
picks the text for the subscriber's protocol, and a filter sees only that text.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from moto.cloudwatch.models import CloudWatchBackend
from moto.sns.models import Subscription, sns_backends
from moto.sns.utils import FilterPolicyMatcher

from sandbox.calls import Json

_publish = Subscription.publish
_matches_body = FilterPolicyMatcher._body_based_match
_set_alarm_state = CloudWatchBackend.set_alarm_state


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


def _set_state_and_publish(self: CloudWatchBackend, alarm_name: str, *others: Any) -> None:
    before = getattr(self.alarms.get(alarm_name), "state_value", None)
    _set_alarm_state(self, alarm_name, *others)
    alarm = self.alarms[alarm_name]
    if alarm.state_value == "ALARM" != before:
        message = json.dumps({"AlarmName": alarm_name, "NewStateValue": "ALARM"})
        for topic in alarm.alarm_actions:
            sns_backends[self.account_id][self.region_name].publish(message, topic)


@contextmanager
def filters_like_sns() -> Iterator[None]:
    with (
        patch.object(Subscription, "publish", _publish_picked_text),
        patch.object(FilterPolicyMatcher, "_body_based_match", _matches_any_branch),
        patch.object(CloudWatchBackend, "set_alarm_state", _set_state_and_publish),
    ):
        yield
