# A source of ../sam/template.yaml, with sam-job.yaml and ../terraform/definitions. After a change, run
# `make templates`. It describes the same system as ../terraform, and tests/infra compares the two.
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: remediator repairs what Terraform and kops leave broken in an AWS account.

Parameters:
  Name:
    Description: The prefix of every resource name, and the name of the table.
    Type: String
    Default: remediator
    AllowedPattern: "^[a-z][a-z0-9-]{2,31}$"
    ConstraintDescription: must be 3 to 32 lower-case letters, digits and hyphens, beginning with a letter
  CapacityMode:
    Description: Whether the capacity function is absent (off), only reports (observe) or makes changes (enforce).
    Type: String
    Default: observe
    AllowedValues: ["off", observe, enforce]
  VolumesMode:
    Description: Whether the volumes function is absent (off), only reports (observe) or makes changes (enforce).
    Type: String
    Default: observe
    AllowedValues: ["off", observe, enforce]
  LaunchesMode:
    Description: Whether the launches function is absent (off), only reports (observe) or makes changes (enforce).
    Type: String
    Default: observe
    AllowedValues: ["off", observe, enforce]
  Grace:
    Description: The time between the notice about an orphaned volume and its snapshot.
    Type: String
    Default: 7d
    AllowedPattern: "^([0-9]{1,4}d|[0-9]{1,5}[smh])$"
    ConstraintDescription: must be a duration such as 90m, 12h or 7d
  SnapshotRetention:
    Description: How long the snapshot is kept after its volume is deleted.
    Type: String
    Default: 30d
    AllowedPattern: "^([0-9]{1,4}d|[0-9]{1,5}[smh])$"
    ConstraintDescription: must be a duration such as 90m, 12h or 7d
  MaxDeletesPerDay:
    Description: The maximum number of volumes that are deleted in a UTC day.
    Type: String
    Default: "100"
    AllowedPattern: "^[0-9]{1,9}$"
    ConstraintDescription: must be a whole number, 0 or more
  MaxPendingSnapshots:
    Description: The maximum number of snapshots by the volumes function that are pending at one time.
    Type: String
    Default: "25"
    AllowedPattern: "^[0-9]{1,9}$"
    ConstraintDescription: must be a whole number, 0 or more
  MaxNodesAdded:
    Description: The maximum number of nodes that one change may add. Restoring a saved size is exempt.
    Type: String
    Default: "20"
    AllowedPattern: "^[0-9]{1,9}$"
    ConstraintDescription: must be a whole number, 0 or more
  MaxGibAddedPerDay:
    Description: The maximum number of GiB that are added to volumes in a UTC day.
    Type: String
    Default: "1024"
    AllowedPattern: "^[0-9]{1,9}$"
    ConstraintDescription: must be a whole number, 0 or more
  MaxMonthlyCostAddedPerDay:
    Description: The maximum number of US dollars a month that changes of volume type, IOPS and throughput add in a UTC day.
    Type: String
    Default: "100"
    AllowedPattern: "^[0-9]{1,9}$"
    ConstraintDescription: must be a whole number, 0 or more
  FilesystemGrowth:
    Description: Whether the volumes function may grow the file systems of instances that opt in, with a Systems Manager document.
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  SkipClusters:
    Description: The names or ARNs of Kubernetes clusters that can never be asked about volumes. A deletion does not wait for them.
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "^((arn:[a-z-]+:eks:[a-z0-9-]+:[0-9]{12}:cluster/)?[A-Za-z0-9][A-Za-z0-9._-]*)?$"
    ConstraintDescription: must be cluster names or EKS cluster ARNs, separated by commas
  KarpenterTermination:
    Description: Whether the capacity function may terminate the Karpenter nodes of a sleeping cluster that opts in.
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  PassableRoleArns:
    Description: The instance roles of the groups that the launches function may repair.
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "^(arn:[a-z-]+:iam::[0-9]{12}:role/.+)?$"
    ConstraintDescription: must be IAM role ARNs, separated by commas
  OrganizationId:
    Description: The id of your AWS Organization. With it, the deployment is a hub that serves member accounts.
    Type: String
    Default: ""
    AllowedPattern: "^(o-[a-z0-9]{10,32})?$"
    ConstraintDescription: must be an id such as o-a1b2c3d4e5
  Regions:
    Description: The regions that a hub serves. By default, only its own.
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "^([a-z-]+-[0-9]+)?$"
    ConstraintDescription: must be names such as us-east-1, separated by commas
  Accounts:
    Description: The ids of the accounts and organizational units that a hub serves. By default, the whole organization.
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "^(([0-9]{12}|ou-[a-z0-9]{4,32}-[a-z0-9]{8,32}|r-[a-z0-9]{4,32}))?$"
    ConstraintDescription: must be account ids and OU ids, separated by commas
  TeamAccess:
    Description: Whether each member account of a hub may use the CLI with its own records in the hub's table.
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  ExcludeAccounts:
    Description: The ids of the accounts and organizational units that a hub never serves.
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "^(([0-9]{12}|ou-[a-z0-9]{4,32}-[a-z0-9]{8,32}))?$"
    ConstraintDescription: must be account ids and OU ids, separated by commas
  MaxOrgDeletesPerDay:
    Description: The maximum number of volumes that a hub deletes in a UTC day, in all accounts together. By default there is no limit.
    Type: String
    Default: ""
    AllowedPattern: "^([0-9]{1,9})?$"
    ConstraintDescription: must be a whole number, 0 or more
  ReservedConcurrency:
    Description: The maximum number of concurrent invocations of each function. By default there is no limit.
    Type: String
    Default: ""
    AllowedPattern: "^([1-9][0-9]{0,3})?$"
    ConstraintDescription: must be a whole number from 1 to 9999
  SubnetIds:
    Description: Subnets for the volumes function, to reach private Kubernetes endpoints. They also need a route to AWS's APIs.
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "^(subnet-[0-9a-f]+)?$"
    ConstraintDescription: must be subnet ids, separated by commas
  SecurityGroupIds:
    Description: Security groups for the volumes function. Required with subnets.
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "^(sg-[0-9a-f]+)?$"
    ConstraintDescription: must be security group ids, separated by commas
  CapacitySubnetIds:
    Description: Subnets for the capacity function, to reach private Kubernetes endpoints. They also need a route to AWS's APIs.
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "^(subnet-[0-9a-f]+)?$"
    ConstraintDescription: must be subnet ids, separated by commas
  CapacitySecurityGroupIds:
    Description: Security groups for the capacity function. Required with subnets.
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "^(sg-[0-9a-f]+)?$"
    ConstraintDescription: must be security group ids, separated by commas
  Architecture:
    Description: The processor architecture of the zips.
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
  Email:
    Description: An email address for notices and alarms. AWS sends a confirmation link to it.
    Type: String
    Default: ""
    AllowedPattern: "^([^@ ]+@[^@ ]+)?$"
    ConstraintDescription: must be an email address
  ExistingTable:
    Description: The name of the table of an earlier deployment, to use instead of a new table.
    Type: String
    Default: ""
    AllowedPattern: "^([A-Za-z0-9_.-]{3,255})?$"
    ConstraintDescription: must be the name of a DynamoDB table
  ExistingTopicArn:
    Description: The ARN of a standard SNS topic in this region, to use instead of a new topic and its KMS key.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]{1,256})?$"
    ConstraintDescription: must be the ARN of a standard SNS topic
  CreateAlarms:
    Description: Whether to create the CloudWatch alarms.
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
  CreateDashboard:
    Description: Whether to create the CloudWatch dashboard.
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
  CreateTrail:
    Description: Whether to create a CloudTrail trail. API calls arrive as events only while a trail is logging.
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  RecycleBinDays:
    Description: How many days Recycle Bin keeps a volume that is deleted in enforce mode. With 0, there is no rule and a deletion relies on its snapshot alone.
    Type: Number
    Default: 7
    AllowedValues: [0, 1, 2, 3, 4, 5, 6, 7]
  LogRetentionDays:
    Description: How many days the logs of the functions, and of the optional trail, are kept.
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
  PermissionsBoundaryArn:
    Description: A permissions boundary for every role.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:[a-z-]+:iam::[a-z0-9]+:policy/.+)?$"
    ConstraintDescription: must be the ARN of an IAM policy

