# All three functions in observe mode, from the zips that `make build` left in dist/.

module "remediator" {
  source = "../.."

  email = "sre@example.com"
}
