# One function, with its log group and its role.

locals {
  name    = "${var.deployment.name}-${var.job}"
  from_s3 = var.deployment.zip_bucket != null
  zip     = "${var.deployment.zip_directory}/${var.job}.zip"

  in_vpc = length(var.subnet_ids) > 0

  defined = yamldecode(templatefile("${path.module}/../../definitions/function.yaml", {
    job             = var.job
    name            = var.deployment.name
    partition       = var.deployment.partition
    region          = var.deployment.region
    account         = var.deployment.account
    table           = var.deployment.table
    organization_id = local.is_hub ? var.deployment.hub.organization_id : ""
    log_streams_arn = "arn:${var.deployment.partition}:logs:${var.deployment.region}:${var.deployment.account}:log-group:${aws_cloudwatch_log_group.this.name}:*"
  }))

  statements = concat(
    local.defined.own,
    [for statement in local.defined.vpc : statement if local.in_vpc],
    [for statement in local.defined.hub : statement if local.is_hub],
    [for statement in var.observe_statements : statement if !local.is_hub],
    [for statement in var.enforce_statements : statement if var.mode == "enforce" && !local.is_hub],
  )
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/lambda/${local.name}"
  retention_in_days = var.deployment.log_retention_days
  tags              = var.deployment.tags
}

# A member role trusts the roles under this path.
resource "aws_iam_role" "this" {
  name                 = "${local.name}-${var.deployment.region}"
  path                 = local.is_hub ? "/${var.deployment.name}/hub/${var.job}/" : "/"
  permissions_boundary = var.deployment.permissions_boundary_arn
  tags                 = var.deployment.tags

  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = local.defined.trust })
}

resource "aws_iam_role_policy_attachment" "shared" {
  role       = aws_iam_role.this.id
  policy_arn = var.deployment.shared_policy_arn
}

resource "aws_iam_role_policy" "this" {
  name   = var.job
  role   = aws_iam_role.this.id
  policy = jsonencode({ Version = "2012-10-17", Statement = local.statements })
}

resource "aws_lambda_function" "this" {
  function_name = local.name
  description   = var.description
  role          = aws_iam_role.this.arn
  runtime       = "provided.al2023"
  handler       = "bootstrap"
  architectures = [var.deployment.architecture]
  memory_size   = try(var.deployment.hub.batch_size, 1) > 1 ? 1024 : 256
  timeout       = 300
  tags          = var.deployment.tags

  reserved_concurrent_executions = var.deployment.reserved_concurrency

  filename         = local.from_s3 ? null : local.zip
  source_code_hash = local.from_s3 ? null : try(filebase64sha256(local.zip), null)
  s3_bucket        = var.deployment.zip_bucket
  s3_key           = local.from_s3 ? "${var.deployment.zip_prefix}${var.job}.zip" : null

  environment {
    variables = merge(var.deployment.settings, var.settings, local.hub_settings, { REMEDIATOR_MODE = var.mode })
  }

  dynamic "vpc_config" {
    for_each = local.in_vpc ? [1] : []

    content {
      subnet_ids         = var.subnet_ids
      security_group_ids = var.security_group_ids
    }
  }

  dead_letter_config {
    target_arn = var.deployment.dead_letter_queue_arn
  }

  # Lambda checks that the role can reach the queue, and a new mode needs its rights first.
  depends_on = [aws_iam_role_policy_attachment.shared, aws_iam_role_policy.this]

  lifecycle {
    precondition {
      condition     = local.from_s3 || fileexists(local.zip)
      error_message = "${local.zip} does not exist. Run `make build`, or set zip_directory or zip_bucket to the zips of a release."
    }
  }
}
