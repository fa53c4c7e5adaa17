# What each job adds to member.yaml. scripts/templates.py describes the placeholders.
Conditions:
  Creates__Job__Role: !And [!Condition CreatesRoles, !Condition Has__Job__]
  Enforces__Job__: !Equals [!Ref __Job__Mode, enforce]

Resources:
  __Job__Role:
    Type: AWS::IAM::Role
    Condition: Creates__Job__Role
    Properties:
      RoleName: !Sub ${Name}-member-__job__
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: !Data member.job_trust
      ManagedPolicyArns: [!If [HasTopic, !Ref NoticesPolicy, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: mode
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - !Data member.job
              - !Data member.regions
        - PolicyName: observe
          PolicyDocument:
            Version: "2012-10-17"
            Statement: !Data __job__.observe
        - !If
          - Enforces__Job__
          - PolicyName: enforce
            PolicyDocument:
              Version: "2012-10-17"
              Statement: !Data __job__.enforce
          - !Ref AWS::NoValue
      # The hub reads the account's mode and its topic from these tags.
      Tags:
        - {Key: "remediator:mode", Value: !Ref __Job__Mode}
        - {Key: "remediator:topic", Value: !If [CreatesTopic, !Ref Notices, !Ref ExistingTopicArn]}

  __Job____Rule__Rule:
    Type: AWS::Events::Rule
    Condition: Has__Job__
    Properties:
      Name: !Sub ${Name}-member-__job__-__rule__
      EventPattern: !Data __job__.rules.__rule__
      Targets:
        - Id: hub
          Arn: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Name}-hub
          # In the hub's region, the reference makes CloudFormation create the role before the rule.
          RoleArn: !If
            - CreatesRoles
            - !GetAtt EventsRole.Arn
            - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${Name}-member-events
