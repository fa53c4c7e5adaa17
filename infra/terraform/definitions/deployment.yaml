scheduler_trust:
  - Effect: Allow
    Principal: {Service: scheduler.amazonaws.com}
    Action: sts:AssumeRole
    Condition: {StringEquals: {"aws:SourceAccount": "${account}"}}

scheduler:
  - Sid: SendDeadLetters
    Effect: Allow
    Action: sqs:SendMessage
    Resource: ${dead_letter_queue_arn}
  - Sid: InvokeFunctions
    Effect: Allow
    Action: lambda:InvokeFunction
    Resource:
      - arn:${partition}:lambda:${region}:${account}:function:${name}-capacity
      - arn:${partition}:lambda:${region}:${account}:function:${name}-volumes
      - arn:${partition}:lambda:${region}:${account}:function:${name}-launches

# The read-only policy also has the statements of cli.yaml.
read_only:
  # `scan` reads these in every region that it scans, also where the table does not exist.
  - Sid: ReadRecords
    Effect: Allow
    Action: ["dynamodb:BatchGetItem", "dynamodb:GetItem", "dynamodb:Query"]
    Resource: arn:${partition}:dynamodb:*:${account}:table/${table}
  - Sid: DescribeTrails
    Effect: Allow
    Action: ["cloudtrail:DescribeTrails", "cloudtrail:GetEventSelectors", "cloudtrail:GetTrailStatus"]
    Resource: "*"
  - Sid: DescribeDeployment
    Effect: Allow
    Action:
      - events:DescribeRule
      - events:ListTargetsByRule
      - scheduler:GetSchedule
      - sns:ListSubscriptionsByTopic
      - sqs:GetQueueAttributes
      - sqs:GetQueueUrl
    Resource:
      - arn:${partition}:events:${region}:${account}:rule/${name}-*
      - arn:${partition}:scheduler:${region}:${account}:schedule/default/${name}-*
      - arn:${partition}:sns:${region}:${account}:${name}-notices
      - ${dead_letter_queue_arn}
  # `doctor` prints commands that need these two. Receiving a message does not delete it.
  - Sid: ReadDeadLetters
    Effect: Allow
    Action: sqs:ReceiveMessage
    Resource: ${dead_letter_queue_arn}
  - Sid: ReadFunctionLogs
    Effect: Allow
    Action: logs:FilterLogEvents
    Resource:
      - arn:${partition}:logs:${region}:${account}:log-group:/aws/lambda/${name}-capacity:*
      - arn:${partition}:logs:${region}:${account}:log-group:/aws/lambda/${name}-volumes:*
      - arn:${partition}:logs:${region}:${account}:log-group:/aws/lambda/${name}-launches:*

read_only_existing_topic:
  - Sid: DescribeExistingTopic
    Effect: Allow
    Action: sns:ListSubscriptionsByTopic
    Resource: "${existing_topic_arn}"

# For `scan --org` and `explain`.
read_only_hub:
  - Sid: ListAccounts
    Effect: Allow
    Action:
      - organizations:DescribeAccount
      - organizations:ListAccounts
      - organizations:ListAccountsForParent
      - organizations:ListOrganizationalUnitsForParent
    Resource: "*"
  - Sid: AssumeReadOnlyRole
    Effect: Allow
    Action: sts:AssumeRole
    Resource: arn:${partition}:iam::*:role/${name}-member-read-only
  # `doctor --account` assumes no role in the hub's own account.
  - Sid: DescribeOwnMember
    Effect: Allow
    Action: ["events:DescribeRule", "events:ListTargetsByRule", "iam:ListRoleTags"]
    Resource:
      - arn:${partition}:events:*:${account}:rule/${name}-member-*
      - arn:${partition}:iam::${account}:role/${name}-member-*

# The operator policy also has the statements of operator.yaml.
operator:
  # A heartbeat holds a function's settings, and shows that its sweeps run.
  - Sid: WriteRecords
    Effect: Allow
    Action: ["dynamodb:DeleteItem", "dynamodb:PutItem"]
    Resource: arn:${partition}:dynamodb:${region}:${account}:table/${table}
    Condition: {"ForAllValues:StringNotLike": {"dynamodb:LeadingKeys": "*#heartbeat"}}
  - Sid: SendNotices
    Effect: Allow
    Action: sns:Publish
    Resource: ${topic_arn}
  - Sid: EncryptNotices
    Effect: Allow
    Action: ["kms:Decrypt", "kms:GenerateDataKey*"]
    Resource: "*"
    Condition: {StringEquals: {"kms:EncryptionContext:aws:sns:topicArn": "${topic_arn}"}}

operator_hub:
  - Sid: AssumeOperatorRole
    Effect: Allow
    Action: sts:AssumeRole
    Resource: arn:${partition}:iam::*:role/${name}-member-operator

key:
  - Sid: LeaveAccessToIam
    Effect: Allow
    Principal: {AWS: "arn:${partition}:iam::${account}:root"}
    Action: "kms:*"
    Resource: "*"
  - Sid: EncryptAlarms
    Effect: Allow
    Principal: {Service: cloudwatch.amazonaws.com}
    Action: ["kms:Decrypt", "kms:GenerateDataKey*"]
    Resource: "*"
    Condition: {StringEquals: {"aws:SourceAccount": "${account}"}}

topic:
  - Sid: PublishAlarms
    Effect: Allow
    Principal: {Service: cloudwatch.amazonaws.com}
    Action: sns:Publish
    Resource: arn:${partition}:sns:${region}:${account}:${name}-notices
    Condition: {ArnLike: {"aws:SourceArn": "arn:${partition}:cloudwatch:${region}:${account}:alarm:${name}-*"}}

dead_letters:
  - Sid: KeepUndeliveredEvents
    Effect: Allow
    Principal: {Service: events.amazonaws.com}
    Action: sqs:SendMessage
    Resource: ${dead_letter_queue_arn}
    Condition: {ArnLike: {"aws:SourceArn": "arn:${partition}:events:${region}:${account}:rule/${name}-*"}}

# One statement without its Sid, as CloudFormation takes it.
# events:eventBusInvocation is true only if a rule forwarded the event, so a member cannot call PutEvents here.
# PutTargets in a member also checks this policy, and may not supply the key.
hub_bus:
  Effect: Allow
  Principal: "*"
  Action: events:PutEvents
  Resource: arn:${partition}:events:${region}:${account}:event-bus/${name}-hub
  Condition:
    StringEquals: {"aws:PrincipalOrgID": "${organization_id}"}
    BoolIfExists: {"events:eventBusInvocation": "true"}
