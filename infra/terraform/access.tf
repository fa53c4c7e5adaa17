# The policy that the functions share, Scheduler's role, and the policies for people who use the CLI.

locals {
  # The key's ARN is unknown until the key exists, so these statements have a file of their own.
  shared = yamldecode(templatefile("${path.module}/definitions/shared.yaml", merge(local.values, {
    key_arn = join("", aws_kms_key.notices[*].arn)
  })))
  verify = yamldecode(templatefile("${path.module}/definitions/verify.yaml", local.values))
}

resource "aws_iam_policy" "shared" {
  name        = "${var.name}-shared-${local.region}"
  description = "What every remediator function may do"
  tags        = var.tags

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      local.shared.always,
      local.shared[var.existing_topic_arn == null ? "own_topic" : "existing_topic"],
    )
  })
}

resource "aws_iam_role" "scheduler" {
  name                 = "${var.name}-scheduler-${local.region}"
  permissions_boundary = var.permissions_boundary_arn
  tags                 = var.tags

  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = local.statements.scheduler_trust })
}

resource "aws_iam_role_policy" "scheduler" {
  name = "invoke"
  role = aws_iam_role.scheduler.name

  policy = jsonencode({ Version = "2012-10-17", Statement = local.statements.scheduler })
}

resource "aws_iam_policy" "read_only" {
  name        = "${var.name}-read-only-${local.region}"
  description = "For the remediator commands that change nothing"
  tags        = var.tags

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      module.jobs.cli_statements,
      local.statements.read_only,
      [for statement in local.statements.read_only_existing_topic : statement if var.existing_topic_arn != null],
      [for statement in local.statements.read_only_hub : statement if local.is_hub],
    )
  })
}

resource "aws_iam_policy" "operator" {
  name        = "${var.name}-operator-${local.region}"
  description = "For remediator undo, wake, sleep and pause, together with the read-only policy"
  tags        = var.tags

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      module.jobs.operator_statements,
      local.statements.operator,
      [for statement in local.statements.operator_hub : statement if local.is_hub],
    )
  })
}

resource "aws_iam_policy" "verify" {
  name        = "${var.name}-verify-${local.region}"
  description = "For remediator verify, together with the read-only policy"
  tags        = var.tags

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      local.verify.account,
      local.verify.deployment,
      [for statement in local.verify.hub : statement if local.is_hub],
    )
  })
}
