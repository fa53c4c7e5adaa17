# A source of ../member/template.yaml, with member-job.yaml and ../terraform/definitions. After a change,
# run `make templates`. A parameter or condition that is used and not declared here is copied from sam.yaml.
AWSTemplateFormatVersion: "2010-09-09"
Description: Lets a remediator hub serve this account. It has roles, event rules and a Recycle Bin rule, and no function.

Parameters:
  Name:
    Description: The name of the hub's deployment.
    Type: String
    Default: remediator
    AllowedPattern: "^[a-z][a-z0-9-]{2,31}$"
  HubAccountId:
    Description: The hub's account.
    Type: String
    AllowedPattern: "^[0-9]{12}$"
  HubRegion:
    Description: The hub's region. IAM roles are global, so only the stack in this region creates them.
    Type: String
    AllowedPattern: "^[a-z-]+-[0-9]+$"
  # It has no default: with one, an update of an older stack would lock the hub out of regions that it serves.
  Regions:
    Description: The regions that the hub serves. The roles work only in these and in the hub's region.
    Type: CommaDelimitedList
    AllowedPattern: "^[a-z-]+-[0-9]+$"
    ConstraintDescription: must be names such as us-east-1, separated by commas
  CapacityMode:
    Description: Whether the hub's capacity function has no role here (off), only reports (observe) or makes changes (enforce).
    Type: String
    Default: observe
    AllowedValues: ["off", observe, enforce]
  VolumesMode:
    Description: Whether the hub's volumes function has no role here (off), only reports (observe) or makes changes (enforce).
    Type: String
    Default: observe
    AllowedValues: ["off", observe, enforce]
  LaunchesMode:
    Description: Whether the hub's launches function has no role here (off), only reports (observe) or makes changes (enforce).
    Type: String
    Default: observe
    AllowedValues: ["off", observe, enforce]
  Grace:
    Description: The time between the notice about an orphaned volume and its snapshot. By default, the hub's.
    Type: String
    Default: ""
    AllowedPattern: "^([0-9]{1,4}d|[0-9]{1,5}[smh])?$"
    ConstraintDescription: must be a duration such as 90m, 12h or 7d
  SnapshotRetention:
    Description: How long the snapshot is kept after its volume is deleted. By default, the hub's.
    Type: String
    Default: ""
    AllowedPattern: "^([0-9]{1,4}d|[0-9]{1,5}[smh])?$"
    ConstraintDescription: must be a duration such as 90m, 12h or 7d
  MaxDeletesPerDay:
    Description: The maximum number of volumes that are deleted in a UTC day, in each region. By default, the hub's.
    Type: String
    Default: ""
    AllowedPattern: "^([0-9]{1,9})?$"
    ConstraintDescription: must be a whole number, 0 or more
  Email:
    Description: An email address for this account's notices. AWS sends a confirmation link to it.
    Type: String
    Default: ""
    AllowedPattern: "^([^@ ]+@[^@ ]+)?$"
  ExistingTopicArn:
    Description: A standard SNS topic in the hub's region for this account's notices.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]{1,200})?$"
  PassableRoleArns:
    Description: The instance roles of the groups that the launches function may repair. The account may be *.
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "^(arn:[a-z-]+:iam::([0-9]{12}|[*]):role/.+)?$"
  ReaderPrincipalArn:
    Description: The roles in the hub's account that may assume a read-only role, for scan and explain. It may contain *.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:[a-z-]+:iam::[0-9]{12}:role/.+)?$"
  OperatorPrincipalArn:
    Description: The roles in the hub's account that may assume a role for undo, wake and sleep. It may contain *.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:[a-z-]+:iam::[0-9]{12}:role/.+)?$"
  VerifierPrincipalArn:
    Description: The roles in the hub's account that may assume a role for remediator verify. It may contain *.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:[a-z-]+:iam::[0-9]{12}:role/.+)?$"

Rules:
  RegionIsListed:
    Assertions:
      - AssertDescription: Add this stack's region to Regions. Otherwise the roles do not work in it.
        Assert: !Or [!Equals [!Ref AWS::Region, !Ref HubRegion], Fn::Contains: [!Ref Regions, !Ref AWS::Region]]

