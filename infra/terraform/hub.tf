# With organization_id, the deployment is a hub. Each function's part is in modules/function/hub.tf.

locals {
  is_hub = var.organization_id != null
  hub = local.is_hub ? {
    organization_id = var.organization_id
    bus_name        = aws_cloudwatch_event_bus.hub[0].name
    # A team can write a record that crashes or stalls an invocation, so no other account may share that invocation.
    batch_size = var.team_access ? 1 : 10
  } : null

  hub_settings = local.is_hub ? {
    REMEDIATOR_REGIONS                 = join(",", coalescelist(var.regions, [local.region]))
    REMEDIATOR_ACCOUNTS                = join(",", var.accounts)
    REMEDIATOR_EXCLUDE_ACCOUNTS        = join(",", var.exclude_accounts)
    REMEDIATOR_MAX_ORG_DELETES_PER_DAY = var.max_org_deletes_per_day == null ? "" : tostring(var.max_org_deletes_per_day)
  } : {}
}

resource "aws_cloudwatch_event_bus" "hub" {
  count = local.is_hub ? 1 : 0

  name = "${var.name}-hub"
  tags = var.tags
}

resource "aws_cloudwatch_event_bus_policy" "hub" {
  count = local.is_hub ? 1 : 0

  event_bus_name = aws_cloudwatch_event_bus.hub[0].name
  policy         = jsonencode({ Version = "2012-10-17", Statement = [merge(local.statements.hub_bus, { Sid = "AcceptForwardedEvents" })] })
}

resource "aws_dynamodb_resource_policy" "teams" {
  count = var.team_access ? 1 : 0

  resource_arn = "arn:${local.partition}:dynamodb:${local.region}:${local.account}:table/${local.table}"
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = yamldecode(templatefile("${path.module}/definitions/team.yaml", merge(local.values, {
      hub_account_id = local.account
      hub_region     = local.region
      hub_table      = local.table
      caller_account = "$${aws:PrincipalAccount}"
    }))).table
  })
}
