# Reads each job's event patterns and IAM statements from ../../definitions. This module has no resources:
# a single deployment and a member account both take their rules and roles from it.

locals {
  definitions = "${path.module}/../../definitions"

  # A checkout on Windows may have carriage returns, which would break the shell script.
  document_sources = [
    for name in ["filesystem.yaml", "grow-filesystem.sh", "grow-filesystem.ps1"] :
    replace(file("${local.definitions}/${name}"), "\r", "")
  ]
  filesystem = yamldecode(templatefile("${local.definitions}/filesystem.yaml", {
    name            = var.name
    document_digest = substr(sha256(join("", local.document_sources)), 0, 8)
    linux_script    = jsonencode(local.document_sources[1])
    windows_script  = jsonencode(local.document_sources[2])
  }))

  values = {
    filesystem_document = var.has_members ? local.filesystem.member_name : local.filesystem.name
    partition           = var.partition
    dns_suffix          = var.dns_suffix
    region              = var.region
    account             = var.account
    passable_role_arns  = jsonencode(var.passable_role_arns)
  }

  # The values of a statement's `When`.
  is_set = {
    filesystem_growth     = var.filesystem_growth
    karpenter_termination = var.karpenter_termination
    passable_role_arns    = length(var.passable_role_arns) > 0
  }

  jobs = {
    for job in ["capacity", "volumes", "launches"] :
    job => yamldecode(templatefile("${local.definitions}/${job}.yaml", local.values))
  }

  operator = yamldecode(templatefile("${local.definitions}/operator.yaml", local.values))

  job_reads = sort(distinct(flatten([
    for job in local.jobs : [for statement in job.observe : statement.Action if statement.Sid == "Observe"]
  ])))
}
