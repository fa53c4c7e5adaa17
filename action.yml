name: remediator check
description: Finds the faults that a Terraform plan, a kops file or an eksctl file will cause, before it is applied.

inputs:
  files:
    description: The files to check, one on each line. A binary plan needs `terraform` or `tofu` on the PATH.
    default: tfplan
  source:
    description: The directory in which the plan was made. A plan in JSON needs it for exact results.
  changed-only:
    description: Report only the resources that the plan changes, or whose source differs from this git revision.
  ignore:
    description: The findings to accept, as ADDRESS or ADDRESS:REASON, one on each line.
  strict:
    description: Also fail on warnings and on `cannot-tell`.
    default: "false"
  offline:
    description: Make no call to AWS. Instance types are then not checked.
    default: "false"
  download-url:
    description: Where the release's archives and SHA256SUMS are. By default, the release of this action's version.
  sha256:
    description: The checksum that the archive must have. By default, the one in the release's SHA256SUMS.

outputs:
  report:
    description: The path of the report in Markdown, which is also the job summary.
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    - id: check
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/check-action"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository || github.repository }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_CHANGED_ONLY: ${{ inputs.changed-only }}
        INPUT_IGNORE: ${{ inputs.ignore }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_OFFLINE: ${{ inputs.offline }}
        INPUT_DOWNLOAD_URL: ${{ inputs.download-url }}
        INPUT_SHA256: ${{ inputs.sha256 }}
