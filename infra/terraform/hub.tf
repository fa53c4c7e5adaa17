# With organization_id, the deployment is a hub. Each function's part is in modules/function/hub.tf.

locals {
  is_hub = var.organization_id != null
  hub    = local.is_hub ? { organization_id = var.organization_id, bus_name = aws_cloudwatch_event_bus.hub[0].name } : null

  hub_settings = local.is_hub ? {
    REMEDIATOR_REGIONS                 = join(",", coalescelist(var.regions, [local.region]))
    REMEDIATOR_ACCOUNTS                = join(",", var.accounts)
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