Rules:
  SubnetsAndSecurityGroupsTogether:
    Assertions:
      - AssertDescription: Set both SubnetIds and SecurityGroupIds, or neither.
        Assert: !Or
          - !And [Fn::Contains: [!Ref SubnetIds, ""], Fn::Contains: [!Ref SecurityGroupIds, ""]]
          - !And [!Not [Fn::Contains: [!Ref SubnetIds, ""]], !Not [Fn::Contains: [!Ref SecurityGroupIds, ""]]]
  TeamAccessNeedsOwnTable:
    RuleCondition: !Equals [!Ref TeamAccess, "true"]
    Assertions:
      - AssertDescription: TeamAccess needs OrganizationId and no ExistingTable, because CloudFormation sets a policy only on a table of the stack.
        Assert: !And [!Not [!Equals [!Ref OrganizationId, ""]], !Equals [!Ref ExistingTable, ""]]
  CapacitySubnetsAndSecurityGroupsTogether:
    Assertions:
      - AssertDescription: Set both CapacitySubnetIds and CapacitySecurityGroupIds, or neither.
        Assert: !Or
          - !And [Fn::Contains: [!Ref CapacitySubnetIds, ""], Fn::Contains: [!Ref CapacitySecurityGroupIds, ""]]
          - !And [!Not [Fn::Contains: [!Ref CapacitySubnetIds, ""]], !Not [Fn::Contains: [!Ref CapacitySecurityGroupIds, ""]]]
  HubConcurrency:
    RuleCondition: !And [!Not [!Equals [!Ref OrganizationId, ""]], !Not [!Equals [!Ref ReservedConcurrency, ""]]]
    Assertions:
      - AssertDescription: In a hub, ReservedConcurrency must be from 2 to 1000, because it also limits the mapping of each function's queue.
        Assert: {"Fn::Contains": [!Range [2, 1000], !Ref ReservedConcurrency]}

