variable "ami" { type = string }
variable "subnet_a" { type = string }
variable "subnet_b" { type = string }
variable "subnet_d" { type = string }

variable "data_gib" {
  type    = number
  default = 8
}

variable "server_tags" {
  type    = map(string)
  default = {}
}

resource "aws_eks_cluster" "study" {
  name     = "study"
  role_arn = "arn:aws:iam::123456789012:role/cluster"
  vpc_config {
    subnet_ids = [var.subnet_a, var.subnet_b]
  }
}

resource "aws_eks_node_group" "workers" {
  cluster_name    = aws_eks_cluster.study.name
  node_group_name = "workers"
  node_role_arn   = "arn:aws:iam::123456789012:role/node"
  subnet_ids      = [var.subnet_a, var.subnet_b]
  instance_types  = ["m5.large"]
  scaling_config {
    min_size     = 1
    desired_size = 2
    max_size     = 3
  }
  lifecycle {
    ignore_changes = [scaling_config[0].desired_size]
  }
}

module "platform" {
  source = "./platform"
  ami    = var.ami
  disk   = var.data_gib
  tags   = var.server_tags
}

resource "aws_ebs_volume" "logs" {
  availability_zone = "us-east-1a"
  size              = 10
}

resource "aws_volume_attachment" "logs" {
  device_name = "/dev/sdg"
  volume_id   = aws_ebs_volume.logs.id
  instance_id = module.platform.logger_id
}

resource "aws_launch_template" "masters" {
  name          = "masters"
  image_id      = var.ami
  instance_type = "m3.medium"
}

resource "aws_autoscaling_group" "masters" {
  name                      = "masters"
  min_size                  = 0
  max_size                  = 1
  vpc_zone_identifier       = [var.subnet_d]
  wait_for_capacity_timeout = "0"
  launch_template {
    id      = aws_launch_template.masters.id
    version = "$Latest"
  }
}
