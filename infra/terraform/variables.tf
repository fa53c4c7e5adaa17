variable "name" {
  description = "The prefix of every resource name, and the name of the table."
  type        = string
  default     = "remediator"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{2,31}$", var.name))
    error_message = "name must be 3 to 32 lower-case letters, digits and hyphens, beginning with a letter."
  }
}

# Modes

variable "capacity_mode" {
  description = "Whether the capacity function is absent (off), only reports (observe) or makes changes (enforce)."
  type        = string
  default     = "observe"
  nullable    = false

  validation {
    condition     = contains(["off", "observe", "enforce"], var.capacity_mode)
    error_message = "capacity_mode must be off, observe or enforce."
  }
}

variable "volumes_mode" {
  description = "Whether the volumes function is absent (off), only reports (observe) or makes changes (enforce)."
  type        = string
  default     = "observe"
  nullable    = false

  validation {
    condition     = contains(["off", "observe", "enforce"], var.volumes_mode)
    error_message = "volumes_mode must be off, observe or enforce."
  }
}

variable "launches_mode" {
  description = "Whether the launches function is absent (off), only reports (observe) or makes changes (enforce)."
  type        = string
  default     = "observe"
  nullable    = false

  validation {
    condition     = contains(["off", "observe", "enforce"], var.launches_mode)
    error_message = "launches_mode must be off, observe or enforce."
  }
}

# Settings

variable "grace" {
  description = "The time between the notice about an orphaned volume and its snapshot."
  type        = string
  default     = "7d"
  nullable    = false

  validation {
    condition     = can(regex("^([0-9]{1,4}d|[0-9]{1,5}[smh])$", var.grace))
    error_message = "grace must be a duration such as 90m, 12h or 7d."
  }
}

variable "snapshot_retention" {
  description = "How long the snapshot is kept after its volume is deleted."
  type        = string
  default     = "30d"
  nullable    = false

  validation {
    condition     = can(regex("^([0-9]{1,4}d|[0-9]{1,5}[smh])$", var.snapshot_retention))
    error_message = "snapshot_retention must be a duration such as 90m, 12h or 7d."
  }
}

variable "max_deletes_per_day" {
  description = "The maximum number of volumes that are deleted in a UTC day."
  type        = number
  default     = 100
  nullable    = false

  validation {
    condition     = can(regex("^[0-9]{1,9}$", var.max_deletes_per_day))
    error_message = "max_deletes_per_day must be a whole number, 0 or more."
  }
}

variable "max_pending_snapshots" {
  description = "The maximum number of snapshots by the volumes function that are pending at one time."
  type        = number
  default     = 25
  nullable    = false

  validation {
    condition     = can(regex("^[0-9]{1,9}$", var.max_pending_snapshots))
    error_message = "max_pending_snapshots must be a whole number, 0 or more."
  }
}

variable "max_nodes_added" {
  description = "The maximum number of nodes that one change may add. Restoring a saved size is exempt."
  type        = number
  default     = 20
  nullable    = false

  validation {
    condition     = can(regex("^[0-9]{1,9}$", var.max_nodes_added))
    error_message = "max_nodes_added must be a whole number, 0 or more."
  }
}

variable "max_gib_added_per_day" {
  description = "The maximum number of GiB that are added to volumes in a UTC day."
  type        = number
  default     = 1024
  nullable    = false

  validation {
    condition     = can(regex("^[0-9]{1,9}$", var.max_gib_added_per_day))
    error_message = "max_gib_added_per_day must be a whole number, 0 or more."
  }
}

variable "max_monthly_cost_added_per_day" {
  description = "The maximum number of US dollars a month that changes of volume type, IOPS and throughput add in a UTC day."
  type        = number
  default     = 100
  nullable    = false

  validation {
    condition     = can(regex("^[0-9]{1,9}$", var.max_monthly_cost_added_per_day))
    error_message = "max_monthly_cost_added_per_day must be a whole number, 0 or more."
  }
}

variable "filesystem_growth" {
  description = "Whether the volumes function may grow the file systems of instances that opt in, with a Systems Manager document."
  type        = bool
  default     = false
  nullable    = false
}

