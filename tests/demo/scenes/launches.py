"""A kops master whose zone lacks m3.medium."""

from demo.narrator import Narrator
from sandbox import Sandbox, kops

TITLE = "A kops master that cannot launch in its zone"

CLUSTER = "dev.example.com"
INSTANCE_GROUP = "master-us-east-1d"
NAME = f"{INSTANCE_GROUP}.masters.{CLUSTER}"
FAILED = "EC2 Instance Launch Unsuccessful"


def play(sandbox: Sandbox, say: Narrator) -> None:
    say.step("kops creates a master group of two m3.medium in us-east-1d. It has no tag of ours.")
    template = sandbox.make.template(
        "m3.medium",
        image=sandbox.make.image(ena=False),
        BlockDeviceMappings=[{"DeviceName": "/dev/sdc", "VirtualName": "ephemeral0"}],
    )
    tags = {"KubernetesCluster": CLUSTER, "kops.k8s.io/instancegroup": INSTANCE_GROUP}
    sandbox.make.asg(NAME, (2, 2, 2), template=template, tags=tags, zones=["d"])
    say.fact("Instances", len(sandbox.autoscaling.instances(NAME)))
    say.note("kops would say only that there are not enough nodes. Auto Scaling's event says:")
    event = sandbox.events.take(FAILED)[-1]
    say.error(event["detail"]["StatusMessage"])

    say.step("The event invokes the launches function, and all three functions sweep.")
    function = sandbox.function("launches")
    say.outcomes(function.invoke(event))
    for job in ("capacity", "volumes", "launches"):
        sandbox.function(job).sweep()
    causes = ["m3.medium is not offered" in notice.email for notice in sandbox.notices()]
    say.check(causes == [True], "One notice names the cause, and has one edit.")

    say.step("The author adds only the tag. The next sweep repairs the group.")
    spec = {"machineType": "m3.medium", "minSize": 2, "maxSize": 2}
    kops.update(
        sandbox.home, NAME, template, spec | {"cloudLabels": {"remediator:launch": "repair"}}
    )
    say.outcomes(function.sweep())
    say.outcomes(function.sweep(), hide=("needs-person",))

    say.step("A week later, scan still lists the edit, because kops would revert the repair.")
    sandbox.clock.advance(days=7)
    say.cli(sandbox, "scan")
    fix = sandbox.cli("scan", "--format", "json").outcome(NAME)["fix"]

    say.step("The author makes that edit, and runs kops update. The sandbox stands in for kops.")
    kops.update(sandbox.home, NAME, template, spec | kops.printed_spec(fix))
    say.fact("Min/desired/max", sandbox.autoscaling.sizes(NAME))
    masters = sandbox.autoscaling.instances(NAME)
    places = [(it["InstanceType"], it["LifecycleState"], it["AvailabilityZone"]) for it in masters]
    say.check(
        places == [("c4.large", "InService", "us-east-1d")],
        "One master is in service, in its own zone.",
    )

    say.step("The master is replaced one day. Its group now launches from its own settings.")
    sandbox.call("ec2:TerminateInstances", InstanceIds=[masters[0]["InstanceId"]])
    sandbox.launcher.retry(NAME)
    sweep = function.sweep()
    is_running = len(sandbox.autoscaling.instances(NAME)) == 1 and not sweep.calls.writes
    say.check(is_running, "A new master is in service, with no repair.")
    say.check(say.cli(sandbox, "scan").code == 0, "Nothing is left to do.")
