output "role_arns" {
  description = "The role that each hub function assumes, by job. An EKS access entry names one of them."
  value       = { for job, role in aws_iam_role.job : job => role.arn }
}

output "team_policy_arn" {
  description = "A policy for this account's people who run the CLI with the hub's table."
  value       = aws_iam_policy.team.arn
}
