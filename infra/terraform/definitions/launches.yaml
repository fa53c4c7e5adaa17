rules:
  failures:
    source: [aws.autoscaling]
    detail-type: [EC2 Instance Launch Unsuccessful]

observe:
  - Sid: Observe
    Effect: Allow
    Action:
      - autoscaling:DescribeAutoScalingGroups
      - autoscaling:DescribeLaunchConfigurations
      - autoscaling:DescribeScalingActivities
      - cloudtrail:LookupEvents
      - ec2:DescribeImages
      - ec2:DescribeInstanceTypeOfferings
      - ec2:DescribeInstanceTypes
      - ec2:DescribeLaunchTemplateVersions
      - ec2:DescribeSubnets
      - eks:DescribeNodegroup
      - iam:GetInstanceProfile
      - pricing:GetProducts
    Resource: "*"
  # If a launch template names its image by an SSM parameter, EC2 reads it with the caller's rights.
  # Only AWS's public parameters are allowed, because the account's own parameters may hold secrets.
  - Sid: ReadPublicImageParameters
    Effect: Allow
    Action: ssm:GetParameters
    Resource: arn:${partition}:ssm:${region}::parameter/aws/service/*

enforce:
  - Sid: ChangeGroups
    Effect: Allow
    Action: &writes ["autoscaling:ResumeProcesses", "autoscaling:UpdateAutoScalingGroup"]
    Resource: &groups arn:${partition}:autoscaling:${region}:${account}:autoScalingGroup:*:autoScalingGroupName/*
  # The function launches nothing, but Auto Scaling requires this right of a caller that names a template.
  - Sid: UseTemplates
    Effect: Allow
    Action: ec2:RunInstances
    Resource:
      - arn:${partition}:ec2:${region}:*:*
      - arn:${partition}:license-manager:${region}:*:license-configuration:*
      - arn:${partition}:resource-groups:${region}:*:group/*
  - Sid: TagAtCreation
    Effect: Allow
    Action: ec2:CreateTags
    Resource: arn:${partition}:ec2:${region}:${account}:*
    Condition: {StringEquals: {"ec2:CreateAction": RunInstances}}
  - Sid: DenyKeptResources
    Effect: Deny
    Action: *writes
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/remediator:keep": "false"}}
  - Sid: DenyGroupsWithoutOptIn
    Effect: Deny
    Action: *writes
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/remediator:launch": "true"}}
  # A direct change to the Auto Scaling group of a managed node group can degrade the node group.
  - Sid: DenyManagedNodeGroupAsgs
    Effect: Deny
    Action: "autoscaling:*"
    Resource: *groups
    Condition: {"Null": {"aws:ResourceTag/eks:nodegroup-name": "false"}}
  - When: passable_role_arns
    Sid: PassListedRoles
    Effect: Allow
    Action: iam:PassRole
    Resource: ${passable_role_arns}
    Condition: {StringEquals: {"iam:PassedToService": "ec2.${dns_suffix}"}}