Conditions:
  CreatesRoles: !Equals [!Ref AWS::Region, !Ref HubRegion]
  Subscribes: !And [!Condition CreatesRoles, !Not [!Equals [!Ref Email, ""]]]
  CreatesTopic: !And [!Condition Subscribes, !Equals [!Ref ExistingTopicArn, ""]]
  HasTopic: !Or [!Condition Subscribes, !And [!Condition CreatesRoles, !Not [!Equals [!Ref ExistingTopicArn, ""]]]]
  CreatesReadOnlyRole: !And [!Condition CreatesRoles, !Not [!Equals [!Ref ReaderPrincipalArn, ""]]]
  CreatesOperatorRole: !And [!Condition CreatesRoles, !Not [!Equals [!Ref OperatorPrincipalArn, ""]]]
  CreatesFilesystemDocument: !And [!Condition GrowsFilesystems, !Condition HasVolumes]
  CreatesVerifyRole: !And [!Condition CreatesRoles, !Not [!Equals [!Ref VerifierPrincipalArn, ""]]]

Resources:
  # Added to the role of member-job.yaml. The hub reads the tags as it reads the mode, and ignores an empty one.
  VolumesRole:
    Properties:
      Tags:
        - {Key: "remediator:grace", Value: !Ref Grace}
        - {Key: "remediator:snapshot-retention", Value: !Ref SnapshotRetention}
        - {Key: "remediator:max-deletes-per-day", Value: !Ref MaxDeletesPerDay}
        - {Key: "remediator:recycle-bin-days", Value: !Ref RecycleBinDays}

  RecycleBinRule:
    Type: AWS::Rbin::Rule
    Condition: CreatesRecycleBinRule
    Properties:
      Description: !Sub Keeps the volumes that ${Name} deletes
      ResourceType: EBS_VOLUME
      RetentionPeriod: {RetentionPeriodValue: !Ref RecycleBinDays, RetentionPeriodUnit: DAYS}
      ResourceTags: !Data volumes.recycle_bin_tags

  FilesystemDocument:
    Type: AWS::SSM::Document
    Condition: CreatesFilesystemDocument
    Properties:
      Name: !Data filesystem.member_name
      DocumentType: Command
      Content: !Data filesystem.document

  Notices:
    Type: AWS::SNS::Topic
    Condition: CreatesTopic
    Properties:
      TopicName: !Sub ${Name}-member-notices
      KmsMasterKeyId: alias/aws/sns

  EmailSubscription:
    Type: AWS::SNS::Subscription
    Condition: Subscribes
    Properties:
      TopicArn: !If [CreatesTopic, !Ref Notices, !Ref ExistingTopicArn]
      Protocol: email
      Endpoint: !Ref Email

  NoticesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasTopic
    Properties:
      ManagedPolicyName: !Sub ${Name}-member-notices
      PolicyDocument:
        Version: "2012-10-17"
        Statement: !Data member-topic.publish

  EventsRole:
    Type: AWS::IAM::Role
    Condition: CreatesRoles
    Properties:
      RoleName: !Sub ${Name}-member-events
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: !Data member.events_trust
      Policies:
        - PolicyName: forward
          PolicyDocument:
            Version: "2012-10-17"
            Statement: !Data member.events

  ReadOnlyRole:
    Type: AWS::IAM::Role
    Condition: CreatesReadOnlyRole
    Properties:
      RoleName: !Sub ${Name}-member-read-only
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: !Data member.reader_trust
      Policies:
        - PolicyName: read-only
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !Data cli.account
              - !Data member.reader

  TeamPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: CreatesRoles
    Properties:
      ManagedPolicyName: !Sub ${Name}-member-team
      Description: For this account's people who run remediator with the hub's table
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !Data cli.account
          - !Data operator.account
          - !Data team.caller

  OperatorRole:
    Type: AWS::IAM::Role
    Condition: CreatesOperatorRole
    Properties:
      RoleName: !Sub ${Name}-member-operator
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: !Data member.operator_trust
      ManagedPolicyArns: [!Ref TeamPolicy]
      Policies:
        - PolicyName: regions
          PolicyDocument:
            Version: "2012-10-17"
            Statement: !Data member.regions

  VerifyRole:
    Type: AWS::IAM::Role
    Condition: CreatesVerifyRole
    Properties:
      RoleName: !Sub ${Name}-member-verify
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: !Data member.verifier_trust
      Policies:
        - PolicyName: verify
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !Data cli.account
              - !Data verify.account
              - !Data member.regions
