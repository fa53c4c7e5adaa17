terraform {
  required_version = ">= 1.9"

  required_providers {
    # Earlier versions reject a Recycle Bin rule for volumes, even one that is not created.
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.22.1, < 7.0"
    }
  }
}
