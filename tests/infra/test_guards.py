"""What IAM denies even if a function's code is wrong."""

from dataclasses import replace

import pytest

from infra.evaluator import Request
from infra.iam import CLUSTER, GROUP, INSTANCE, NODEGROUP, SNAPSHOT, TABLE, TOPIC, VOLUME, Policy
from infra.sam import HERE
from sandbox import ACCOUNT, REGION
from sandbox.calls import JOBS, READS
from sandbox.programs import ROOT
from sandbox.ssm import DOCUMENT

OURS = {"aws:ResourceTag/remediator:snapshot": "token"}
OPTED_IN = {"aws:ResourceTag/remediator:launch": "repair"}
RECYCLE = {"remediator:recycle": "true"}
VOLUME_CHANGES = ("ec2:CreateSnapshot", "ec2:DeleteVolume", "ec2:ModifyVolume")
CHANGES = [
    ("capacity", Request("eks:UpdateNodegroupConfig", NODEGROUP)),
    ("capacity", Request("autoscaling:UpdateAutoScalingGroup", GROUP)),
    ("launches", Request("autoscaling:UpdateAutoScalingGroup", GROUP, OPTED_IN)),
    ("launches", Request("autoscaling:ResumeProcesses", GROUP, OPTED_IN)),
    ("volumes", Request("ec2:DeleteSnapshot", SNAPSHOT, OURS)),
    *(("volumes", Request(action, VOLUME)) for action in VOLUME_CHANGES),
]


def enforcing(job: str, **variables: object) -> Policy:
    return Policy.of_role(job, "enforce", **variables)


def tagged(request: Request, key: str, value: str = "") -> Request:
    return replace(request, context={**request.context, f"aws:ResourceTag/{key}": value})


@pytest.mark.parametrize("job", JOBS)
def test_an_observing_role_can_change_nothing_in_eks_ec2_or_auto_scaling(job: str) -> None:
    for action in Policy.of_role(job, "observe").granted:
        service, _, name = action.partition(":")
        assert service in ("dynamodb", "kms", "logs", "sns", "sqs") or name.startswith(READS)


@pytest.mark.parametrize(("job", "change"), CHANGES)
def test_keep_denies_a_change(job: str, change: Request) -> None:
    assert enforcing(job).allows(change)
    assert not enforcing(job).allows(tagged(change, "remediator:keep"))


def allowed_volume_changes(tags: dict[str, str]) -> set[str]:
    context = {f"aws:ResourceTag/{key}": value for key, value in tags.items()}
    policy = enforcing("volumes")
    return {action for action in VOLUME_CHANGES if policy.allows(Request(action, VOLUME, context))}


@pytest.mark.parametrize(
    "tag",
    [
        "CSIVolumeName",
        "KubernetesCluster",
        "ebs.csi.aws.com/cluster",
        "kubernetes.io/created-for/pv/name",
    ],
)
def test_a_kubernetes_volume_can_be_deleted_only_with_a_kubernetes_opt_in(tag: str) -> None:
    assert allowed_volume_changes({tag: "x"}) == set()
    for value in ("true", "with-instance", ""):
        assert allowed_volume_changes({tag: "x", "remediator:cleanup": value}) == set()
    for value in ("cluster-gone", "unreferenced", "Cluster-Gone"):
        tags = {tag: "x", "remediator:cleanup": value}
        assert allowed_volume_changes(tags) == {"ec2:CreateSnapshot", "ec2:DeleteVolume"}
        assert allowed_volume_changes(tags | {"remediator:keep": ""}) == set()


def test_a_volume_whose_cleanup_tag_refuses_cannot_be_deleted() -> None:
    for value in ("false", "FALSE", "no", "off", "0", "with-instance"):
        changes = allowed_volume_changes({"remediator:cleanup": value})
        assert ("ec2:DeleteVolume" in changes, "ec2:ModifyVolume" in changes) == (False, True)
    for value in ("true", " Yes ", "unreferenced"):
        assert "ec2:DeleteVolume" in allowed_volume_changes({"remediator:cleanup": value})


@pytest.mark.parametrize("cluster", ["main", "events", "cilium"])
@pytest.mark.parametrize("value", ["true", "cluster-gone", "unreferenced"])
def test_an_etcd_volume_can_never_be_changed(cluster: str, value: str) -> None:
    tags = {f"k8s.io/etcd/{cluster}": "a/a", "remediator:cleanup": value}
    assert allowed_volume_changes(tags) == set()


