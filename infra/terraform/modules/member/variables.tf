variable "name" {
  description = "The name of the hub's deployment."
  type        = string
  default     = "remediator"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{2,31}$", var.name))
    error_message = "name must be 3 to 32 lower-case letters, digits and hyphens."
  }
}

variable "hub_account_id" {
  description = "The hub's account."
  type        = string

  validation {
    condition     = can(regex("^[0-9]{12}$", var.hub_account_id))
    error_message = "hub_account_id must be an account id of 12 digits."
  }
}

variable "hub_region" {
  description = "The hub's region."
  type        = string

  validation {
    condition     = can(regex("^[a-z-]+-[0-9]+$", var.hub_region))
    error_message = "hub_region must be a name such as us-east-1."
  }
}

variable "regions" {
  description = "The regions that the hub serves, besides its own. They get event rules and a Recycle Bin rule, and the roles work in no other."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for region in var.regions : can(regex("^[a-z-]+-[0-9]+$", region))])
    error_message = "regions must be names such as us-east-1."
  }
}

variable "capacity_mode" {
  description = "Whether the hub's capacity function has no role here (off), only reports (observe) or makes changes (enforce)."
  type        = string
  default     = "observe"
  nullable    = false

  validation {
    condition     = contains(["off", "observe", "enforce"], var.capacity_mode)
    error_message = "capacity_mode must be off, observe or enforce."
  }
}

variable "volumes_mode" {
  description = "Whether the hub's volumes function has no role here (off), only reports (observe) or makes changes (enforce)."
  type        = string
  default     = "observe"
  nullable    = false

  validation {
    condition     = contains(["off", "observe", "enforce"], var.volumes_mode)
    error_message = "volumes_mode must be off, observe or enforce."
  }
}

variable "launches_mode" {
  description = "Whether the hub's launches function has no role here (off), only reports (observe) or makes changes (enforce)."
  type        = string
  default     = "observe"
  nullable    = false

  validation {
    condition     = contains(["off", "observe", "enforce"], var.launches_mode)
    error_message = "launches_mode must be off, observe or enforce."
  }
}

variable "grace" {
  description = "The time between the notice about an orphaned volume and its snapshot. By default, the hub's."
  type        = string
  default     = null

  validation {
    condition     = var.grace == null || can(regex("^([0-9]{1,4}d|[0-9]{1,5}[smh])$", var.grace))
    error_message = "grace must be a duration such as 90m, 12h or 7d."
  }
}

variable "snapshot_retention" {
  description = "How long the snapshot is kept after its volume is deleted. By default, the hub's."
  type        = string
  default     = null

  validation {
    condition     = var.snapshot_retention == null || can(regex("^([0-9]{1,4}d|[0-9]{1,5}[smh])$", var.snapshot_retention))
    error_message = "snapshot_retention must be a duration such as 90m, 12h or 7d."
  }
}

variable "max_deletes_per_day" {
  description = "The maximum number of volumes that are deleted in a UTC day, in each region. By default, the hub's."
  type        = number
  default     = null

  validation {
    condition     = var.max_deletes_per_day == null || can(regex("^[0-9]{1,9}$", var.max_deletes_per_day))
    error_message = "max_deletes_per_day must be a whole number, 0 or more."
  }
}

variable "recycle_bin_days" {
  description = "How many days Recycle Bin keeps a volume that is deleted in enforce mode. With 0, there is no rule and a deletion relies on its snapshot alone."
  type        = number
  default     = 7
  nullable    = false

  validation {
    condition     = contains([0, 1, 2, 3, 4, 5, 6, 7], var.recycle_bin_days)
    error_message = "recycle_bin_days must be a whole number from 0 to 7."
  }
}

variable "filesystem_growth" {
  description = "Whether the volumes function may grow the file systems of instances that opt in, with a Systems Manager document."
  type        = bool
  default     = false
  nullable    = false
}

variable "karpenter_termination" {
  description = "Whether the capacity function may terminate the Karpenter nodes of a sleeping cluster that opts in."
  type        = bool
  default     = false
  nullable    = false
}

variable "passable_role_arns" {
  description = "The instance roles of the groups that the launches function may repair. The account may be *."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.passable_role_arns : can(regex("^arn:[a-z-]+:iam::([0-9]{12}|[*]):role/.+$", arn))])
    error_message = "passable_role_arns must be IAM role ARNs."
  }
}

variable "reader_principal_arn" {
  description = "The roles in the hub's account that may assume a read-only role, for scan and explain. It may contain *."
  type        = string
  default     = null

  validation {
    condition     = var.reader_principal_arn == null || can(regex("^arn:[a-z-]+:iam::[0-9]{12}:role/.+$", var.reader_principal_arn))
    error_message = "reader_principal_arn must be the ARN of an IAM role."
  }
}

variable "operator_principal_arn" {
  description = "The roles in the hub's account that may assume a role for undo, wake and sleep. It may contain *."
  type        = string
  default     = null

  validation {
    condition     = var.operator_principal_arn == null || can(regex("^arn:[a-z-]+:iam::[0-9]{12}:role/.+$", var.operator_principal_arn))
    error_message = "operator_principal_arn must be the ARN of an IAM role."
  }
}

variable "verifier_principal_arn" {
  description = "The roles in the hub's account that may assume a role for remediator verify. It may contain *."
  type        = string
  default     = null

  validation {
    condition     = var.verifier_principal_arn == null || can(regex("^arn:[a-z-]+:iam::[0-9]{12}:role/.+$", var.verifier_principal_arn))
    error_message = "verifier_principal_arn must be the ARN of an IAM role."
  }
}

variable "email" {
  description = "An email address for this account's notices. AWS sends a confirmation link to it."
  type        = string
  default     = null

  validation {
    condition     = var.email == null || can(regex("^[^@ ]+@[^@ ]+$", var.email))
    error_message = "email must be an email address."
  }
}

variable "existing_topic_arn" {
  description = "A standard SNS topic in the hub's region for this account's notices."
  type        = string
  default     = null

  validation {
    condition     = var.existing_topic_arn == null || can(regex("^arn:[a-z-]+:sns:${var.hub_region}:[0-9]{12}:[A-Za-z0-9_-]{1,200}$", var.existing_topic_arn))
    error_message = "existing_topic_arn must be the ARN of a standard SNS topic in the hub's region."
  }
}

variable "permissions_boundary_arn" {
  description = "A permissions boundary for every role."
  type        = string
  default     = null

  validation {
    condition     = var.permissions_boundary_arn == null || can(regex("^arn:[a-z-]+:iam::[a-z0-9]+:policy/.+$", var.permissions_boundary_arn))
    error_message = "permissions_boundary_arn must be the ARN of an IAM policy."
  }
}

variable "tags" {
  description = "Tags for every resource that supports them."
  type        = map(string)
  default     = {}
  nullable    = false
}
