# The hub's role is named in a condition, so that the trust holds before it exists and after it is replaced.
job_trust:
  - Effect: Allow
    Principal: &hub_account {AWS: "arn:${partition}:iam::${hub_account_id}:root"}
    Action: sts:AssumeRole
    Condition: {ArnLike: {"aws:PrincipalArn": "arn:${partition}:iam::${hub_account_id}:role/${name}/hub/${job}/*"}}

job:
  - Sid: ReadOwnMode
    Effect: Allow
    Action: iam:ListRoleTags
    Resource: arn:${partition}:iam::${account}:role/${name}-member-${job}

# For every role that can change something. IAM, STS and the Price List API do not answer in each region.
regions:
  - Sid: DenyOtherRegions
    Effect: Deny
    NotAction: ["iam:*", "pricing:*", "sts:*"]
    Resource: "*"
    Condition:
      StringNotEquals:
        aws:RequestedRegion: ${regions}

operator_trust:
  - Effect: Allow
    Principal: *hub_account
    Action: sts:AssumeRole
    Condition:
      ArnLike:
        aws:PrincipalArn: ${operator_principal_arn}

# For `doctor --account`. The read-only role also has the statements of cli.yaml.
reader:
  - Sid: DescribeTrails
    Effect: Allow
    Action: ["cloudtrail:DescribeTrails", "cloudtrail:GetEventSelectors", "cloudtrail:GetTrailStatus"]
    Resource: "*"
  - Sid: DescribeMember
    Effect: Allow
    Action: ["events:DescribeRule", "events:ListTargetsByRule", "iam:ListRoleTags"]
    Resource:
      - arn:${partition}:events:*:${account}:rule/${name}-member-*
      - arn:${partition}:iam::${account}:role/${name}-member-*

reader_trust:
  - Effect: Allow
    Principal: *hub_account
    Action: sts:AssumeRole
    Condition:
      ArnLike:
        aws:PrincipalArn: ${reader_principal_arn}

verifier_trust:
  - Effect: Allow
    Principal: *hub_account
    Action: sts:AssumeRole
    Condition:
      ArnLike:
        aws:PrincipalArn: ${verifier_principal_arn}

events_trust:
  - Effect: Allow
    Principal: {Service: events.amazonaws.com}
    Action: sts:AssumeRole
    Condition: {StringEquals: {"aws:SourceAccount": "${account}"}}

events:
  - Sid: ForwardEvents
    Effect: Allow
    Action: events:PutEvents
    Resource: arn:${partition}:events:${hub_region}:${hub_account_id}:event-bus/${name}-hub
