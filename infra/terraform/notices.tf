# The topic for notices and alarms, the dead-letter queue and the dashboard.

locals {
  topics    = var.existing_topic_arn == null ? 1 : 0
  topic_arn = var.existing_topic_arn != null ? var.existing_topic_arn : aws_sns_topic.notices[0].arn
}

# CloudWatch alarms cannot publish to a topic that is encrypted with the AWS managed key.
resource "aws_kms_key" "notices" {
  count = local.topics

  description         = "Encrypts the notices of ${var.name}"
  enable_key_rotation = true
  tags                = var.tags

  policy = jsonencode({ Version = "2012-10-17", Statement = local.statements.key })
}

resource "aws_sns_topic" "notices" {
  count = local.topics

  name              = "${var.name}-notices"
  kms_master_key_id = aws_kms_key.notices[0].arn
  tags              = var.tags
}

resource "aws_sns_topic_policy" "notices" {
  count = local.topics

  arn = local.topic_arn

  policy = jsonencode({ Version = "2012-10-17", Statement = local.statements.topic })
}

resource "aws_sns_topic_subscription" "email" {
  count = var.email == null ? 0 : 1

  topic_arn = local.topic_arn
  protocol  = "email"
  endpoint  = var.email
}

# With SQS-managed encryption, EventBridge can send messages without a key policy.
resource "aws_sqs_queue" "dead_letters" {
  name                      = "${var.name}-dead-letters"
  message_retention_seconds = 14 * 24 * 3600
  sqs_managed_sse_enabled   = true
  tags                      = var.tags
}

resource "aws_sqs_queue_policy" "dead_letters" {
  queue_url = aws_sqs_queue.dead_letters.url

  policy = jsonencode({ Version = "2012-10-17", Statement = local.statements.dead_letters })
}

resource "aws_cloudwatch_metric_alarm" "dead_letters" {
  count = var.create_alarms ? 1 : 0

  alarm_name          = "${var.name}-dead-letters"
  alarm_description   = "An event was not delivered, or its function failed three times. Run: remediator doctor"
  namespace           = "AWS/SQS"
  metric_name         = "ApproximateNumberOfMessagesVisible"
  dimensions          = { QueueName = aws_sqs_queue.dead_letters.name }
  statistic           = "Maximum"
  period              = 300
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = 0
  treat_missing_data  = "notBreaching"
  alarm_actions       = [local.topic_arn]
  tags                = var.tags
}

resource "aws_cloudwatch_dashboard" "overview" {
  count = var.create_dashboard ? 1 : 0

  dashboard_name = "${var.name}-${local.region}"
  dashboard_body = templatefile("${path.module}/dashboard.json.tftpl", { name = var.name, region = local.region })
}
