"""infra/scp/protect-tags.json, for a caller whose own policy allows everything."""

import json
import re
from itertools import product

import pytest

from infra.evaluator import ALLOW_ALL, Request, is_allowed
from infra.iam import CLUSTER, GROUP, INSTANCE, NODEGROUP, SNAPSHOT, VOLUME
from sandbox.programs import ROOT

SCP = (ROOT / "infra/scp/protect-tags.json").read_text()
STATEMENTS = json.loads(SCP)["Statement"]
#: Every key that the product's source names.
KEYS = sorted(
    {
        f"{key}sdf" if key.endswith(":") else key
        for path in ROOT.glob("crates/core/src/**/*.rs")
        if path.name != "tests.rs"
        for key in re.findall(r'"(remediator:[a-z:-]+)"', path.read_text().split("mod tests {")[0])
    }
)
#: The product trims keys with Rust's `str::trim`, which removes some of these characters.
WHITESPACE = [character for character in map(chr, range(0x10000)) if character.isspace()]
TAG_CHANGES = [
    ("autoscaling:CreateAutoScalingGroup", GROUP),
    ("autoscaling:CreateOrUpdateTags", GROUP),
    ("autoscaling:DeleteTags", GROUP),
    ("ec2:CreateTags", INSTANCE),
    ("ec2:CreateTags", SNAPSHOT),
    ("ec2:CreateTags", VOLUME),
    ("ec2:CreateVolume", VOLUME),
    ("ec2:DeleteTags", VOLUME),
    ("ec2:RunInstances", INSTANCE),
    ("eks:CreateCluster", "*"),
    ("eks:CreateNodegroup", CLUSTER),
    ("eks:TagResource", CLUSTER),
    ("eks:TagResource", NODEGROUP),
    ("eks:UntagResource", CLUSTER),
]


def may_tag(key: str, action: str = "ec2:CreateTags", resource: str = VOLUME) -> bool:
    request = Request(action, resource, {"aws:TagKeys": ["Name", key]})
    return is_allowed(request, ALLOW_ALL, STATEMENTS)


@pytest.mark.parametrize(("action", "resource"), TAG_CHANGES)
def test_each_way_to_change_our_tags_is_denied(action: str, resource: str) -> None:
    assert may_tag("team", action, resource)
    assert not may_tag("remediator:cleanup", action, resource)


@pytest.mark.parametrize(("action", "resource"), TAG_CHANGES)
def test_keep_can_always_be_added_and_never_be_removed(action: str, resource: str) -> None:
    is_removal = action.endswith(("DeleteTags", "UntagResource"))
    for key in ("remediator:keep", " Remediator:KEEP"):
        assert may_tag(key, action, resource) != is_removal
    both = Request(action, resource, {"aws:TagKeys": ["remediator:keep", "remediator:cleanup"]})
    assert not is_allowed(both, ALLOW_ALL, STATEMENTS)


def test_every_other_key_is_denied() -> None:
    assert {"remediator:keep", "remediator:size:sdf", "remediator:snapshot"} <= set(KEYS)
    # The mode is read only from an IAM role.
    assert set(filter(may_tag, KEYS)) == {"remediator:keep", "remediator:mode"}
    # These are the tags of a snapshot, which are read in one spelling only.
    exact = {"remediator:gib", "remediator:iops", "remediator:zone"}
    denied = [key for key in KEYS if key not in exact and not may_tag(key)]
    spellings = [each for key in denied for each in (key.upper(), f"  {key.title()} ")]
    assert list(filter(may_tag, spellings)) == []
    assert [key for key in KEYS if may_tag(key, "ec2:DeleteTags")] == []


def test_every_letter_case_of_the_prefix_is_denied() -> None:
    cases = map("".join, product(*((letter, letter.upper()) for letter in "remediator")))
    assert [prefix for prefix in cases if may_tag(f"{prefix}:CleanUp")] == []


def test_every_kind_of_surrounding_whitespace_is_denied() -> None:
    """The evaluator's `*` does not match a line break. The SCP's second statement covers that."""
    key = "remediator:cleanup"
    spellings = [each for space in WHITESPACE for each in (space + key, key + space)]
    assert list(filter(may_tag, spellings)) == []


@pytest.mark.parametrize("key", ["remediation:owner", "redirector:port", "remediator", "keep"])
def test_similar_keys_are_allowed(key: str) -> None:
    assert may_tag(key)


def test_keep_cannot_be_removed_by_deleting_all_tags() -> None:
    assert not is_allowed(Request("ec2:DeleteTags", VOLUME), ALLOW_ALL, STATEMENTS)


def test_a_call_without_tags_is_allowed() -> None:
    assert is_allowed(Request("ec2:DeleteVolume", VOLUME), ALLOW_ALL, STATEMENTS)


def test_the_listed_roles_are_exempt() -> None:
    roles = STATEMENTS[0]["Condition"]["ArnNotLike"]["aws:PrincipalArn"]
    assert roles
    for role in roles:
        keys = {"aws:TagKeys": ["remediator:cleanup", "remediator:keep"]}
        for action in ("ec2:CreateTags", "ec2:DeleteTags"):
            assert is_allowed(Request(action, VOLUME, keys, role), ALLOW_ALL, STATEMENTS)


def test_the_policy_fits_in_the_size_limit_of_an_scp() -> None:
    assert len(SCP) <= 5120
