# One deployment for each account and region, from a release's zips in a bucket that both can read.

provider "aws" {
  alias   = "staging"
  profile = "staging"
  region  = "us-east-1"
}

provider "aws" {
  alias   = "production"
  profile = "production"
  region  = "us-east-1"
}

module "staging" {
  source    = "../.."
  providers = { aws = aws.staging }

  zip_bucket = "example-artifacts-us-east-1"
  zip_prefix = "remediator/v0.2.0/"

  capacity_mode      = "enforce"
  volumes_mode       = "enforce"
  launches_mode      = "enforce"
  passable_role_arns = ["arn:aws:iam::111111111111:role/masters.staging.example.com"]
}

module "production" {
  source    = "../.."
  providers = { aws = aws.production }

  zip_bucket = "example-artifacts-us-east-1"
  zip_prefix = "remediator/v0.2.0/"

  capacity_mode = "off"
  grace         = "14d"
}
