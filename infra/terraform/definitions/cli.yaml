account:
  - Sid: ReadPublicImageParameters
    Effect: Allow
    Action: ssm:GetParameters
    Resource: arn:${partition}:ssm:*::parameter/aws/service/*
  # The actions of the three jobs' Observe statements.
  - Sid: Observe
    Effect: Allow
    Action: ${job_reads}
    Resource: "*"
  - Sid: ReadForCommands
    Effect: Allow
    Action:
      - cloudwatch:GetMetricData
      - ec2:DescribeAvailabilityZones
      - ec2:DescribeNetworkInterfaces
      - ec2:DescribeRegions
      - ec2:DescribeLaunchTemplates
    Resource: "*"
