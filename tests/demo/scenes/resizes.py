"""A size that Terraform ignores, and an attachment with no `delete_on_termination`."""

from demo.narrator import Narrator, excerpt
from sandbox import Sandbox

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
    grow(sandbox, say)
    go_with_instance(sandbox, say)


def grow(sandbox: Sandbox, say: Narrator) -> None:
    function, ami = sandbox.function("volumes"), sandbox.make.image()
    say.step("Terraform creates an instance with an 8 GiB ebs_block_device. This takes a moment.")
    terraform = sandbox.terraform(SOURCE)
    terraform.apply(ami=ami, size=8, tags={})
    volume = sandbox.ec2.volumes_of(terraform.outputs()["instance"])["/dev/sdf"]
    sandbox.events.drop()

    say.step("The disk fills up, and volume_size is edited to 16. Terraform's plan says:")
    plan = terraform.plan(ami=ami, size=16, tags={})
    say.quote(excerpt("No changes.*", plan.stdout))
    say.fact(volume, f"{sandbox.ebs.volumes[volume]['Size']} GiB")

    say.step('The instance gets the tag "remediator:size:sdf" = "16", whose event wakes volumes.')
    tagged = {"ami": ami, "size": 16, "tags": {"remediator:size:sdf": "16"}}
    say.quote(excerpt("Apply complete.*", terraform.apply(check=True, **tagged).stdout))
    say.outcomes(*function.deliver())

    say.step("EBS finishes, and its event brings the commands for the file system.")
    sandbox.ebs.move_modification(volume, "completed")
    say.outcomes(*function.deliver())
    say.check(sandbox.ebs.volumes[volume]["Size"] == 16, "The volume has 16 GiB.")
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
