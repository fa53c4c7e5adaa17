output "by_name" {
  description = "Each job's rules, and its statements for each mode."
  value = {
    for name, job in local.jobs : name => {
      # Rules have no placeholders. Read like this, they are known even while an input is not.
      rules              = yamldecode(file("${local.definitions}/${name}.yaml")).rules
      observe_statements = job.observe
      enforce_statements = [
        for statement in job.enforce : { for key, value in statement : key => value if key != "When" }
        if can(statement.When) ? local.is_set[statement.When] : true
      ]
    }
  }
}

output "cli_statements" {
  description = "What the CLI reads in an account, in any region."
  value = yamldecode(templatefile(
    "${local.definitions}/cli.yaml", merge(local.values, { job_reads = jsonencode(local.job_reads) })
  )).account
}

output "operator_statements" {
  description = "What the CLI changes in an account."
  value = [
    for statement in local.operator.account : { for key, value in statement : key => value if key != "When" }
    if can(statement.When) ? local.is_set[statement.When] : true
  ]
}

output "recycle_bin_tags" {
  description = "The tags that the Recycle Bin rule matches."
  value       = yamldecode(file("${local.definitions}/volumes.yaml")).recycle_bin_tags
}

output "filesystem_document" {
  description = "The name and the content of the Systems Manager document."
  value       = { name = local.values.filesystem_document, content = jsonencode(local.filesystem.document) }
}
