# The launches function. Its event rules and IAM statements are in definitions/launches.yaml.

module "launches" {
  source = "./modules/function"
  count  = var.launches_mode == "off" ? 0 : 1

  job           = "launches"
  description   = "Adds instance types to Auto Scaling groups that cannot launch instances"
  mode          = var.launches_mode
  sweep_minutes = 60
  deployment    = local.deployment

  rules              = module.jobs.by_name.launches.rules
  observe_statements = module.jobs.by_name.launches.observe_statements
  enforce_statements = module.jobs.by_name.launches.enforce_statements
}
