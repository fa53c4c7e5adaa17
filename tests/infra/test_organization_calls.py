"""The roles of a hub and its members against the calls that the end-to-end tests made."""

import pytest

from infra.evaluator import Request
from infra.hub import ORGANIZATION, MemberStack
from infra.iam import TOPIC, Policy
from infra.sam import HERE
from infra.test_calls import calls, denied, is_read_in_any_mode  # noqa: F401 (`calls` is a fixture)
from sandbox import ACCOUNT, Json
from sandbox.calls import JOBS


def split(made: list[Json], *actions: str) -> list[Json]:
    """The calls other than `actions`, each of which must be among them."""
    assert set(actions) <= {call["action"] for call in made}
    # sts:GetCallerIdentity needs no permission.
    return [call for call in made if call["action"] not in (*actions, "sts:GetCallerIdentity")]


@pytest.mark.parametrize("job", JOBS)
def test_a_hub_role_allows_every_call_of_its_function(calls: list[Json], job: str) -> None:  # noqa: F811
    policy = Policy.of_role(job, "enforce", organization_id=ORGANIZATION)
    made = [call for call in calls if call["caller"] == f"hub-{job}"]
    # test_organization.py checks which roles it may assume.
    assert denied(policy, split(made, "sts:AssumeRole", "sqs:SendMessageBatch"), calls) == set()
    assert policy.allows(Request("sqs:SendMessage", f"arn:aws:sqs:{HERE}:remediator-{job}"))


@pytest.mark.parametrize("mode", ["observe", "enforce"])
@pytest.mark.parametrize("job", JOBS)
def test_a_member_role_allows_every_call_made_with_it(
    calls: list[Json],  # noqa: F811
    job: str,
    mode: str,
) -> None:
    name = f"remediator-member-{job}"
    system = MemberStack(
        **{f"{job}_mode": mode}, existing_topic_arn=TOPIC, filesystem_growth=True
    ).system()
    notices = system["policy"]["remediator-member-notices"]["statements"]
    policy = Policy([*system["role"][name]["statements"], *notices])
    made = [
        call
        for call in calls
        if call["caller"] == f"member-{job}"
        and (call["mode"] == mode or is_read_in_any_mode(call["action"]))
    ]
    assert denied(policy, split(made, "iam:ListRoleTags"), calls) == set()
    assert policy.allows(Request("iam:ListRoleTags", f"arn:aws:iam::{ACCOUNT}:role/{name}"))
