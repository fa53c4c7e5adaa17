# Makes a deletion reversible, with the same volume id.

resource "aws_rbin_rule" "volumes" {
  for_each = toset(var.volumes_mode == "enforce" && var.recycle_bin_days != 0 ? local.regions : [])

  region        = each.key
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
