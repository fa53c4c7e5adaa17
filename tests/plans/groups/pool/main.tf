variable "template" { type = string }
variable "zone" { type = string }

resource "aws_autoscaling_group" "this" {
  min_size           = 0
  max_size           = 1
  availability_zones = [var.zone]
  launch_template {
    id = var.template
  }
}
