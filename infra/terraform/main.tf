# The table, and what the three functions have in common. Each function has a file of its own.

data "aws_partition" "current" {}
data "aws_region" "current" {}
data "aws_caller_identity" "current" {}

locals {
  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region
  account   = data.aws_caller_identity.current.account_id

  table = var.existing_table != null ? var.existing_table : aws_dynamodb_table.state[0].name

  # For the files in definitions/. The ARNs are written out, so that a plan shows the policies.
  values = {
    name                  = var.name
    partition             = local.partition
    region                = local.region
    account               = local.account
    table                 = local.table
    organization_id       = local.is_hub ? var.organization_id : ""
    topic_arn             = coalesce(var.existing_topic_arn, "arn:${local.partition}:sns:${local.region}:${local.account}:${var.name}-notices")
    existing_topic_arn    = var.existing_topic_arn == null ? "" : var.existing_topic_arn
    dead_letter_queue_arn = "arn:${local.partition}:sqs:${local.region}:${local.account}:${var.name}-dead-letters"
  }
  statements = yamldecode(templatefile("${path.module}/definitions/deployment.yaml", local.values))

  deployment = {
    name                     = var.name
    partition                = local.partition
    region                   = local.region
    account                  = local.account
    hub                      = local.hub
    architecture             = var.architecture
    zip_directory            = coalesce(var.zip_directory, "${path.module}/../../dist")
    zip_bucket               = var.zip_bucket
    zip_prefix               = var.zip_prefix
    reserved_concurrency     = var.reserved_concurrency
    create_alarms            = var.create_alarms
    log_retention_days       = var.log_retention_days
    permissions_boundary_arn = var.permissions_boundary_arn
    tags                     = var.tags
    table                    = local.table
    topic_arn                = local.topic_arn
    dead_letter_queue_arn    = aws_sqs_queue.dead_letters.arn
    shared_policy_arn        = aws_iam_policy.shared.arn
    scheduler_role_arn       = aws_iam_role.scheduler.arn

    settings = merge(local.hub_settings, {
      REMEDIATOR_TABLE                 = local.table
      REMEDIATOR_TEAM_ACCESS           = var.team_access
      REMEDIATOR_TOPIC_ARN             = local.topic_arn
      REMEDIATOR_GRACE                 = var.grace
      REMEDIATOR_SNAPSHOT_RETENTION    = var.snapshot_retention
      REMEDIATOR_MAX_DELETES_PER_DAY   = var.max_deletes_per_day
      REMEDIATOR_MAX_PENDING_SNAPSHOTS = var.max_pending_snapshots
      REMEDIATOR_KARPENTER_TERMINATION = var.karpenter_termination
      REMEDIATOR_MAX_NODES_ADDED       = var.max_nodes_added
      REMEDIATOR_MAX_GIB_ADDED_PER_DAY = var.max_gib_added_per_day
    })
  }
}

module "jobs" {
  source = "./modules/jobs"

  partition             = local.partition
  dns_suffix            = data.aws_partition.current.dns_suffix
  region                = local.region
  account               = local.account
  passable_role_arns    = var.passable_role_arns
  karpenter_termination = var.karpenter_termination
  filesystem_growth     = var.filesystem_growth
  name                  = var.name
  has_members           = local.is_hub
}

# The table holds the saved sizes of sleeping groups and the data that `undo` needs, so it must be
# kept. Terraform cannot skip a resource when it destroys, so the table has deletion protection.
resource "aws_dynamodb_table" "state" {
  count = var.existing_table == null ? 1 : 0

  name                        = var.name
  billing_mode                = "PAY_PER_REQUEST"
  hash_key                    = "pk"
  range_key                   = "sk"
  deletion_protection_enabled = true
  tags                        = var.tags

  attribute {
    name = "pk"
    type = "S"
  }

  attribute {
    name = "sk"
    type = "S"
  }

  ttl {
    attribute_name = "expires_at"
    enabled        = true
  }

  point_in_time_recovery {
    enabled = true
  }
}
