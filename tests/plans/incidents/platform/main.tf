variable "ami" { type = string }
variable "disk" { type = number }
variable "tags" { type = map(string) }

module "server" {
  source = "./server"
  ami    = var.ami
  gib    = var.disk
  tags   = var.tags
}

resource "aws_instance" "logger" {
  ami               = var.ami
  instance_type     = "m4.large"
  availability_zone = "us-east-1a"
}

output "logger_id" {
  value = aws_instance.logger.id
}
