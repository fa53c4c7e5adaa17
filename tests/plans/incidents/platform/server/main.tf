variable "ami" { type = string }
variable "gib" { type = number }
variable "tags" { type = map(string) }

resource "aws_instance" "this" {
  ami               = var.ami
  instance_type     = "m4.large"
  availability_zone = "us-east-1a"
  tags              = var.tags
  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = var.gib
  }
}
