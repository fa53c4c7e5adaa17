# The volumes function. Its event rules and IAM statements are in definitions/volumes.yaml.

module "volumes" {
  source = "./modules/function"
  count  = var.volumes_mode == "off" ? 0 : 1

  job           = "volumes"
  description   = "Snapshots and deletes orphaned volumes, and finishes resizes"
  mode          = var.volumes_mode
  sweep_minutes = 60
  deployment    = local.deployment

  settings = {
    REMEDIATOR_FILESYSTEM_DOCUMENT            = var.filesystem_growth ? module.jobs.filesystem_document.name : ""
    REMEDIATOR_MAX_MONTHLY_COST_ADDED_PER_DAY = var.max_monthly_cost_added_per_day
    REMEDIATOR_RECYCLE_BIN_DAYS               = var.recycle_bin_days
    REMEDIATOR_SKIP_CLUSTERS                  = join(",", var.skip_clusters)
  }

  subnet_ids         = var.subnet_ids
  security_group_ids = var.security_group_ids

  rules              = module.jobs.by_name.volumes.rules
  observe_statements = module.jobs.by_name.volumes.observe_statements
  enforce_statements = module.jobs.by_name.volumes.enforce_statements
}
