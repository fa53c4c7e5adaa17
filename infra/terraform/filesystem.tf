# The document with which the volumes function grows a file system. A hub's documents are in its members.

resource "aws_ssm_document" "filesystem" {
  count = var.filesystem_growth && var.volumes_mode != "off" && !local.is_hub ? 1 : 0

  name          = module.jobs.filesystem_document.name
  document_type = "Command"
  content       = module.jobs.filesystem_document.content
  tags          = var.tags
}