variable "skip_clusters" {
  description = "The names or ARNs of Kubernetes clusters that can never be asked about volumes. A deletion does not wait for them."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for cluster in var.skip_clusters : can(regex("^(arn:[a-z-]+:eks:[a-z0-9-]+:[0-9]{12}:cluster/)?[A-Za-z0-9][A-Za-z0-9._-]*$", cluster))])
    error_message = "skip_clusters must be a list of cluster names or EKS cluster ARNs."
  }
}

variable "karpenter_termination" {
  description = "Whether the capacity function may terminate the Karpenter nodes of a sleeping cluster that opts in."
  type        = bool
  default     = false
  nullable    = false
}

variable "passable_role_arns" {
  description = "The instance roles of the groups that the launches function may repair."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.passable_role_arns : can(regex("^arn:[a-z-]+:iam::[0-9]{12}:role/.+$", arn))])
    error_message = "passable_role_arns must be a list of IAM role ARNs."
  }
}

variable "organization_id" {
  description = "The id of your AWS Organization. With it, the deployment is a hub that serves member accounts."
  type        = string
  default     = null

  validation {
    condition     = var.organization_id == null || can(regex("^o-[a-z0-9]{10,32}$", var.organization_id))
    error_message = "organization_id must be an id such as o-a1b2c3d4e5."
  }
}

variable "regions" {
  description = "The regions that a hub serves. By default, only its own."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for region in var.regions : can(regex("^[a-z-]+-[0-9]+$", region))])
    error_message = "regions must be names such as us-east-1."
  }

  validation {
    condition     = var.organization_id != null || length(var.regions) == 0
    error_message = "regions needs organization_id."
  }
}

variable "accounts" {
  description = "The ids of the accounts and organizational units that a hub serves. By default, the whole organization."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for id in var.accounts : can(regex("^([0-9]{12}|ou-[a-z0-9]{4,32}-[a-z0-9]{8,32}|r-[a-z0-9]{4,32})$", id))])
    error_message = "accounts must be account ids and OU ids."
  }

  validation {
    condition     = var.organization_id != null || length(var.accounts) == 0
    error_message = "accounts needs organization_id."
  }
}

variable "team_access" {
  description = "Whether each member account of a hub may use the CLI with its own records in the hub's table."
  type        = bool
  default     = false
  nullable    = false

  validation {
    condition     = var.organization_id != null || !var.team_access
    error_message = "team_access needs organization_id."
  }

  validation {
    condition     = !var.team_access || coalesce(var.existing_table, var.name) == var.name
    error_message = "With team_access, existing_table must equal name, because the members' policies name that table."
  }
}

variable "exclude_accounts" {
  description = "The ids of the accounts and organizational units that a hub never serves."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for id in var.exclude_accounts : can(regex("^([0-9]{12}|ou-[a-z0-9]{4,32}-[a-z0-9]{8,32})$", id))])
    error_message = "exclude_accounts must be account ids and OU ids."
  }

  validation {
    condition     = var.organization_id != null || length(var.exclude_accounts) == 0
    error_message = "exclude_accounts needs organization_id."
  }
}

variable "max_org_deletes_per_day" {
  description = "The maximum number of volumes that a hub deletes in a UTC day, in all accounts together. By default there is no limit."
  type        = number
  default     = null

  validation {
    condition     = var.max_org_deletes_per_day == null || can(regex("^[0-9]{1,9}$", var.max_org_deletes_per_day))
    error_message = "max_org_deletes_per_day must be a whole number, 0 or more."
  }

  validation {
    condition     = var.organization_id != null || var.max_org_deletes_per_day == null
    error_message = "max_org_deletes_per_day needs organization_id."
  }
}

variable "reserved_concurrency" {
  description = "The maximum number of concurrent invocations of each function. By default there is no limit."
  type        = number
  default     = null

  validation {
    condition     = var.reserved_concurrency == null || can(regex("^[1-9][0-9]{0,3}$", var.reserved_concurrency))
    error_message = "reserved_concurrency must be a whole number from 1 to 9999."
  }

  validation {
    condition     = var.organization_id == null || (coalesce(var.reserved_concurrency, 2) >= 2 && coalesce(var.reserved_concurrency, 2) <= 1000)
    error_message = "In a hub, reserved_concurrency must be from 2 to 1000, because it also limits the mapping of each function's queue."
  }
}

# Network

