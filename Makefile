# Each target installs the tools that it needs into ${XDG_CACHE_HOME:-~/.cache}/remediator.

ARCH ?= x86_64
export ARCH
STACK ?= remediator
# The directory that `cargo install` also uses, so that an older copy there is replaced.
BINDIR ?= $(or $(CARGO_HOME),$(HOME)/.cargo)/bin
SIMULATION_HISTORIES ?= 1000000

WITH := scripts/with-tools --need
SANDBOX := venv,libfaketime,terraform,aws-provider,kube-apiserver,etcd,disk-tools,kubectl
CARGO := $(WITH) '' scripts/cargo-here
SIMULATE := $(CARGO) test --profile simulation --locked --package remediator-engine
# The histories of the other simulations are much longer, so fewer of them are played.
DELETIONS := simulation_breaks_no_rule_outside_the_two_windows
SHELL_SCRIPTS = .ci/run infra/terraform/definitions/grow-filesystem.sh $(shell grep -l '^\#!/usr/bin/env bash' -d skip scripts/*)

.NOTPARALLEL:
.PHONY: help demo test test-rust test-python lint lint-rust lint-python lint-shell lint-infra
.PHONY: lint-imports lint-workflows test-fast simulate templates format debug build install package sbom bench deploy remove

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: debug ## Show each incident and its repair in a local sandbox, with no AWS account
	@$(WITH) $(SANDBOX) python -m demo $(ARGS)

test: test-rust test-python ## Run every test

test-fast: ## Run the tests that need no AWS SDK, except the simulations
	$(WITH) terraform scripts/cargo-here test --locked --package remediator-core --package remediator-engine --package remediator-check -- --skip simulation

test-rust: debug ## Run the unit, property and simulation tests
	$(WITH) terraform scripts/cargo-here test --workspace --locked

test-python: debug ## Run the end-to-end tests and the tests of the templates
	$(WITH) $(SANDBOX),sam,kubernetes-provider,iam-simulate,awscli,ministack,oldest-aws-provider,powershell scripts/test-python

simulate: ## Run the simulations, optimised, with SIMULATION_HISTORIES histories of deletions
	SIMULATION_HISTORIES=$(SIMULATION_HISTORIES) $(SIMULATE) --test volumes -- --nocapture $(DELETIONS)
	SIMULATION_HISTORIES=$$(($(SIMULATION_HISTORIES) / 1000 + 300)) $(SIMULATE) --tests -- \
	  --nocapture simulation --skip $(DELETIONS)

lint: lint-shell lint-workflows lint-imports lint-python lint-infra lint-rust ## Run every linter and type check

lint-rust:
	$(CARGO) fmt --all --check
	$(WITH) cargo-deny cargo deny --locked check licenses sources
	$(CARGO) clippy --workspace --all-targets --locked -- --deny warnings

lint-python:
	$(WITH) venv ruff check
	$(WITH) venv ruff format --check
	$(WITH) venv mypy

lint-imports:
	$(WITH) venv python -m import_cycles

lint-shell:
	$(WITH) shellcheck shellcheck $(SHELL_SCRIPTS)

lint-workflows:
	$(WITH) actionlint,shellcheck actionlint

lint-infra:
	$(WITH) venv,sam,terraform,aws-provider,kubernetes-provider,tflint scripts/lint-infra

templates: ## Generate the SAM template and the member template
	$(WITH) venv python scripts/templates.py

format: ## Format the sources
	$(CARGO) fmt --all
	$(WITH) venv ruff format

debug:
	@echo "==> Building. The first build compiles the AWS SDK, which takes about 10 minutes on 2 cores."
	@$(CARGO) build --quiet --workspace --all-targets --locked

build: ## Build the release binaries and zips into dist/ (ARCH=arm64 for Graviton)
	$(WITH) cargo-lambda scripts/build

install: build ## Copy the CLI from dist/ into BINDIR (default ~/.cargo/bin)
	scripts/install dist/remediator '$(BINDIR)'

package: build ## Write the release archive, dist/remediator-linux-ARCH.tar.gz, and its SHA256SUMS
	python3 scripts/archive.py dist $(ARCH)

sbom: ## Write the crates of Cargo.lock as a CycloneDX SBOM, dist/remediator.cdx.json
	SYFT_CHECK_FOR_APP_UPDATE=false SYFT_FILE_METADATA_SELECTION=none \
	  $(WITH) syft syft scan file:Cargo.lock --source-name remediator \
	  --source-version $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml) \
	  --output cyclonedx-json=dist/remediator.cdx.json

bench: build ## Measure the release binaries beside Cloud Custodian
	$(WITH) venv,libfaketime,c7n,c7n-org,kube-apiserver,etcd python -m bench $(ARGS)

deploy: build ## Deploy with SAM, in observe mode by default: PARAMETERS='VolumesMode=enforce'
	$(WITH) sam sam deploy --template-file infra/sam/template.yaml --stack-name $(STACK) \
	  $(if $(BUCKET),--s3-bucket $(BUCKET),--resolve-s3) --capabilities CAPABILITY_IAM \
	  --confirm-changeset --no-fail-on-empty-changeset \
	  --parameter-overrides Name=$(STACK) Architecture=$(ARCH) $(PARAMETERS) $(ARGS)

remove: ## Delete the stack that `make deploy` created. The table is kept
	$(WITH) sam sam delete --stack-name $(STACK) $(ARGS)
