"""The SAM template and the Terraform module, each reduced to one form that tests can compare."""
