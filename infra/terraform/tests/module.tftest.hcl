# Runs against a mock provider, so it needs no credentials and calls nothing.

mock_provider "aws" {
  mock_data "aws_partition" {
    defaults = { partition = "aws-cn", dns_suffix = "amazonaws.com.cn" }
  }
  mock_data "aws_region" {
    defaults = { region = "cn-north-1" }
  }
  mock_data "aws_caller_identity" {
    defaults = { account_id = "123456789012" }
  }
}

variables {
  zip_bucket = "artifacts"
}

run "every_function_only_observes_by_default" {
  command = plan

  assert {
    condition = alltrue([
      for function in concat(module.capacity, module.volumes, module.launches) :
      length(setsubtract(function.statements[*].Sid, ["WriteLogs", "WriteOwnRecords", "Observe", "ReadPublicImageParameters"])) == 0
    ])
    error_message = "A role has more than the statements of observe mode."
  }

  assert {
    condition     = length(concat(module.capacity, module.volumes, module.launches)) == 3
    error_message = "A function is missing."
  }

  assert {
    condition     = length(aws_cloudtrail.writes) + length(aws_rbin_rule.volumes) + length(aws_sns_topic_subscription.email) == 0
    error_message = "Something optional was created by default."
  }
}

run "each_function_has_its_own_mode" {
  command = plan

  variables {
    capacity_mode = "off"
    launches_mode = "enforce"
  }

  assert {
    condition     = length(module.capacity) == 0 && output.capacity_function_arn == null
    error_message = "A function that is off was created."
  }

  assert {
    condition     = contains(module.launches[0].statements[*].Sid, "ChangeGroups") && !contains(module.volumes[0].statements[*].Sid, "ChangeVolumes")
    error_message = "The rights do not follow the modes."
  }

  assert {
    condition     = !contains(module.launches[0].statements[*].Sid, "PassListedRoles")
    error_message = "A role can be passed though none is listed."
  }
}

run "arns_follow_the_partition" {
  command = plan

  variables {
    volumes_mode = "enforce"
  }

  assert {
    condition     = one([for s in module.volumes[0].statements : s.Resource if s.Sid == "ChangeVolumes"]) == "arn:aws-cn:ec2:cn-north-1:123456789012:volume/*"
    error_message = "An ARN is not in the provider's partition."
  }
}

run "the_table_cannot_be_destroyed" {
  command = plan

  assert {
    condition     = aws_dynamodb_table.state[0].deletion_protection_enabled && aws_dynamodb_table.state[0].point_in_time_recovery[0].enabled
    error_message = "The table is not protected."
  }
}

run "an_existing_table_is_used_instead_of_a_new_one" {
  command = plan

  variables {
    existing_table = "kept"
  }

  assert {
    condition     = length(aws_dynamodb_table.state) == 0 && output.table == "kept"
    error_message = "The kept table is not the one in use."
  }

  assert {
    condition     = endswith(one([for s in module.volumes[0].statements : s.Resource if s.Sid == "WriteOwnRecords"]), ":table/kept")
    error_message = "The role cannot write to the kept table."
  }
}

run "bad_values_are_refused" {
  command = plan

  variables {
    name                           = "My Stack"
    capacity_mode                  = "on"
    volumes_mode                   = "Enforce"
    launches_mode                  = ""
    grace                          = "7"
    snapshot_retention             = "99999d"
    max_deletes_per_day            = -1
    max_pending_snapshots          = -1
    reserved_concurrency           = 0
    existing_topic_arn             = "arn:aws:sns:us-east-1:123456789012:ops.fifo"
    max_nodes_added                = 1.5
    max_gib_added_per_day          = 1e12
    max_monthly_cost_added_per_day = 0.5
    passable_role_arns             = ["*"]
    architecture                   = "amd64"
    email                          = "sre"
    existing_table                 = "a b"
    recycle_bin_days               = 8
    skip_clusters                  = ["blue,green"]
    log_retention_days             = 31
    permissions_boundary_arn       = "boundary"
  }

  expect_failures = [
    var.name, var.capacity_mode, var.volumes_mode, var.launches_mode, var.grace, var.snapshot_retention,
    var.max_deletes_per_day, var.max_nodes_added, var.max_gib_added_per_day, var.passable_role_arns,
    var.architecture, var.email, var.existing_table, var.log_retention_days, var.permissions_boundary_arn,
    var.max_pending_snapshots, var.reserved_concurrency, var.existing_topic_arn, var.recycle_bin_days,
    var.skip_clusters, var.max_monthly_cost_added_per_day,
  ]
}

run "a_hub_refuses_a_concurrency_below_its_mappings_range" {
  command = plan

  variables {
    organization_id      = "o-a1b2c3d4e5"
    reserved_concurrency = 1
  }

  expect_failures = [var.reserved_concurrency]
}

run "a_hub_refuses_a_concurrency_above_its_mappings_range" {
  command = plan

  variables {
    organization_id      = "o-a1b2c3d4e5"
    reserved_concurrency = 1001
  }

  expect_failures = [var.reserved_concurrency]
}

run "subnets_need_security_groups" {
  command = plan

  variables {
    subnet_ids = ["subnet-0a"]
  }

  expect_failures = [var.security_group_ids]
}

run "zips_come_from_one_place" {
  command = plan

  variables {
    zip_directory = "dist"
  }

  expect_failures = [var.zip_bucket]
}
