# What `remediator verify` changes. Its reads are in cli.yaml and in the read-only policy.
# The tags and names are those of crates/core/src/verify/names.rs. A managed policy holds 6,144 characters.

# In the account that is tested.
account:
  - Sid: CreateTagged
    Effect: Allow
    Action: ["ec2:CreateLaunchTemplate", "ec2:CreateVolume", "ec2:RunInstances"]
    Resource:
      - arn:${partition}:ec2:${region}:${account}:instance/*
      - arn:${partition}:ec2:${region}:${account}:launch-template/*
      - &volumes arn:${partition}:ec2:${region}:${account}:volume/*
    Condition: &tagging {StringEquals: {"aws:RequestTag/remediator-verify": "${name}"}}
  - Sid: CreateTaggedSnapshots
    Effect: Allow
    Action: ec2:CreateSnapshot
    Resource: &snapshots arn:${partition}:ec2:${region}::snapshot/*
    Condition: *tagging
  - Sid: TagAtCreation
    Effect: Allow
    Action: ec2:CreateTags
    Resource: [&everything "arn:${partition}:ec2:${region}:${account}:*", *snapshots]
    Condition: {StringEquals: {"ec2:CreateAction": [CreateLaunchTemplate, CreateSnapshot, CreateVolume, RunInstances]}}
  # For --instance-profile. No other role can be given to an instance.
  - Sid: PassTestRole
    Effect: Allow
    Action: iam:PassRole
    Resource: arn:${partition}:iam::${account}:role/${name}-verify-instance
  - Sid: UseNetwork
    Effect: Allow
    Action: ec2:RunInstances
    Resource:
      - arn:${partition}:ec2:${region}:*:network-interface/*
      - arn:${partition}:ec2:${region}:*:security-group/*
      - arn:${partition}:ec2:${region}:*:subnet/*
    Condition: {BoolIfExists: {"ec2:AssociatePublicIpAddress": "false"}}
  - Sid: UseAmazonImages
    Effect: Allow
    Action: ec2:RunInstances
    Resource: arn:${partition}:ec2:${region}::image/*
    Condition: {StringEquals: {"ec2:Owner": amazon}}
  - Sid: ChangeTagged
    Effect: Allow
    Action:
      - ec2:AttachVolume
      - ec2:CreateSnapshot
      - ec2:CreateTags
      - ec2:DeleteLaunchTemplate
      - ec2:DeleteTags
      - ec2:DeleteVolume
      - ec2:DetachVolume
      - ec2:RunInstances
      - ec2:TerminateInstances
    Resource: *everything
    Condition: {StringEquals: {"aws:ResourceTag/remediator-verify": "${name}"}}
  # The function's snapshot has the volume's Name.
  - Sid: UseOwnSnapshots
    Effect: Allow
    Action: ["ec2:CreateVolume", "ec2:DeleteSnapshot"]
    Resource: *snapshots
    Condition: {StringEquals: {"aws:ResourceTag/Name": "${name} verify (temporary)"}}
  # Recycle Bin shows no tags. A restore loses nothing.
  - Sid: RestoreVolumes
    Effect: Allow
    Action: ec2:RestoreVolumeFromRecycleBin
    Resource: *volumes
  - Sid: EncryptVolumes
    Effect: Allow
    Action: ["kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncrypt*"]
    Resource: "*"
    Condition: {StringLike: {"kms:ViaService": "ec2.*"}}
  - Sid: ChangeTestGroup
    Effect: Allow
    Action:
      - autoscaling:CreateAutoScalingGroup
      - autoscaling:CreateOrUpdateTags
      - autoscaling:DeleteAutoScalingGroup
      - autoscaling:UpdateAutoScalingGroup
    Resource: arn:${partition}:autoscaling:${region}:${account}:autoScalingGroup:*:autoScalingGroupName/${name}-verify-*
  # An account's first group creates this role.
  - Sid: CreateAutoScalingRole
    Effect: Allow
    Action: iam:CreateServiceLinkedRole
    Resource: arn:${partition}:iam::${account}:role/aws-service-role/autoscaling.amazonaws.com/*
  # The node group's owner allows the test, with this tag.
  - Sid: ChangeTestNodeGroup
    Effect: Allow
    Action: ["eks:TagResource", "eks:UntagResource", "eks:UpdateNodegroupConfig"]
    Resource: arn:${partition}:eks:${region}:${account}:nodegroup/*
    Condition: {"Null": {"aws:ResourceTag/remediator-verify": "false"}}

# Beside the table and the topic.
deployment:
  # The run's record, and what `undo` records.
  - Sid: WriteRecords
    Effect: Allow
    Action: ["dynamodb:DeleteItem", "dynamodb:PutItem"]
    Resource: arn:${partition}:dynamodb:${region}:${account}:table/${table}
    Condition: {"ForAllValues:StringNotLike": {"dynamodb:LeadingKeys": ["*#heartbeat", "*#pause", "*#pause-change"]}}
  - Sid: UseTestQueuesAndAlarm
    Effect: Allow
    Action:
      - cloudwatch:DeleteAlarms
      - cloudwatch:PutMetricAlarm
      - cloudwatch:SetAlarmState
      - cloudwatch:TagResource
      - sqs:CreateQueue
      - sqs:DeleteMessage
      - sqs:DeleteQueue
      - sqs:GetQueueAttributes
      - sqs:GetQueueUrl
      - sqs:ReceiveMessage
      - sqs:TagQueue
    Resource:
      - arn:${partition}:cloudwatch:${region}:${account}:alarm:${name}-verify-*
      - arn:${partition}:sqs:${region}:${account}:${name}-verify-*
  - Sid: SubscribeTestQueues
    Effect: Allow
    Action: sns:Subscribe
    Resource: ${topic_arn}
    Condition: {StringLike: {"sns:Endpoint": "arn:${partition}:sqs:${region}:${account}:${name}-verify-*"}}
  - Sid: Unsubscribe
    Effect: Allow
    Action: sns:Unsubscribe
    Resource: ${topic_arn}

hub:
  - Sid: AssumeVerifyRole
    Effect: Allow
    Action: sts:AssumeRole
    Resource: arn:${partition}:iam::*:role/${name}-member-verify
