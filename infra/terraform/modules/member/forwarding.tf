# The rules that forward this account's events to the hub's bus, in each region.

locals {
  hub_bus_arn = "arn:${local.partition}:events:${var.hub_region}:${var.hub_account_id}:event-bus/${var.name}-hub"

  rules = merge([
    for pair in setproduct(keys(local.modes), local.regions) : {
      for rule, pattern in local.jobs[pair[0]].rules :
      "${pair[1]}/${pair[0]}-${rule}" => { region = pair[1], name = "${pair[0]}-${rule}", pattern = jsonencode(pattern) }
    }
  ]...)
}

resource "aws_iam_role" "events" {
  name                 = "${var.name}-member-events"
  permissions_boundary = var.permissions_boundary_arn
  tags                 = var.tags

  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = local.defined.events.events_trust })
}

resource "aws_iam_role_policy" "events" {
  name   = "forward"
  role   = aws_iam_role.events.name
  policy = jsonencode({ Version = "2012-10-17", Statement = local.defined.events.events })
}

resource "aws_cloudwatch_event_rule" "forward" {
  for_each = local.rules

  region        = each.value.region
  name          = "${var.name}-member-${each.value.name}"
  event_pattern = each.value.pattern
  tags          = var.tags
}

resource "aws_cloudwatch_event_target" "hub" {
  for_each = local.rules

  region    = each.value.region
  rule      = aws_cloudwatch_event_rule.forward[each.key].name
  target_id = "hub"
  arn       = local.hub_bus_arn
  role_arn  = "arn:${local.partition}:iam::${local.account}:role/${aws_iam_role.events.name}"
}
