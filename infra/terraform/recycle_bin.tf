# Makes a deletion reversible, with the same volume id. A hub's rules are in its members.

resource "aws_rbin_rule" "volumes" {
  count = var.volumes_mode == "enforce" && !local.is_hub && var.recycle_bin_days != 0 ? 1 : 0

  description   = "Keeps the volumes that ${var.name} deletes"
  resource_type = "EBS_VOLUME"
  tags          = var.tags

  retention_period {
    retention_period_value = var.recycle_bin_days
    retention_period_unit  = "DAYS"
  }

  dynamic "resource_tags" {
    for_each = module.jobs.recycle_bin_tags

    content {
      resource_tag_key   = resource_tags.value.ResourceTagKey
      resource_tag_value = resource_tags.value.ResourceTagValue
    }
  }
}
