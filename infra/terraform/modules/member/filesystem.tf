# The document with which the hub's volumes function grows a file system.

resource "aws_ssm_document" "filesystem" {
  for_each = toset(var.filesystem_growth && var.volumes_mode != "off" ? local.regions : [])

  region        = each.key
  name          = module.jobs.filesystem_document.name
  document_type = "Command"
  content       = module.jobs.filesystem_document.content
  tags          = var.tags
}
