variable "cluster_name" {
  description = "The EKS cluster. The kubernetes provider must be configured for the same cluster."
  type        = string
}

variable "role_arns" {
  description = "The IAM roles that may list PersistentVolumes, each under a name that you choose."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "capacity_role_arns" {
  description = "The IAM roles that may list nodes and drain Karpenter's. Give a role that is also in role_arns the same name."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name, arn in var.capacity_role_arns : lookup(var.role_arns, name, arn) == arn])
    error_message = "A name that is in both role_arns and capacity_role_arns must have the same role."
  }
}
