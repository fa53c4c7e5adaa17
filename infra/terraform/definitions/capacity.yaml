rules:
  rejections:
    source: [aws.eks]
    detail-type: [AWS API Call via CloudTrail]
    detail:
      eventName: [UpdateNodegroupConfig]
      errorCode: [InvalidParameterException]

observe:
  - Sid: Observe
    Effect: Allow
    Action:
      - autoscaling:DescribeAutoScalingGroups
      - autoscaling:DescribeScheduledActions
      - cloudtrail:LookupEvents
      - ec2:DescribeInstances
      - ec2:DescribeVolumes
      - eks:DescribeCluster
      - eks:DescribeNodegroup
      - eks:DescribeUpdate
      - eks:ListClusters
      - eks:ListFargateProfiles
      - eks:ListNodegroups
      - eks:ListUpdates
    Resource: "*"

enforce:
  - Sid: Resize
    Effect: Allow
    Action: ["autoscaling:UpdateAutoScalingGroup", "eks:UpdateNodegroupConfig"]
    Resource:
      - &groups arn:${partition}:autoscaling:${region}:${account}:autoScalingGroup:*:autoScalingGroupName/*
      - arn:${partition}:eks:${region}:${account}:nodegroup/*
  - Sid: DenyKeptResources
    Effect: Deny
    Action: ["autoscaling:UpdateAutoScalingGroup", "ec2:TerminateInstances", "eks:UpdateNodegroupConfig"]
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/remediator:keep": "false"}}
  # A direct change to the Auto Scaling group of a managed node group can degrade the node group.
  - Sid: DenyManagedNodeGroupAsgs
    Effect: Deny
    Action: "autoscaling:*"
    Resource: *groups
    Condition: {"Null": {"aws:ResourceTag/eks:nodegroup-name": "false"}}
  # A condition cannot match the cluster's tag, kubernetes.io/cluster/NAME, so the function checks it.
  - When: karpenter_termination
    Sid: TerminateKarpenterNodes
    Effect: Allow
    Action: ec2:TerminateInstances
    Resource: arn:${partition}:ec2:${region}:${account}:instance/*
    Condition: {"Null": {"aws:ResourceTag/karpenter.sh/nodepool": "false"}}
