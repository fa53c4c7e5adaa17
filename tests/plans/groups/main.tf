# Each way in which a group that does not exist yet names its types and its zones.

variable "ami" { type = string }
variable "subnet_a" { type = string }
variable "subnet_b" { type = string }
variable "subnet_d" { type = string }

resource "aws_vpc" "new" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "new" {
  count             = 2
  vpc_id            = aws_vpc.new.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = ["us-east-1a", "us-east-1f"][count.index]
}

locals {
  subnets = aws_subnet.new[*].id
}

resource "aws_launch_template" "old" {
  image_id      = var.ami
  instance_type = "m3.medium"
}

resource "aws_launch_configuration" "old" {
  image_id      = var.ami
  instance_type = "m3.medium"
}

module "pool" {
  source   = "./pool"
  for_each = toset(["us-east-1a", "us-east-1d"])
  template = aws_launch_template.old.id
  zone     = each.key
}

resource "aws_autoscaling_group" "configuration" {
  min_size             = 0
  max_size             = 1
  vpc_zone_identifier  = aws_subnet.new[*].id
  launch_configuration = aws_launch_configuration.old.name
}

resource "aws_autoscaling_group" "mixed" {
  min_size            = 0
  max_size            = 1
  vpc_zone_identifier = [var.subnet_a, var.subnet_b, var.subnet_d]
  mixed_instances_policy {
    launch_template {
      launch_template_specification {
        launch_template_id = aws_launch_template.old.id
      }
      override { instance_type = "m3.medium" }
      override { instance_type = "m4.large" }
    }
  }
}

resource "aws_eks_node_group" "templated" {
  cluster_name  = "study"
  node_role_arn = "arn:aws:iam::123456789012:role/node"
  subnet_ids    = [aws_subnet.new[0].id, aws_subnet.new[1].id]
  launch_template {
    id      = aws_launch_template.old.id
    version = aws_launch_template.old.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "hidden" {
  cluster_name   = "study"
  node_role_arn  = "arn:aws:iam::123456789012:role/node"
  subnet_ids     = local.subnets
  instance_types = ["m3.medium"]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}
