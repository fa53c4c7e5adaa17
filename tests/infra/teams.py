"""What IAM decides for a member account's own credentials and the hub's table."""

from dataclasses import replace
from functools import cache

from infra.evaluator import ALLOW_ALL, Request, is_allowed
from infra.hub import ORGANIZATION, MemberStack
from infra.iam import TABLE
from infra.sam import Stack
from sandbox import Json


@cache
def table_policy(*, team_access: bool = True) -> list[Json]:
    system = Stack(organization_id=ORGANIZATION, team_access=team_access).system()
    return list(system["table"]["remediator"]["statements"])


@cache
def team_policy() -> list[Json]:
    return list(MemberStack().system()["policy"]["remediator-member-team"]["statements"])


def may_use_table(
    account: str,
    request: Request,
    identity: list[Json] = ALLOW_ALL,
    *,
    organization: str = ORGANIZATION,
    team_access: bool = True,
) -> bool:
    """By default the caller is an administrator of its account, so only the table limits it."""
    context = {**request.context, "aws:PrincipalOrgID": organization}
    request = replace(request, context=context, principal=f"arn:aws:iam::{account}:role/team")
    return is_allowed(request, identity, resource_policy=table_policy(team_access=team_access))


def on_keys(action: str, *keys: str) -> Request:
    return Request(
        f"dynamodb:{action}", TABLE, {"dynamodb:LeadingKeys": list(keys)} if keys else {}
    )