def test_network_interfaces_can_be_managed_by_lambda_but_not_by_the_functions_code() -> None:
    delete = Request("ec2:DeleteNetworkInterface", f"arn:aws:ec2:{HERE}:network-interface/eni-1")
    from_code = {"lambda:SourceFunctionArn": f"arn:aws:lambda:{HERE}:function:remediator-volumes"}
    policy = enforcing("volumes", subnet_ids=["subnet-0a"], security_group_ids=["sg-0a"])
    assert policy.allows(delete)
    assert not policy.allows(replace(delete, context=from_code))
    assert not enforcing("volumes").allows(delete)


@pytest.mark.parametrize("job", JOBS)
def test_no_function_can_give_itself_access_to_a_cluster(job: str) -> None:
    assert not enforcing(job).allows(Request("eks:CreateAccessEntry", CLUSTER))


@pytest.mark.parametrize("job", ["capacity", "launches"])
def test_the_asg_of_a_managed_node_group_cannot_be_changed(job: str) -> None:
    update = Request("autoscaling:UpdateAutoScalingGroup", GROUP, OPTED_IN)
    assert not enforcing(job).allows(tagged(update, "eks:nodegroup-name"))


@pytest.mark.parametrize("action", ["ResumeProcesses", "UpdateAutoScalingGroup"])
def test_launches_can_change_only_a_group_with_the_opt_in_tag(action: str) -> None:
    policy, change = enforcing("launches"), Request(f"autoscaling:{action}", GROUP)
    assert not policy.allows(change)
    assert policy.allows(tagged(change, "remediator:launch", "repair"))
    assert policy.allows(tagged(change, "Remediator:Launch", "repair"))


@pytest.mark.parametrize(
    "resource",
    [
        INSTANCE,
        f"arn:aws:ec2:{REGION}::image/ami-1",
        f"arn:aws:ec2:{REGION}:999999999999:subnet/subnet-shared",
        f"arn:aws:license-manager:{HERE}:license-configuration:lic-1",
        f"arn:aws:resource-groups:{HERE}:group/hosts",
    ],
)
def test_launches_can_use_each_kind_of_resource_that_a_template_names(resource: str) -> None:
    assert enforcing("launches").allows(Request("ec2:RunInstances", resource))


def test_the_read_only_policy_reads_the_table_in_any_region_and_no_other_table() -> None:
    policy, elsewhere = Policy.read_only(), TABLE.replace(REGION, "eu-west-1")
    assert policy.allows(Request("dynamodb:GetItem", elsewhere))
    assert not policy.allows(Request("dynamodb:GetItem", f"{elsewhere}-orders"))


def test_a_snapshot_that_is_not_ours_can_be_neither_deleted_nor_tagged() -> None:
    assert not enforcing("volumes").allows(Request("ec2:DeleteSnapshot", SNAPSHOT))
    for job in JOBS:
        for resource in (SNAPSHOT, VOLUME, INSTANCE):
            assert not enforcing(job).allows(Request("ec2:CreateTags", resource))
            assert not enforcing(job).allows(Request("ec2:DeleteTags", resource))


def tagging(action: str, tags: dict[str, str], resource: str = VOLUME) -> Request:
    context: dict[str, str | list[str]] = {f"aws:RequestTag/{k}": v for k, v in tags.items()}
    return Request(action, resource, context | {"aws:TagKeys": list(tags)})


@pytest.mark.parametrize("action", ["ec2:CreateTags", "ec2:DeleteTags"])
def test_the_recycle_tag_is_the_only_one_that_can_be_changed_on_a_volume(action: str) -> None:
    policy = enforcing("volumes")
    assert policy.allows(tagging(action, RECYCLE))
    for other in ({"remediator:cleanup": "true"}, {"remediator:keep": ""}, {"Name": "true"}):
        assert not policy.allows(tagging(action, other))
        assert not policy.allows(tagging(action, RECYCLE | other))
    assert not policy.allows(Request(action, VOLUME))
    for resource in (INSTANCE, SNAPSHOT):
        assert not policy.allows(tagging(action, RECYCLE, resource))


def test_the_recycle_tag_can_have_only_one_value() -> None:
    assert not enforcing("volumes").allows(tagging("ec2:CreateTags", {"remediator:recycle": "no"}))


@pytest.mark.parametrize(
    "tag", ["remediator:keep", "KubernetesCluster", "ebs.csi.aws.com/cluster", "k8s.io/etcd/main"]
)
def test_no_tag_stops_a_deletion_from_being_reversed(tag: str) -> None:
    restore = Request("ec2:RestoreVolumeFromRecycleBin", VOLUME)
    untag = Request("ec2:DeleteTags", VOLUME, {"aws:TagKeys": list(RECYCLE)})
    for request in (restore, untag):
        assert enforcing("volumes").allows(tagged(request, tag))