Conditions:
  IsHub: !Not [!Equals [!Ref OrganizationId, ""]]
  HasTeamAccess: !Equals [!Ref TeamAccess, "true"]
  HasRegions: !Not [!Equals [!Join ["", !Ref Regions], ""]]
  CreatesTable: !Equals [!Ref ExistingTable, ""]
  CreatesTopic: !Equals [!Ref ExistingTopicArn, ""]
  HasExistingTopic: !Not [!Condition CreatesTopic]
  CreatesAlarms: !Equals [!Ref CreateAlarms, "true"]
  CreatesDashboard: !Equals [!Ref CreateDashboard, "true"]
  LimitsConcurrency: !Not [!Equals [!Ref ReservedConcurrency, ""]]
  CreatesTrail: !Equals [!Ref CreateTrail, "true"]
  CreatesRecycleBinRule: !And [!Condition EnforcesVolumes, !Not [!Equals [!Ref RecycleBinDays, 0]]]
  GrowsFilesystems: !Equals [!Ref FilesystemGrowth, "true"]
  CreatesFilesystemDocument: !And [!Condition GrowsFilesystems, !Condition HasVolumes, !Not [!Condition IsHub]]
  HasEmail: !Not [!Equals [!Ref Email, ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]
  TerminatesKarpenterNodes: !Equals [!Ref KarpenterTermination, "true"]
  HasVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  HasCapacityVpc: !Not [!Equals [!Join ["", !Ref CapacitySubnetIds], ""]]
  PassesRoles: !Not [!Equals [!Join ["", !Ref PassableRoleArns], ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    # A hub works on up to ten accounts at once, unless teams have access.
    MemorySize: !If [IsHub, !If [HasTeamAccess, 256, 1024], 256]
    Timeout: 300
    ReservedConcurrentExecutions: !If [LimitsConcurrency, !Ref ReservedConcurrency, !Ref AWS::NoValue]
    DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeadLetters.Arn}
    Environment:
      Variables:
        REMEDIATOR_TABLE: !If [CreatesTable, !Ref Table, !Ref ExistingTable]
        REMEDIATOR_TEAM_ACCESS: !Ref TeamAccess
        REMEDIATOR_TOPIC_ARN: !If [CreatesTopic, !Ref Notices, !Ref ExistingTopicArn]
        REMEDIATOR_REGIONS: !If [IsHub, !If [HasRegions, !Join [",", !Ref Regions], !Ref AWS::Region], !Ref AWS::NoValue]
        REMEDIATOR_ACCOUNTS: !If [IsHub, !Join [",", !Ref Accounts], !Ref AWS::NoValue]
        REMEDIATOR_EXCLUDE_ACCOUNTS: !If [IsHub, !Join [",", !Ref ExcludeAccounts], !Ref AWS::NoValue]
        REMEDIATOR_MAX_ORG_DELETES_PER_DAY: !If [IsHub, !Ref MaxOrgDeletesPerDay, !Ref AWS::NoValue]
        REMEDIATOR_GRACE: !Ref Grace
        REMEDIATOR_SNAPSHOT_RETENTION: !Ref SnapshotRetention
        REMEDIATOR_MAX_DELETES_PER_DAY: !Ref MaxDeletesPerDay
        REMEDIATOR_MAX_PENDING_SNAPSHOTS: !Ref MaxPendingSnapshots
        REMEDIATOR_KARPENTER_TERMINATION: !Ref KarpenterTermination
        REMEDIATOR_MAX_NODES_ADDED: !Ref MaxNodesAdded
        REMEDIATOR_MAX_GIB_ADDED_PER_DAY: !Ref MaxGibAddedPerDay

Resources:
  # ---- The functions, where they differ from sam-job.yaml ----------------------------------------

  CapacityFunction:
    Properties:
      Description: Repairs rejected node group updates, and stops and starts groups on a schedule
      VpcConfig: !If [HasCapacityVpc, {SubnetIds: !Ref CapacitySubnetIds, SecurityGroupIds: !Ref CapacitySecurityGroupIds}, !Ref AWS::NoValue]
      # A cron expression, so that a group that is due at 09:00 wakes at 09:00.
      Events: {Sweep: {Properties: {ScheduleExpression: "cron(0/5 * * * ? *)"}}}

  CapacityRole:
    Properties:
      Policies:
        - !If
          - HasCapacityVpc
          - PolicyName: vpc
            PolicyDocument:
              Version: "2012-10-17"
              Statement: !Data function.vpc
          - !Ref AWS::NoValue

  VolumesFunction:
    Properties:
      Description: Snapshots and deletes orphaned volumes, and finishes resizes
      Environment:
        Variables:
          REMEDIATOR_FILESYSTEM_DOCUMENT:
            !If [GrowsFilesystems, !If [IsHub, !Data filesystem.member_name, !Data filesystem.name], ""]
          REMEDIATOR_MAX_MONTHLY_COST_ADDED_PER_DAY: !Ref MaxMonthlyCostAddedPerDay
          REMEDIATOR_RECYCLE_BIN_DAYS: !Ref RecycleBinDays
          REMEDIATOR_SKIP_CLUSTERS: !Join [",", !Ref SkipClusters]
      VpcConfig: !If [HasVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      Events: {Sweep: {Properties: {ScheduleExpression: rate(60 minutes)}}}

  VolumesRole:
    Properties:
      Policies:
        - !If
          - HasVpc
          - PolicyName: vpc
            PolicyDocument:
              Version: "2012-10-17"
              Statement: !Data function.vpc
          - !Ref AWS::NoValue

  # Makes a deletion reversible, with the same volume id. A hub's rules are in its members.
  RecycleBinRule:
    Type: AWS::Rbin::Rule
    Condition: CreatesRecycleBinRule
    Properties:
      Description: !Sub Keeps the volumes that ${Name} deletes
      ResourceType: EBS_VOLUME
      RetentionPeriod: {RetentionPeriodValue: !Ref RecycleBinDays, RetentionPeriodUnit: DAYS}
      ResourceTags: !Data volumes.recycle_bin_tags

  # A hub's documents are in its members.
  FilesystemDocument:
    Type: AWS::SSM::Document
    Condition: CreatesFilesystemDocument
    Properties:
      Name: !Data filesystem.name
      DocumentType: Command
      Content: !Data filesystem.document

  LaunchesFunction:
    Properties:
      Description: Adds instance types to Auto Scaling groups that cannot launch instances
      Events: {Sweep: {Properties: {ScheduleExpression: rate(60 minutes)}}}

  # ---- State and shared rights -------------------------------------------------------------------

  # The table is retained: it holds the saved sizes of sleeping groups and the data that `undo` needs.
  Table:
    Type: AWS::DynamoDB::Table
    Condition: CreatesTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Ref Name
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      ResourcePolicy: !If
        - HasTeamAccess
        - PolicyDocument:
            Version: "2012-10-17"
            Statement: !Data team.table
        - !Ref AWS::NoValue

  SharedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What every remediator function may do
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !Data shared.always
          - !DataIf [CreatesTopic, shared.own_topic]
          - !DataIf [HasExistingTopic, shared.existing_topic]

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: !Data deployment.scheduler_trust
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      Policies:
        - PolicyName: invoke
          PolicyDocument:
            Version: "2012-10-17"
            Statement: !Data deployment.scheduler

  ReadOnlyPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For the remediator commands that change nothing
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !Data cli.account
          - !Data deployment.read_only
          - !DataIf [HasExistingTopic, deployment.read_only_existing_topic]
          - !DataIf [IsHub, deployment.read_only_hub]

  OperatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For remediator undo, wake, sleep and pause, together with the read-only policy
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !Data operator.account
          - !Data deployment.operator
          - !DataIf [IsHub, deployment.operator_hub]

  VerifyPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For remediator verify, together with the read-only policy
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !Data verify.account
          - !Data verify.deployment
          - !DataIf [IsHub, verify.hub]

  # ---- Notices, dead letters and the dashboard ---------------------------------------------------

  # CloudWatch alarms cannot publish to a topic that is encrypted with the AWS managed key.
  NoticesKey:
    Type: AWS::KMS::Key
    Condition: CreatesTopic
    Properties:
      Description: !Sub Encrypts the notices of ${Name}
      EnableKeyRotation: true
      KeyPolicy:
        Version: "2012-10-17"
        Statement: !Data deployment.key

  Notices:
    Type: AWS::SNS::Topic
    Condition: CreatesTopic
    Properties:
      TopicName: !Sub ${Name}-notices
      KmsMasterKeyId: !GetAtt NoticesKey.Arn

  NoticesPolicy:
    Type: AWS::SNS::TopicPolicy
    Condition: CreatesTopic
    Properties:
      Topics: [!Ref Notices]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: !Data deployment.topic

  EmailSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties:
      TopicArn: !If [CreatesTopic, !Ref Notices, !Ref ExistingTopicArn]
      Protocol: email
      Endpoint: !Ref Email

  # With SQS-managed encryption, EventBridge can send messages without a key policy.
  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${Name}-dead-letters
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  DeadLettersPolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref DeadLetters]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: !Data deployment.dead_letters

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: CreatesAlarms
    Properties:
      AlarmName: !Sub ${Name}-dead-letters
      AlarmDescription: "An event was not delivered, or its function failed three times. Run: remediator doctor"
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!If [CreatesTopic, !Ref Notices, !Ref ExistingTopicArn]]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: CreatesDashboard
    Properties:
      DashboardName: !Sub ${Name}-${AWS::Region}
      DashboardBody: !Sub |
        {"start": "-P7D", "widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "capacity: outcomes and sweeps", "region": "${AWS::Region}", "stat": "Sum", "period": 3600,
            "metrics": [
              [{"id": "all", "expression": "SEARCH('{Remediator,Function} Function=\"${Name}-capacity\"', 'Sum', 3600)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "volumes: outcomes and sweeps", "region": "${AWS::Region}", "stat": "Sum", "period": 3600,
            "metrics": [
              [{"id": "all", "expression": "SEARCH('{Remediator,Function} Function=\"${Name}-volumes\"', 'Sum', 3600)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "launches: outcomes and sweeps", "region": "${AWS::Region}", "stat": "Sum", "period": 3600,
            "metrics": [
              [{"id": "all", "expression": "SEARCH('{Remediator,Function} Function=\"${Name}-launches\"', 'Sum', 3600)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Dead letters", "region": "${AWS::Region}", "stat": "Maximum", "period": 300,
            "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${Name}-dead-letters"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Failed invocations", "region": "${AWS::Region}", "stat": "Sum", "period": 3600,
            "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${Name}-capacity"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Name}-volumes"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Name}-launches"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Longest invocation (the limit is 300,000 ms)", "region": "${AWS::Region}", "stat": "Maximum", "period": 3600,
            "metrics": [
              ["AWS/Lambda", "Duration", "FunctionName", "${Name}-capacity"],
              ["AWS/Lambda", "Duration", "FunctionName", "${Name}-volumes"],
              ["AWS/Lambda", "Duration", "FunctionName", "${Name}-launches"]]}}
        ]}

  # ---- The hub -----------------------------------------------------------------------------------

  HubBus:
    Type: AWS::Events::EventBus
    Condition: IsHub
    Properties:
      Name: !Sub ${Name}-hub

  HubBusPolicy:
    Type: AWS::Events::EventBusPolicy
    Condition: IsHub
    Properties:
      EventBusName: !Ref HubBus
      StatementId: AcceptForwardedEvents
      Statement: !Data deployment.hub_bus

  # ---- The optional trail ------------------------------------------------------------------------

  # For an account with no trail: EventBridge receives API calls only while a trail is logging.
  TrailBucket:
    Type: AWS::S3::Bucket
    Condition: CreatesTrail
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - {Id: expire, Status: Enabled, ExpirationInDays: !Ref LogRetentionDays}

  TrailBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: CreatesTrail
    Properties:
      Bucket: !Ref TrailBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement: !Data trail.bucket

  Trail:
    Type: AWS::CloudTrail::Trail
    Condition: CreatesTrail
    DependsOn: TrailBucketPolicy
    Properties:
      TrailName: !Ref Name
      S3BucketName: !Ref TrailBucket
      IsLogging: true
      IncludeGlobalServiceEvents: false
      EnableLogFileValidation: true
      EventSelectors:
        - {ReadWriteType: WriteOnly, IncludeManagementEvents: true}

Outputs:
  Table:
    Description: The table's name, for the CLI's --table or REMEDIATOR_TABLE.
    Value: !If [CreatesTable, !Ref Table, !Ref ExistingTable]
  TopicArn:
    Description: The SNS topic for notices and alarms.
    Value: !If [CreatesTopic, !Ref Notices, !Ref ExistingTopicArn]
  DeadLetterQueueUrl:
    Description: The queue of events that were not delivered or not handled.
    Value: !Ref DeadLetters
  ReadOnlyPolicyArn:
    Description: A policy for people and pipelines that run the CLI's read-only commands.
    Value: !Ref ReadOnlyPolicy
  OperatorPolicyArn:
    Description: A policy for people who run undo, wake, sleep and pause, together with the read-only policy.
    Value: !Ref OperatorPolicy
  VerifyPolicyArn:
    Description: A policy for whoever runs remediator verify, together with the read-only policy.
    Value: !Ref VerifyPolicy
  SchedulerRoleArn:
    Description: A role with which your own schedules can send the scale action.
    Value: !GetAtt SchedulerRole.Arn
  CapacityFunctionArn:
    Condition: HasCapacity
    Description: The capacity function.
    Value: !GetAtt CapacityFunction.Arn
  VolumesFunctionArn:
    Condition: HasVolumes
    Description: The volumes function.
    Value: !GetAtt VolumesFunction.Arn
  LaunchesFunctionArn:
    Condition: HasLaunches
    Description: The launches function.
    Value: !GetAtt LaunchesFunction.Arn
  CapacityRoleArn:
    Condition: HasCapacity
    Description: The role of the capacity function, for EKS access entries.
    Value: !GetAtt CapacityRole.Arn
  VolumesRoleArn:
    Condition: HasVolumes
    Description: The role of the volumes function, for EKS access entries.
    Value: !GetAtt VolumesRole.Arn
