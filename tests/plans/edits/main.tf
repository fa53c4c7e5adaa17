# Edits that Terraform plans no change for, or that lose capacity. It is applied, and then planned with `edited`.

variable "ami" { type = string }
variable "subnet_a" { type = string }
variable "subnet_b" { type = string }
variable "subnet_d" { type = string }

variable "edited" {
  type    = bool
  default = false
}

data "aws_ec2_instance_type" "server" {
  instance_type = "m4.large"
}

locals {
  settings = yamldecode(<<-YAML
    disk:
      letter: f
      factor: ${var.edited ? 3 : 1}
  YAML
  )
  disk = { device_name = format("/dev/sd%s", local.settings.disk.letter) }

  # The blocks of each instance before and after the edit.
  blocks = {
    same      = [[{ tags = { team = "data" } }], [{ tags = { team = "data" } }]]
    memory    = [[{ size = 8 }], [{ size = data.aws_ec2_instance_type.server.memory_size / 1024 * local.settings.disk.factor }]]
    encrypted = [[{}], [{ encrypted = true }]]
    tagged    = [[{ tags = { team = "data" } }], [{ tags = { team = "web", tier = "hot" } }]]
    flag      = [[{ delete = false }], [{}]]
    removed   = [[{}], []]
  }
}

resource "aws_instance" "edited" {
  for_each = { for name, versions in local.blocks : name => versions[var.edited ?
  1 : 0] }
  ami           = var.ami
  instance_type = "m4.large"
  subnet_id     = var.subnet_a

  dynamic "ebs_block_device" {
    for_each = each.value
    content {
      device_name           = local.disk.device_name
      volume_size           = try(ebs_block_device.value.size, 8)
      encrypted             = try(ebs_block_device.value.encrypted, null)
      delete_on_termination = try(ebs_block_device.value.delete, null)
      tags                  = try(ebs_block_device.value.tags, null)
    }
  }
}

resource "aws_instance" "added" {
  ami           = var.ami
  instance_type = "m4.large"
  subnet_id     = var.subnet_b

  dynamic "ebs_block_device" {
    for_each = var.edited ? ["/dev/sdh"] : []
    content {
      device_name = ebs_block_device.value
      volume_size = 8
    }
  }

  lifecycle {
    ignore_changes = [ebs_block_device]
  }
}

resource "aws_eks_cluster" "main" {
  name     = "study"
  role_arn = "arn:aws:iam::123456789012:role/cluster"

  vpc_config {
    subnet_ids = [var.subnet_a, var.subnet_d]
  }
}

resource "aws_eks_node_group" "grown" {
  cluster_name    = aws_eks_cluster.main.name
  node_group_name = "grown"
  node_role_arn   = "arn:aws:iam::123456789012:role/node"
  subnet_ids      = [var.subnet_a]
  instance_types  = [var.edited ? "m4.xlarge" : "m4.large"]

  scaling_config {
    min_size     = 1
    desired_size = 2
    max_size     = 9
  }

  lifecycle {
    ignore_changes = [scaling_config[0].desired_size]
  }
}

resource "aws_launch_template" "keeps" {
  image_id      = var.ami
  instance_type = "m4.large"

  block_device_mappings {
    device_name = "/dev/sdf"
    ebs {
      volume_size           = 50
      delete_on_termination = false
    }
  }
}

resource "aws_autoscaling_group" "leaves" {
  min_size                  = 0
  max_size                  = 2
  vpc_zone_identifier       = [var.subnet_a]
  wait_for_capacity_timeout = 0

  launch_template {
    id = aws_launch_template.keeps.id
  }
}
