"""An AWS account on 127.0.0.1, in which the real binaries run.

moto serves DynamoDB, SNS, SQS, STS, IAM, Lambda, EventBridge, networks and the instance type data.
EKS, Auto Scaling, CloudTrail, and EC2's instances, volumes, snapshots, images and templates are
ours, one file each, because moto accepts what AWS refuses and finishes everything at once. They
have only the actions that the product, Terraform or a test calls. Any other goes to moto, which
knows nothing of our resources. IAM is not enforced, and reads are never stale.

The `sandbox` fixture is an empty account whose clock reads Wednesday 2027-01-13 03:00 UTC:

    def test_a_rejected_update_is_repaired(sandbox: Sandbox) -> None:
        group = sandbox.make.nodegroup(sizes=(0, 0, 0), tags={"remediator:capacity": "repair"})
        with pytest.raises(AwsError):
            group.update(1, 0, 3)
        run = sandbox.function("capacity").invoke(sandbox.events.one("UpdateNodegroupConfig"))
        assert run.calls.writes.names == ["eks:UpdateNodegroupConfig"]
        assert group.sizes == (1, 1, 3)

Setting up (builders.py)
    make.cluster, nodegroup, image, volume, instance, template, launch_configuration, asg,
    scheduled_action, subnets; make.tag, untag, attach, detach, terminate.
    call("ec2:ModifyVolume", ...) makes any call of our services, and client("ec2") is boto3.
    make_in("eu-west-1") builds in another region.
    kubernetes.cluster("prod") is an EKS cluster with a real API server (kubernetes.py). The
    endpoint of any other cluster refuses connections.
    terraform(source) gives apply, plan, show, outputs and write (terraform.py). It is slow: the
    provider waits 10 s or more after most changes.

Running (functions.py, runtime.py, programs.py)
    function("volumes", mode="observe", grace="2s") gives invoke(event, timeout), sweep(),
    deliver() for the waiting events that its rules match, together(a, b) at once, and warm().
    An Invocation has error, logs, metrics, output, exit_code and began.
    cli("scan", "--format", "json") has code, stdout and stderr.
    Both have calls, outcomes, outcome(id), reasons and verdicts (outcomes.py).

An organization (organization.py, hub.py, queues.py, buses.py)
    organization.add_account(name, parent) and add_unit(parent). An account has roles, whose trust
    policies are checked, and regions. make_in(region, account.id) builds there, and
    region(name, account.id) has its services. Subnets are the same in every account.
    hub("volumes", regions="us-east-1,eu-west-1") gives enroll(account, mode), sweep(), deliver()
    and poll(), which reads its queue as Lambda does.

Looking
    calls, here or on a run: named("ec2:Delete*"), by("volumes"), writes, names; each has params
    and error. REMEDIATOR_CALL_LOG names a file that gets the product's calls as JSON lines.
    events.take(kind), one(kind), drop(). notices(). records(), stored(kind), expire_records().
    Resources are the API's dictionaries, which a test may read and edit: ebs.volumes[id],
    ec2.instances[id], snapshots.of(volume), images.all[id], eks.get(cluster, name),
    autoscaling.groups[name]. Also ec2.volumes_of(id), autoscaling.sizes(name) and instances(name).

Time and slow work
    clock.advance(days=7), clock.set("2027-01-13T19:00+09:00"), clock.now(). Binaries follow it.
    Waits until told: snapshots.complete() or fail(); ebs.move_modification(volume, state);
    scheduled_actions.fire(asg, name); ssm.run_commands() or time_out_commands(), with the agent
    ssm.agents[instance] = machine.run (machine.py, and the `machine` fixture).
    Ends right after its call, unless held: eks.hold_updates, then finish_updates(status);
    ebs.hold_creation, then finish_creation().
    A volume on a running instance has metrics. home.metrics.add_use(volume, start, end) adds more.
    home.pricing.factors[region] and home.pricing.hourly[type] set prices.
    A region has the deployment's Recycle Bin rule. recycle_bin.set_rule(days, tags) replaces it.
    eks.lag and cloudtrail.lag delay what they show. home.page_size = 2 makes every listing page.

Trouble
    faults.fail(pattern, code), deny, throttle, rate_limit, delay, hang, kill, run(pattern,
    callback) and clear, with when="after", nth, times, caller or where (faults.py).
    launcher.block(type, message), allow_only(type), unblock(), retry(asg), refreshing.add(asg);
    catalog.withdraw(type, zone), offer(type, zone);
    autoscaling.suspend(asg); eks.set_status(cluster, name, status).
"""

from sandbox.environment import confinement

# moto reads the AWS configuration as it is imported, and must not see the user's.
with confinement("http://127.0.0.1:1"):
    from sandbox.account import Sandbox
    from sandbox.builders import NodeGroup
    from sandbox.calls import ACCOUNT, REGION, AwsError, Call, Calls, Json
    from sandbox.functions import Function
    from sandbox.hub import Hub, HubRun
    from sandbox.organization import Account, Role, trust
    from sandbox.programs import CliRun
    from sandbox.runtime import Invocation
    from sandbox.terraform import Terraform

__all__ = [
    "ACCOUNT",
    "REGION",
    "Account",
    "AwsError",
    "Call",
    "Calls",
    "CliRun",
    "Function",
    "Hub",
    "HubRun",
    "Invocation",
    "Json",
    "NodeGroup",
    "Role",
    "Sandbox",
    "Terraform",
    "trust",
]
