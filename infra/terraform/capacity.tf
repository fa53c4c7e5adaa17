# The capacity function. Its event rules and IAM statements are in definitions/capacity.yaml.

module "capacity" {
  source = "./modules/function"
  count  = var.capacity_mode == "off" ? 0 : 1

  job           = "capacity"
  description   = "Repairs rejected node group updates, and stops and starts groups on a schedule"
  mode          = var.capacity_mode
  sweep_minutes = 5
  deployment    = local.deployment

  subnet_ids         = var.capacity_subnet_ids
  security_group_ids = var.capacity_security_group_ids

  rules              = module.jobs.by_name.capacity.rules
  observe_statements = module.jobs.by_name.capacity.observe_statements
  enforce_statements = module.jobs.by_name.capacity.enforce_statements
}
