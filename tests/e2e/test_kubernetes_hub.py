"""A hub, and members whose clusters cannot be asked."""

from e2e.helpers.hub import delete_orphans, organization
from sandbox import REGION, Sandbox
from sandbox.kubernetes import csi_tags


def test_an_arn_skips_a_cluster_in_one_account_only(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "volumes")
    arn = f"arn:aws:eks:{REGION}:{members[0].id}:cluster/prod"
    hub.function.env["REMEDIATOR_SKIP_CLUSTERS"] = arn
    for member in members:
        make = sandbox.make_in(REGION, member.id)
        make.cluster("prod")
        make.volume(tags=csi_tags("deleted") | {"remediator:cleanup": "cluster-gone"})
    delete_orphans(sandbox, hub, members)
    assert [len(sandbox.region(REGION, it.id).ebs.volumes) for it in members] == [0, 1]
    assert sum("The cluster prod cannot be asked" in it.email for it in sandbox.notices()) == 1
