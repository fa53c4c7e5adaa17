# For an account with no trail: EventBridge receives API calls only while a trail is logging.

locals {
  trails = var.create_trail ? 1 : 0
}

resource "aws_s3_bucket" "trail" {
  count = local.trails

  bucket_prefix = "${var.name}-"
  tags          = var.tags
}

resource "aws_s3_bucket_public_access_block" "trail" {
  count = local.trails

  bucket                  = aws_s3_bucket.trail[0].bucket
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_lifecycle_configuration" "trail" {
  count = local.trails

  bucket = aws_s3_bucket.trail[0].bucket

  rule {
    id     = "expire"
    status = "Enabled"

    filter {}

    expiration {
      days = var.log_retention_days
    }
  }
}

resource "aws_s3_bucket_policy" "trail" {
  count = local.trails

  bucket = aws_s3_bucket.trail[0].bucket

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = yamldecode(templatefile("${path.module}/definitions/trail.yaml", merge(local.values, {
      bucket = aws_s3_bucket.trail[0].bucket
    }))).bucket
  })
}

resource "aws_cloudtrail" "writes" {
  count = local.trails

  name                          = var.name
  s3_bucket_name                = aws_s3_bucket_policy.trail[0].bucket
  include_global_service_events = false
  enable_log_file_validation    = true
  tags                          = var.tags

  event_selector {
    read_write_type           = "WriteOnly"
    include_management_events = true
  }
}
