# Each way in which a size can reach a resource.

variable "ami" { type = string }
variable "subnet_a" { type = string }
variable "subnet_b" { type = string }
variable "subnet_d" { type = string }

variable "gib" {
  type    = number
  default = 8
}

variable "sizes" {
  type    = list(number)
  default = [8, 8]
}

variable "servers" {
  type    = map(object({ gib = number }))
  default = { "a.b" = { gib = 8 } }
}

variable "secret_gib" {
  type      = number
  default   = 4141
  sensitive = true
}

variable "secret_min" {
  type      = number
  default   = 1
  sensitive = true
}

variable "secret_name" {
  type      = string
  default   = "hunter2"
  sensitive = true
}

variable "secret_type" {
  type      = string
  default   = "m3.medium"
  sensitive = true
}

locals {
  gib = var.gib
}

resource "aws_instance" "counted" {
  count         = 2
  ami           = var.ami
  instance_type = "m4.large"
  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = var.sizes[count.index]
  }
}

resource "aws_instance" "each" {
  for_each      = var.servers
  ami           = var.ami
  instance_type = "m4.large"
  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = each.value.gib
  }
}

resource "aws_instance" "local" {
  ami           = var.ami
  instance_type = "m4.large"
  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = local.gib
  }
}

resource "aws_instance" "doubled" {
  ami           = var.ami
  instance_type = "m4.large"
  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = var.sizes[0] * 2
  }
}

resource "aws_instance" "tagged" {
  tags          = { "Remediator:Size:xvdf" = "${var.gib}GiB" }
  ami           = var.ami
  instance_type = "m4.large"
  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = var.gib
  }
}

resource "aws_instance" "secret" {
  tags          = { "remediator:cleanup" = var.secret_name }
  ami           = var.ami
  instance_type = "m4.large"
  ebs_block_device {
    device_name           = "/dev/sdf"
    volume_size           = var.secret_gib
    delete_on_termination = false
  }
}

resource "aws_instance" "outliving" {
  ami           = var.ami
  instance_type = "m4.large"
  ebs_block_device {
    device_name           = "/dev/sdf"
    volume_size           = 8
    delete_on_termination = false
  }
}

resource "aws_instance" "dynamic" {
  ami           = var.ami
  instance_type = "m4.large"
  dynamic "ebs_block_device" {
    for_each = ["/dev/sdf"]
    content {
      device_name = ebs_block_device.value
      volume_size = var.gib
    }
  }
}

resource "aws_eks_cluster" "secret" {
  name     = "study"
  role_arn = "arn:aws:iam::123456789012:role/cluster"
  vpc_config {
    subnet_ids = [var.subnet_a, var.subnet_b]
  }
}

resource "aws_eks_node_group" "secret" {
  cluster_name    = aws_eks_cluster.secret.name
  node_group_name = var.secret_name
  node_role_arn   = "arn:aws:iam::123456789012:role/node"
  subnet_ids      = [var.subnet_d]
  instance_types  = [var.secret_type]
  scaling_config {
    min_size     = var.secret_min
    desired_size = var.secret_min
    max_size     = 100
  }
  lifecycle {
    ignore_changes = [scaling_config[0].desired_size]
  }
}
