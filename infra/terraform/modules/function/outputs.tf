output "arn" {
  description = "The function's ARN."
  value       = aws_lambda_function.this.arn
}

output "statements" {
  description = "The statements of the role's own policy."
  value       = local.statements
}