@pytest.mark.parametrize("resource", [INSTANCE, VOLUME])
@pytest.mark.parametrize("tag", ["remediator:keep", "KubernetesCluster"])
def test_no_tag_stops_delete_on_termination_from_being_unset(resource: str, tag: str) -> None:
    unset = Request(
        "ec2:ModifyInstanceAttribute", resource, {"ec2:Attribute": "BlockDeviceMapping"}
    )
    assert enforcing("volumes").allows(tagged(unset, tag))


def test_an_instances_user_data_cannot_be_replaced() -> None:
    request = Request("ec2:ModifyInstanceAttribute", INSTANCE, {"ec2:Attribute": "UserData"})
    assert not enforcing("volumes").allows(request)


@pytest.mark.parametrize("action", ["dynamodb:PutItem", "dynamodb:DeleteItem"])
@pytest.mark.parametrize("job", JOBS)
def test_a_role_writes_only_its_own_records_and_never_the_pause(job: str, action: str) -> None:
    def may_write(owner: str, kind: str) -> bool:
        key = {"dynamodb:LeadingKeys": [f"{owner}#{ACCOUNT}#{REGION}#{kind}"]}
        return enforcing(job).allows(Request(action, TABLE, key))

    assert [owner for owner in JOBS if may_write(owner, "change")] == [job]
    assert not may_write(job, "pause")
    assert not may_write(job, "pause-change")


def test_only_karpenter_nodes_can_be_terminated_and_only_with_the_input() -> None:
    other = Request("ec2:TerminateInstances", INSTANCE)
    node = tagged(other, "karpenter.sh/nodepool", "default")
    policy = enforcing("capacity", karpenter_termination=True)
    assert policy.allows(node)
    assert not policy.allows(other)
    assert not policy.allows(tagged(node, "remediator:keep"))
    assert not enforcing("capacity").allows(node)
    assert not Policy.of_role("capacity", "observe", karpenter_termination=True).allows(node)


def test_only_our_document_runs_and_only_on_a_tagged_instance_and_with_the_input() -> None:
    def on_instance(**tags: str) -> Request:
        context = {f"ssm:resourceTag/remediator:{key}": value for key, value in tags.items()}
        return Request("ssm:SendCommand", INSTANCE, context)

    def of_document(name: str) -> Request:
        return Request("ssm:SendCommand", f"arn:aws:ssm:{HERE}:document/{name}")

    policy = enforcing("volumes", filesystem_growth=True)
    assert policy.allows(of_document(DOCUMENT))
    assert policy.allows(on_instance(filesystem="Grow"))
    denied = [of_document(f"{DOCUMENT}-2"), of_document("RunShellScript"), on_instance()]
    denied += [on_instance(filesystem="false"), on_instance(filesystem="grow", keep="")]
    assert [request for request in denied if policy.allows(request)] == []
    for other in (
        enforcing("volumes"),
        Policy.of_role("volumes", "observe", filesystem_growth=True),
    ):
        assert not [action for action in other.granted if action.startswith("ssm:")]


def test_only_a_listed_role_can_be_passed_and_only_to_ec2() -> None:
    listed, other = (f"arn:aws:iam::{ACCOUNT}:role/{name}" for name in ("nodes", "admin"))
    to_ec2 = Request("iam:PassRole", listed, {"iam:PassedToService": "ec2.amazonaws.com"})
    policy = enforcing("launches", passable_role_arns=[listed])
    assert policy.allows(to_ec2)
    assert not policy.allows(replace(to_ec2, resource=other))
    assert not policy.allows(replace(to_ec2, context={"iam:PassedToService": "ecs.amazonaws.com"}))
    assert "iam:PassRole" not in enforcing("launches").granted


@pytest.mark.parametrize("job", JOBS)
def test_an_existing_topic_can_be_used_with_any_key_but_no_other_topic_can(job: str) -> None:
    topic = f"arn:aws:sns:{HERE}:on-call"
    policy = enforcing(job, existing_topic_arn=topic)
    assert policy.allows(Request("sns:Publish", topic))
    assert not policy.allows(Request("sns:Publish", TOPIC))
    # The evaluator does not support encryption contexts, so check the condition itself.
    [kms] = (each for each in policy.statements if "kms:Decrypt" in each["Action"])
    assert kms["Condition"] == {"StringEquals": {"kms:EncryptionContext:aws:sns:topicArn": topic}}


def test_no_template_names_a_partition() -> None:
    modules = [*ROOT.glob("infra/terraform/*.tf"), *ROOT.glob("infra/terraform/modules/*/*.tf")]
    assert modules
    for path in [*modules, *ROOT.glob("infra/**/*.yaml")]:
        assert "arn:aws" not in path.read_text(), path
