# What a function has only in a hub: its queue, the rule that fills it, and the right to assume its member role.

locals {
  is_hub = var.deployment.hub != null

  # The ARN is written out, so that a plan shows it before the queue exists.
  queue_arn = "arn:${var.deployment.partition}:sqs:${var.deployment.region}:${var.deployment.account}:${local.name}"

  member_role = "${var.deployment.name}-member-${var.job}"
  hub_settings = local.is_hub ? {
    REMEDIATOR_MEMBER_ROLE = local.member_role
    REMEDIATOR_QUEUE_URL   = aws_sqs_queue.work[0].url
  } : {}
}

# The visibility timeout is just over the function's timeout, so that a failed event is retried soon.
resource "aws_sqs_queue" "work" {
  count = local.is_hub ? 1 : 0

  name                       = local.name
  message_retention_seconds  = 24 * 3600
  visibility_timeout_seconds = 360
  sqs_managed_sse_enabled    = true
  redrive_policy             = jsonencode({ deadLetterTargetArn = var.deployment.dead_letter_queue_arn, maxReceiveCount = 5 })
  tags                       = var.deployment.tags
}

resource "aws_sqs_queue_policy" "work" {
  count = local.is_hub ? 1 : 0

  queue_url = aws_sqs_queue.work[0].url
  policy    = jsonencode({ Version = "2012-10-17", Statement = local.defined.hub_queue })
}

# Members forward only the events that the job takes, so the source is enough here.
resource "aws_cloudwatch_event_rule" "hub" {
  count = local.is_hub ? 1 : 0

  name           = "${local.name}-events"
  event_bus_name = var.deployment.hub.bus_name
  event_pattern  = jsonencode({ source = sort(distinct(flatten([for rule in var.rules : rule.source]))) })
  tags           = var.deployment.tags
}

resource "aws_cloudwatch_event_target" "hub" {
  count = local.is_hub ? 1 : 0

  rule           = aws_cloudwatch_event_rule.hub[0].name
  event_bus_name = var.deployment.hub.bus_name
  target_id      = "queue"
  arn            = local.queue_arn

  dead_letter_config {
    arn = var.deployment.dead_letter_queue_arn
  }

  depends_on = [aws_sqs_queue_policy.work]
}

resource "aws_lambda_event_source_mapping" "work" {
  count = local.is_hub ? 1 : 0

  function_name                      = aws_lambda_function.this.function_name
  event_source_arn                   = local.queue_arn
  batch_size                         = var.deployment.hub.batch_size
  maximum_batching_window_in_seconds = 1
  function_response_types            = ["ReportBatchItemFailures"]
  tags                               = var.deployment.tags

  # Lambda refuses a maximum above the function's reserved concurrency.
  scaling_config {
    maximum_concurrency = coalesce(var.deployment.reserved_concurrency, 100)
  }
}

# The function publishes no value if it cannot list the accounts, so missing data is a failure too.
resource "aws_cloudwatch_metric_alarm" "stale_sweeps" {
  count = local.is_hub && var.deployment.create_alarms ? 1 : 0

  alarm_name          = "${local.name}-stale-sweeps"
  alarm_description   = "The sweeps of an account or region have stopped. Run: remediator doctor"
  namespace           = "Remediator"
  metric_name         = "StaleSweeps"
  dimensions          = { Function = aws_lambda_function.this.function_name }
  statistic           = "Maximum"
  period              = var.sweep_minutes * 60
  evaluation_periods  = 2
  comparison_operator = "GreaterThanThreshold"
  threshold           = 0
  treat_missing_data  = "breaching"
  alarm_actions       = [var.deployment.topic_arn]
  tags                = var.deployment.tags
}
