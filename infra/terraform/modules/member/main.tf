# One member account of a hub: a role for each function, rules that forward events, and Recycle Bin rules.
# ../../../member/template.yaml deploys the same, and tests/infra compares the two.

data "aws_partition" "current" {}
data "aws_caller_identity" "current" {}

locals {
  partition = data.aws_partition.current.partition
  account   = data.aws_caller_identity.current.account_id
  regions   = distinct(concat([var.hub_region], var.regions))

  all_modes = { capacity = var.capacity_mode, volumes = var.volumes_mode, launches = var.launches_mode }
  modes     = { for job, mode in local.all_modes : job => mode if mode != "off" }
  jobs      = module.jobs.by_name

  # An empty value leaves the hub's setting in force.
  volumes_settings = {
    "remediator:grace"               = var.grace == null ? "" : var.grace
    "remediator:snapshot-retention"  = var.snapshot_retention == null ? "" : var.snapshot_retention
    "remediator:max-deletes-per-day" = var.max_deletes_per_day == null ? "" : tostring(var.max_deletes_per_day)
    "remediator:recycle-bin-days"    = tostring(var.recycle_bin_days)
  }

  defined = {
    for role in concat(keys(local.all_modes), ["events", "operator", "read-only", "verify"]) :
    role => yamldecode(templatefile("${path.module}/../../definitions/member.yaml", {
      job                    = role
      name                   = var.name
      partition              = local.partition
      account                = local.account
      hub_account_id         = var.hub_account_id
      hub_region             = var.hub_region
      regions                = jsonencode(concat([var.hub_region], var.regions))
      operator_principal_arn = jsonencode(var.operator_principal_arn)
      reader_principal_arn   = jsonencode(var.reader_principal_arn)
      verifier_principal_arn = jsonencode(var.verifier_principal_arn)
    }))
  }

  # A member has no table and no topic, and uses only the statements under `account`.
  verify = yamldecode(templatefile("${path.module}/../../definitions/verify.yaml", {
    name      = var.name
    partition = local.partition
    region    = "*"
    account   = local.account
    table     = ""
    topic_arn = ""
  }))
}

# IAM roles are global, so their statements name no region. One more statement denies the regions that are not served.
module "jobs" {
  source = "../jobs"

  partition             = local.partition
  dns_suffix            = data.aws_partition.current.dns_suffix
  region                = "*"
  account               = local.account
  passable_role_arns    = var.passable_role_arns
  karpenter_termination = var.karpenter_termination
  filesystem_growth     = var.filesystem_growth
  name                  = var.name
  has_members           = true
}

# The hub reads the account's mode and settings from the role's tags.
resource "aws_iam_role" "job" {
  for_each = local.modes

  name                 = "${var.name}-member-${each.key}"
  assume_role_policy   = jsonencode({ Version = "2012-10-17", Statement = local.defined[each.key].job_trust })
  permissions_boundary = var.permissions_boundary_arn
  tags = merge(
    var.tags,
    { "remediator:mode" = each.value, "remediator:topic" = local.has_topic ? local.topic_arn : "" },
    each.key == "volumes" ? local.volumes_settings : {},
  )
}

resource "aws_iam_role_policy" "job" {
  for_each = local.modes

  name = each.key
  role = aws_iam_role.job[each.key].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      local.defined[each.key].job,
      local.defined[each.key].regions,
      local.jobs[each.key].observe_statements,
      [for statement in local.jobs[each.key].enforce_statements : statement if each.value == "enforce"],
    )
  })
}

resource "aws_iam_role" "read_only" {
  count = var.reader_principal_arn == null ? 0 : 1

  name                 = "${var.name}-member-read-only"
  assume_role_policy   = jsonencode({ Version = "2012-10-17", Statement = local.defined["read-only"].reader_trust })
  permissions_boundary = var.permissions_boundary_arn
  tags                 = var.tags
}

resource "aws_iam_role_policy" "read_only" {
  count = var.reader_principal_arn == null ? 0 : 1

  name   = "read-only"
  role   = aws_iam_role.read_only[0].name
  policy = jsonencode({ Version = "2012-10-17", Statement = concat(module.jobs.cli_statements, local.defined["read-only"].reader) })
}

resource "aws_iam_role" "verify" {
  count = var.verifier_principal_arn == null ? 0 : 1

  name                 = "${var.name}-member-verify"
  assume_role_policy   = jsonencode({ Version = "2012-10-17", Statement = local.defined["verify"].verifier_trust })
  permissions_boundary = var.permissions_boundary_arn
  tags                 = var.tags
}

resource "aws_iam_role_policy" "verify" {
  count = var.verifier_principal_arn == null ? 0 : 1

  name   = "verify"
  role   = aws_iam_role.verify[0].name
  policy = jsonencode({ Version = "2012-10-17", Statement = concat(module.jobs.cli_statements, local.verify.account, local.defined["verify"].regions) })
}
