"""A node group update that EKS rejects, for the tests that need its event."""

import pytest

from sandbox import AwsError, Json, NodeGroup, Sandbox


def rejected(sandbox: Sandbox, group: NodeGroup, *sizes: int | None) -> Json:
    """Asks EKS for these sizes, and gives the event of its refusal."""
    with pytest.raises(AwsError):
        group.update(*sizes)
    return sandbox.events.take("UpdateNodegroupConfig")[-1]


def stopped(sandbox: Sandbox, consent: str = "repair", high: int = 0) -> tuple[NodeGroup, Json]:
    """A group at 0/0/`high`, and the event of the 1/0/3 that Terraform asks for."""
    group = sandbox.make.nodegroup(sizes=(0, 0, high), tags={"remediator:capacity": consent})
    return group, rejected(sandbox, group, 1, 0, 3)
