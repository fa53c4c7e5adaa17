# For people who run the CLI in this account: a policy for the account's own roles, and a role for the hub's operators.

locals {
  team = yamldecode(templatefile("${path.module}/../../definitions/team.yaml", {
    partition       = local.partition
    hub_account_id  = var.hub_account_id
    hub_region      = var.hub_region
    hub_table       = var.name
    caller_account  = "$${aws:PrincipalAccount}"
    organization_id = "" # only the table's own policy has it
  }))
}

resource "aws_iam_policy" "team" {
  name        = "${var.name}-member-team"
  description = "For this account's people who run remediator with the hub's table"
  tags        = var.tags

  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = concat(module.jobs.cli_statements, module.jobs.operator_statements, local.team.caller)
  })
}

resource "aws_iam_role" "operator" {
  count = var.operator_principal_arn == null ? 0 : 1

  name                 = "${var.name}-member-operator"
  assume_role_policy   = jsonencode({ Version = "2012-10-17", Statement = local.defined["operator"].operator_trust })
  permissions_boundary = var.permissions_boundary_arn
  tags                 = var.tags
}

resource "aws_iam_role_policy" "operator" {
  count = var.operator_principal_arn == null ? 0 : 1

  name   = "regions"
  role   = aws_iam_role.operator[0].name
  policy = jsonencode({ Version = "2012-10-17", Statement = local.defined["operator"].regions })
}

resource "aws_iam_role_policy_attachment" "operator" {
  count = var.operator_principal_arn == null ? 0 : 1

  role = aws_iam_role.operator[0].name
  # The ARN is written out, so that a plan shows it.
  policy_arn = "arn:${local.partition}:iam::${local.account}:policy/${aws_iam_policy.team.name}"
}
