trust:
  - Effect: Allow
    Principal: {Service: lambda.amazonaws.com}
    Action: sts:AssumeRole

own:
  - Sid: WriteLogs
    Effect: Allow
    Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
    Resource: ${log_streams_arn}
  - Sid: WriteOwnRecords
    Effect: Allow
    Action: ["dynamodb:DeleteItem", "dynamodb:PutItem"]
    Resource: arn:${partition}:dynamodb:${region}:${account}:table/${table}
    Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": "${job}#*"}}

# Lambda manages the function's network interfaces with its role. The function's code may not.
vpc:
  - Sid: ManageNetworkInterfaces
    Effect: Allow
    Action: &network_interfaces
      - ec2:AssignPrivateIpAddresses
      - ec2:CreateNetworkInterface
      - ec2:DeleteNetworkInterface
      - ec2:DescribeNetworkInterfaces
      - ec2:DescribeSubnets
      - ec2:UnassignPrivateIpAddresses
    Resource: "*"
  - Sid: DenyNetworkInterfacesToFunctionCode
    Effect: Deny
    Action: *network_interfaces
    Resource: "*"
    Condition: {"Null": {"lambda:SourceFunctionArn": "false"}}

# A hub's function has these in place of its job's statements, which its roles in the members have.
hub:
  - Sid: AssumeMemberRole
    Effect: Allow
    Action: sts:AssumeRole
    Resource: arn:${partition}:iam::*:role/${name}-member-${job}
    Condition: {StringEquals: {"aws:ResourceOrgID": "${organization_id}"}}
  - Sid: UseOwnQueue
    Effect: Allow
    Action: ["sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage", "sqs:SendMessage"]
    Resource: &queue arn:${partition}:sqs:${region}:${account}:${name}-${job}
  - Sid: ListAccounts
    Effect: Allow
    Action: ["organizations:ListAccounts", "organizations:ListAccountsForParent", "organizations:ListOrganizationalUnitsForParent"]
    Resource: "*"

hub_queue:
  - Sid: AcceptEvents
    Effect: Allow
    Principal: {Service: events.amazonaws.com}
    Action: sqs:SendMessage
    Resource: *queue
    Condition:
      ArnEquals:
        aws:SourceArn: arn:${partition}:events:${region}:${account}:rule/${name}-hub/${name}-${job}-events
