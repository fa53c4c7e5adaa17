"""The two gaps, with real Terraform and the real AWS provider."""

from demo.scenes.resizes import SOURCE as INLINE
from e2e.helpers.resizes import SIZE, Disk
from sandbox import Sandbox

ATTACHED = """
variable "ami" {}

resource "aws_instance" "db" {
  ami               = var.ami
  instance_type     = "m5.large"
  availability_zone = "us-east-1a"
}

resource "aws_ebs_volume" "data" {
  availability_zone = "us-east-1a"
  size              = 8
  tags              = { "remediator:cleanup" = "with-instance" }
}

resource "aws_volume_attachment" "data" {
  device_name = "/dev/sdf"
  instance_id = aws_instance.db.id
  volume_id   = aws_ebs_volume.data.id
}

output "instance" { value = aws_instance.db.id }
output "volume" { value = aws_ebs_volume.data.id }
"""


def test_a_size_that_terraform_ignores_is_reached_by_the_tag_with_no_drift(
    sandbox: Sandbox,
) -> None:
    terraform, ami = sandbox.terraform(INLINE), sandbox.make.image()
    function = sandbox.function("volumes")
    terraform.apply(ami=ami, size=8, tags={})
    instance = terraform.outputs()["instance"]
    disk = Disk(sandbox, instance, sandbox.ec2.volumes_of(instance)["/dev/sdf"])
    assert "No changes" in terraform.plan(ami=ami, size=16, tags={}).output

    tagged = {"ami": ami, "size": 16, "tags": {SIZE: "16"}}
    sandbox.events.drop()
    assert "0 added, 1 changed, 0 destroyed" in terraform.apply(**tagged).output
    assert (terraform.outputs()["instance"], disk.size) == (instance, 8)
    function.deliver()
    disk.move_modification("completed")
    assert [run.reasons for run in function.deliver()] == [["volume-grown", "filesystem-not-grown"]]
    assert disk.size == 16
    assert terraform.plan(**tagged).code == 0


def test_an_attached_volume_goes_with_its_instance_with_no_drift_before(sandbox: Sandbox) -> None:
    terraform, ami = sandbox.terraform(ATTACHED), sandbox.make.image()
    terraform.apply(ami=ami)
    disk = Disk(sandbox, **terraform.outputs())
    assert not disk.delete_on_termination
    sandbox.function("volumes").deliver()
    assert disk.delete_on_termination
    assert terraform.plan(ami=ami).code == 0
    sandbox.make.terminate(disk.instance)
    assert disk.volume not in sandbox.ebs.volumes
