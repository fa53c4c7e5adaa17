"""A size that Terraform ignores, and an attachment with no `delete_on_termination`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from demo.narrator import Narrator, excerpt
from sandbox import Sandbox
from sandbox.machine import MOUNT_POINT, Machine, why_unavailable
from sandbox.ssm import DOCUMENT

TITLE = "Volume changes that Terraform ignores"

SOURCE = """
variable "ami" {}
variable "size" {}
variable "tags" { type = map(string) }

resource "aws_instance" "db" {
  ami           = var.ami
  instance_type = "m5.large"
  tags          = var.tags

  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = var.size
  }
}

output "instance" { value = aws_instance.db.id }
"""


def play(sandbox: Sandbox, say: Narrator) -> None:
    with TemporaryDirectory() as directory:
        grow(sandbox, say, None if why_unavailable() else Machine(Path(directory)))
    go_with_instance(sandbox, say)


def grow(sandbox: Sandbox, say: Narrator, machine: Machine | None) -> None:
    function, ami = sandbox.function("volumes", filesystem_document=DOCUMENT), sandbox.make.image()
    say.step("Terraform creates an instance with an 8 GiB ebs_block_device. This takes a moment.")
    terraform = sandbox.terraform(SOURCE)
    terraform.apply(ami=ami, size=8, tags={})
    instance = terraform.outputs()["instance"]
    volume = sandbox.ec2.volumes_of(instance)["/dev/sdf"]
    sandbox.events.drop()
    sandbox.clock.advance(days=30)
    if machine:
        setup = 'partition "label: gpt\\n,\\n"\n\nmkfs.xfs -q ${DISK}p1'
        machine.add_disk(volume, 8, setup).mounted = "p1"
        sandbox.ssm.agents[instance] = machine.run
        say.note("The disk is an image on this machine, with a real partition and a real xfs.")
        say.quote(machine.output(f"df -h --output=fstype,size '{MOUNT_POINT}'"))

    say.step("The disk fills up, and volume_size is edited to 16. Terraform's plan says:")
    plan = terraform.plan(ami=ami, size=16, tags={})
    say.quote(excerpt("No changes.*", plan.stdout))
    say.fact(volume, f"{sandbox.ebs.volumes[volume]['Size']} GiB")

    say.step('The instance gets "remediator:size:sdf" = "16" and "remediator:filesystem" = "grow".')
    tags = {"remediator:size:sdf": "16", "remediator:filesystem": "grow"}
    tagged = {"ami": ami, "size": 16, "tags": tags}
    say.quote(excerpt("Apply complete.*", terraform.apply(check=True, **tagged).stdout))
    say.outcomes(*function.deliver())

    say.step("EBS finishes, and the function sends its document to Systems Manager.")
    sandbox.ebs.move_modification(volume, "completed")
    if not machine:
        say.error(f"This demo cannot grow the file system, because {why_unavailable()}.")
        say.note("So the instance has no agent here, and a person gets the script.")
    say.outcomes(*function.deliver())
    say.check(sandbox.ebs.volumes[volume]["Size"] == 16, "The volume has 16 GiB.")
    if machine:
        say.step("The instance runs the script, and the event of its end brings the result.")
        machine.images[volume].resize(16)
        sandbox.ssm.run_commands()
        say.outcomes(*function.deliver(), hide=("skipped",))
        say.quote(sizes := machine.output(f"df -h --output=fstype,size '{MOUNT_POINT}'"))
        say.check(sizes.endswith("16G"), "The file system has 16 GiB, and nobody logged in.")
    say.check(terraform.plan(**tagged).code == 0, "Terraform's next plan is empty.")


def go_with_instance(sandbox: Sandbox, say: Narrator) -> None:
    say.step("aws_volume_attachment has no delete_on_termination. A tag on the volume stands in.")
    instance = sandbox.make.instance()
    volume = sandbox.make.volume(tags={"remediator:cleanup": "with-instance"})
    sandbox.events.drop()
    sandbox.make.attach(volume, instance)
    say.fact(volume, "remediator:cleanup=with-instance")
    say.outcomes(*sandbox.function("volumes").deliver())
    say.step("The instance is terminated.")
    sandbox.make.terminate(instance)
    say.check(volume not in sandbox.ebs.volumes, "The volume went with it.")