variable "subnet_ids" {
  description = "Subnets for the volumes function, to reach private Kubernetes endpoints. They also need a route to AWS's APIs."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for id in var.subnet_ids : can(regex("^subnet-[0-9a-f]+$", id))])
    error_message = "subnet_ids must be a list of subnet ids."
  }
}

variable "security_group_ids" {
  description = "Security groups for the volumes function. Required with subnets."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for id in var.security_group_ids : can(regex("^sg-[0-9a-f]+$", id))])
    error_message = "security_group_ids must be a list of security group ids."
  }

  validation {
    condition     = (length(var.security_group_ids) == 0) == (length(var.subnet_ids) == 0)
    error_message = "Set both subnet_ids and security_group_ids, or neither."
  }
}

variable "capacity_subnet_ids" {
  description = "Subnets for the capacity function, to reach private Kubernetes endpoints. They also need a route to AWS's APIs."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for id in var.capacity_subnet_ids : can(regex("^subnet-[0-9a-f]+$", id))])
    error_message = "capacity_subnet_ids must be a list of subnet ids."
  }
}

variable "capacity_security_group_ids" {
  description = "Security groups for the capacity function. Required with subnets."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for id in var.capacity_security_group_ids : can(regex("^sg-[0-9a-f]+$", id))])
    error_message = "capacity_security_group_ids must be a list of security group ids."
  }

  validation {
    condition     = (length(var.capacity_security_group_ids) == 0) == (length(var.capacity_subnet_ids) == 0)
    error_message = "Set both capacity_subnet_ids and capacity_security_group_ids, or neither."
  }
}

# Code

variable "zip_directory" {
  description = "The directory that holds capacity.zip, volumes.zip and launches.zip. By default, the dist/ beside infra/."
  type        = string
  default     = null
}

variable "zip_bucket" {
  description = "An S3 bucket in the same region that holds the zips, instead of zip_directory."
  type        = string
  default     = null

  validation {
    condition     = var.zip_bucket == null || var.zip_directory == null
    error_message = "zip_bucket must be left out when zip_directory is set."
  }
}

variable "zip_prefix" {
  description = "The prefix of the zips' keys in zip_bucket, such as remediator/v0.2.0/. Change it to upgrade."
  type        = string
  default     = ""
  nullable    = false
}

variable "architecture" {
  description = "The processor architecture of the zips."
  type        = string
  default     = "x86_64"
  nullable    = false

  validation {
    condition     = contains(["x86_64", "arm64"], var.architecture)
    error_message = "architecture must be x86_64 or arm64."
  }
}

# Notices, alarms and other resources

variable "email" {
  description = "An email address for notices and alarms. AWS sends a confirmation link to it."
  type        = string
  default     = null

  validation {
    condition     = var.email == null || can(regex("^[^@ ]+@[^@ ]+$", var.email))
    error_message = "email must be an email address."
  }
}

variable "existing_table" {
  description = "The name of the table of an earlier deployment, to use instead of a new table."
  type        = string
  default     = null

  validation {
    condition     = var.existing_table == null || can(regex("^[A-Za-z0-9_.-]{3,255}$", var.existing_table))
    error_message = "existing_table must be the name of a DynamoDB table."
  }
}

variable "existing_topic_arn" {
  description = "The ARN of a standard SNS topic in this region, to use instead of a new topic and its KMS key."
  type        = string
  default     = null

  validation {
    condition     = var.existing_topic_arn == null || can(regex("^arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]{1,256}$", var.existing_topic_arn))
    error_message = "existing_topic_arn must be the ARN of a standard SNS topic."
  }
}

variable "create_alarms" {
  description = "Whether to create the CloudWatch alarms."
  type        = bool
  default     = true
  nullable    = false
}

variable "create_dashboard" {
  description = "Whether to create the CloudWatch dashboard."
  type        = bool
  default     = true
  nullable    = false
}

variable "create_trail" {
  description = "Whether to create a CloudTrail trail. API calls arrive as events only while a trail is logging."
  type        = bool
  default     = false
  nullable    = false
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

variable "log_retention_days" {
  description = "How many days the logs of the functions, and of the optional trail, are kept."
  type        = number
  default     = 30
  nullable    = false

  validation {
    condition     = contains([1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653], var.log_retention_days)
    error_message = "log_retention_days must be a number that CloudWatch Logs accepts, such as 7, 30, 90 or 365."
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
