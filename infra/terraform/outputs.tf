output "table" {
  description = "The table's name, for the CLI's --table or REMEDIATOR_TABLE."
  value       = local.table
}

output "topic_arn" {
  description = "The SNS topic for notices and alarms."
  value       = local.topic_arn
}

output "dead_letter_queue_url" {
  description = "The queue of events that were not delivered or not handled."
  value       = aws_sqs_queue.dead_letters.url
}

output "read_only_policy_arn" {
  description = "A policy for people and pipelines that run the CLI's read-only commands."
  value       = aws_iam_policy.read_only.arn
}

output "operator_policy_arn" {
  description = "A policy for people who run undo, wake, sleep and pause, together with the read-only policy."
  value       = aws_iam_policy.operator.arn
}

output "verify_policy_arn" {
  description = "A policy for whoever runs remediator verify, together with the read-only policy."
  value       = aws_iam_policy.verify.arn
}

output "scheduler_role_arn" {
  description = "A role with which your own schedules can send the scale action."
  value       = aws_iam_role.scheduler.arn
}

output "capacity_function_arn" {
  description = "The capacity function, or null when it is off."
  value       = one(module.capacity[*].arn)
}

output "volumes_function_arn" {
  description = "The volumes function, or null when it is off."
  value       = one(module.volumes[*].arn)
}

output "launches_function_arn" {
  description = "The launches function, or null when it is off."
  value       = one(module.launches[*].arn)
}

output "capacity_role_arn" {
  description = "The role of the capacity function, for EKS access entries. Null when the function is off."
  value       = one(module.capacity[*].role_arn)
}

output "volumes_role_arn" {
  description = "The role of the volumes function, for EKS access entries. Null when the function is off."
  value       = one(module.volumes[*].role_arn)
}
