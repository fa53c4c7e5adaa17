"""A node group that a scheduled action stopped, and that Terraform cannot start again."""

from demo.narrator import Narrator, excerpt
from sandbox import Sandbox

TITLE = "A node group that Terraform cannot wake"

NODE_GROUP = """
variable "subnets" { type = list(string) }

resource "aws_eks_node_group" "workers" {
  cluster_name    = "prod"
  node_group_name = "workers"
  node_role_arn   = "arn:aws:iam::123456789012:role/node"
  subnet_ids      = var.subnets
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }
  lifecycle { ignore_changes = [scaling_config[0].desired_size] }
}
"""
SIZES = "Min/desired/max"


def play(sandbox: Sandbox, say: Narrator) -> None:
    say.step("Terraform creates a node group. Its cluster has the tag remediator:capacity=repair.")
    sandbox.make.cluster(tags={"remediator:capacity": "repair"})
    terraform, subnets = sandbox.terraform(NODE_GROUP), sandbox.make.subnets()
    terraform.apply(subnets=subnets)
    group = sandbox.make.existing_nodegroup("prod", "workers")
    say.fact(SIZES, group.sizes)

    say.step("An autoscaler adds a node. The function's regular sweep records the size.")
    group.resize_asg(1, 2, 3)
    sandbox.function("capacity").sweep()
    say.fact(SIZES, group.sizes)

    say.step("A scheduled action stops its Auto Scaling group, and nothing starts it again.")
    sandbox.make.scheduled_action(group.asg, "stop", "0 10 * * *", (0, 0, 0))
    sandbox.scheduled_actions.fire(group.asg, "stop")
    say.fact(SIZES, group.sizes)

    say.step("terraform apply asks for 1/0/3, since it sends the live desired size.")
    failed = terraform.apply(check=False, subnets=subnets)
    say.error(excerpt("InvalidParameterException: .*?size 0", failed.output))
    say.check(failed.code == 1, "The apply fails, and would fail every time.")

    say.step("The rejection reaches the capacity function by way of CloudTrail.")
    say.outcomes(*sandbox.function("capacity").deliver())
    say.fact(SIZES, group.sizes)

    say.step("The same terraform apply, again.")
    passed = terraform.apply(check=False, subnets=subnets)
    say.quote(excerpt(r"Apply complete!.*?\.", passed.output))
    say.check(passed.code == 0 and group.sizes == (1, 2, 3), "It passes, at the old sizes.")
    say.check(len(sandbox.autoscaling.instances(group.asg)) == 2, "Both nodes are in service.")
    say.check(terraform.plan(subnets=subnets).code == 0, "The next plan has no changes.")
