variable "partition" {
  description = "The AWS partition."
  type        = string
}

variable "dns_suffix" {
  description = "The partition's DNS suffix."
  type        = string
}

variable "region" {
  description = "The region in which the statements apply, or * for all."
  type        = string
}

variable "account" {
  description = "The account in which the statements apply."
  type        = string
}

variable "passable_role_arns" {
  description = "The instance roles of the groups that the launches function may repair."
  type        = list(string)
}

variable "karpenter_termination" {
  description = "Whether the capacity function may terminate the Karpenter nodes of a sleeping cluster that opts in."
  type        = bool
}

variable "filesystem_growth" {
  description = "Whether the volumes function may grow the file systems of instances that opt in, with a Systems Manager document."
  type        = bool
}

variable "name" {
  description = "The name of the deployment."
  type        = string
}

variable "has_members" {
  description = "Whether the deployment is a hub, so that the Systems Manager document is that of a member."
  type        = bool
}
