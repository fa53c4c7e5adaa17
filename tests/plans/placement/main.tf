# Each way in which a new instance gets its zone. us-east-1d does not offer m3.medium.

variable "ami" { type = string }
variable "subnet_a" { type = string }
variable "subnet_b" { type = string }
variable "subnet_d" { type = string }

data "aws_subnet" "d" {
  id = var.subnet_d
}

resource "aws_subnet" "by_id" {
  vpc_id               = data.aws_subnet.d.vpc_id
  availability_zone_id = data.aws_subnet.d.availability_zone_id
  cidr_block           = "10.200.0.0/24"
}

resource "aws_network_interface" "this" {
  for_each  = { known = var.subnet_d, new = aws_subnet.by_id.id, offered = var.subnet_a }
  subnet_id = each.value
}

resource "aws_instance" "primary" {
  for_each      = toset(["known", "new", "offered"])
  ami           = var.ami
  instance_type = "m3.medium"

  primary_network_interface {
    network_interface_id = aws_network_interface.this[each.key].id
  }
}

resource "aws_launch_template" "subnet" {
  instance_type = "m3.medium"

  network_interfaces {
    subnet_id = var.subnet_d
  }
}

resource "aws_launch_template" "zone" {
  instance_type = "m5.large"

  placement {
    availability_zone = "us-east-1d"
  }
}

resource "aws_instance" "template_subnet" {
  ami = var.ami

  launch_template {
    id = aws_launch_template.subnet.id
  }
}

resource "aws_instance" "template_zone" {
  ami           = var.ami
  instance_type = "m3.medium"

  launch_template {
    id = aws_launch_template.zone.id
  }
}

resource "aws_instance" "own_subnet" {
  ami       = var.ami
  subnet_id = var.subnet_b

  launch_template {
    id = aws_launch_template.subnet.id
  }
}

resource "aws_instance" "anywhere" {
  for_each      = toset(["m3.medium", "m5.lrage"])
  ami           = var.ami
  instance_type = each.key
}

resource "aws_spot_instance_request" "this" {
  ami           = var.ami
  instance_type = "m3.medium"
  subnet_id     = aws_subnet.by_id.id
}
