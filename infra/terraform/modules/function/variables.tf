variable "job" {
  description = "capacity, volumes or launches."
  type        = string
}

variable "description" {
  description = "What the function does."
  type        = string
}

variable "mode" {
  description = "observe or enforce."
  type        = string
}

variable "sweep_minutes" {
  description = "The time between sweeps."
  type        = number
}

variable "rules" {
  description = "Event patterns, by the last part of the rule's name."
  type        = any
}

variable "observe_statements" {
  description = "The IAM statements that the role has in both modes."
  type        = any
}

variable "enforce_statements" {
  description = "The IAM statements that the role has only in enforce mode."
  type        = any
}

variable "settings" {
  description = "The environment variables that only this function has."
  type        = map(string)
  default     = {}
}

variable "subnet_ids" {
  description = "The function's subnets. With none, the function is not in a VPC."
  type        = list(string)
  default     = []
}

variable "security_group_ids" {
  description = "The function's security groups."
  type        = list(string)
  default     = []
}

variable "deployment" {
  description = "What the functions have in common."
  type = object({
    name                     = string
    partition                = string
    region                   = string
    account                  = string
    hub                      = object({ organization_id = string, bus_name = string, batch_size = number }) # null for a single account
    architecture             = string
    zip_directory            = string
    zip_bucket               = string
    zip_prefix               = string
    reserved_concurrency     = number
    create_alarms            = bool
    log_retention_days       = number
    permissions_boundary_arn = string
    tags                     = map(string)
    table                    = string
    topic_arn                = string
    dead_letter_queue_arn    = string
    shared_policy_arn        = string
    scheduler_role_arn       = string
    settings                 = map(string)
  })
}
