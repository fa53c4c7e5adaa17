# The account's own topic. The hub publishes the account's notices to it with the job's role, and to its own topic too.

locals {
  creates_topic = var.email != null && var.existing_topic_arn == null
  has_topic     = var.email != null || var.existing_topic_arn != null

  # The ARNs in this file are written out, so that a plan shows them.
  own_topic_arn = one([for topic in aws_sns_topic.notices : "arn:${local.partition}:sns:${var.hub_region}:${local.account}:${topic.name}"])
  topic_arn     = var.existing_topic_arn != null ? var.existing_topic_arn : local.own_topic_arn
}

resource "aws_sns_topic" "notices" {
  count = local.creates_topic ? 1 : 0

  region            = var.hub_region
  name              = "${var.name}-member-notices"
  kms_master_key_id = "alias/aws/sns"
  tags              = var.tags
}

resource "aws_sns_topic_subscription" "email" {
  count = var.email == null ? 0 : 1

  region    = var.hub_region
  topic_arn = local.topic_arn
  protocol  = "email"
  endpoint  = var.email
}

resource "aws_iam_policy" "notices" {
  count = local.has_topic ? 1 : 0

  name = "${var.name}-member-notices"
  tags = var.tags

  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = yamldecode(templatefile("${path.module}/../../definitions/member-topic.yaml", { topic_arn = local.topic_arn })).publish
  })
}

resource "aws_iam_role_policy_attachment" "notices" {
  for_each = { for job, mode in local.modes : job => mode if local.has_topic }

  role       = aws_iam_role.job[each.key].name
  policy_arn = "arn:${local.partition}:iam::${local.account}:policy/${aws_iam_policy.notices[0].name}"
}
