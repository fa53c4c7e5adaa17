# What each job adds to sam.yaml. scripts/templates.py describes the placeholders.
Conditions:
  Has__Job__: !Not [!Equals [!Ref __Job__Mode, "off"]]
  Enforces__Job__: !And [!Equals [!Ref __Job__Mode, enforce], !Not [!Condition IsHub]]
  Has__Job__Alarms: !And [!Condition Has__Job__, !Condition CreatesAlarms]
  Has__Job__Queue: !And [!Condition Has__Job__, !Condition IsHub]
  Has__Job__HubAlarm: !And [!Condition Has__Job__Alarms, !Condition IsHub]

Resources:
  __Job__Function:
    Type: AWS::Serverless::Function
    Condition: Has__Job__
    Properties:
      FunctionName: !Sub ${Name}-__job__
      CodeUri: ../../dist/__job__.zip
      Role: !GetAtt __Job__Role.Arn
      Environment:
        Variables:
          REMEDIATOR_MODE: !Ref __Job__Mode
          REMEDIATOR_MEMBER_ROLE: !If [Has__Job__Queue, !Sub "${Name}-member-__job__", !Ref AWS::NoValue]
          REMEDIATOR_QUEUE_URL: !If [Has__Job__Queue, !Ref __Job__Queue, !Ref AWS::NoValue]
      Events:
        Sweep:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${Name}-__job__-sweep
            Input: '{"action":"sweep"}'
            RoleArn: !GetAtt SchedulerRole.Arn
            RetryPolicy: {MaximumEventAgeInSeconds: __sweep_seconds__, MaximumRetryAttempts: 10}
            DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}
        __Rule__:
          Type: EventBridgeRule
          Properties:
            RuleName: !Sub ${Name}-__job__-__rule__
            State: !If [IsHub, DISABLED, ENABLED]
            DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}
            Pattern: !Data __job__.rules.__rule__

  __Job__Logs:
    Type: AWS::Logs::LogGroup
    Condition: Has__Job__
    Properties:
      LogGroupName: !Sub /aws/lambda/${Name}-__job__
      RetentionInDays: !Ref LogRetentionDays

  __Job__Role:
    Type: AWS::IAM::Role
    Condition: Has__Job__
    Properties:
      Path: !If [IsHub, !Sub "/${Name}/hub/__job__/", !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: !Data function.trust
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref SharedPolicy]
      Policies:
        - PolicyName: function
          PolicyDocument:
            Version: "2012-10-17"
            Statement: !Data function.own
        - !If
          - IsHub
          - PolicyName: hub
            PolicyDocument:
              Version: "2012-10-17"
              Statement: !Data function.hub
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

  # The functions send no zeros. Without FILL, an alarm would use an older value in place of a missing one.
  __Job__FailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Has__Job__Alarms
    Properties:
      AlarmName: !Sub ${Name}-__job__-failed
      AlarmDescription: A call to AWS failed. The function's log names the call and the resource.
      Metrics:
        - {Id: filled, Expression: "FILL(sent, 0)", Label: Failed, ReturnData: true}
        - Id: sent
          ReturnData: false
          MetricStat:
            Metric: {Namespace: Remediator, MetricName: Failed, Dimensions: [{Name: Function, Value: !Ref __Job__Function}]}
            Stat: Sum
            Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!If [CreatesTopic, !Ref Notices, !Ref ExistingTopicArn]]

  __Job__SweepAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Has__Job__Alarms
    Properties:
      AlarmName: !Sub ${Name}-__job__-sweep-stopped
      AlarmDescription: "Three sweeps in a row did not run. Run: remediator doctor"
      Metrics:
        - {Id: filled, Expression: "FILL(sent, 0)", Label: Sweeps, ReturnData: true}
        - Id: sent
          ReturnData: false
          MetricStat:
            Metric: {Namespace: Remediator, MetricName: Sweeps, Dimensions: [{Name: Function, Value: !Ref __Job__Function}]}
            Stat: Sum
            Period: __sweep_seconds__
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!If [CreatesTopic, !Ref Notices, !Ref ExistingTopicArn]]

  # The visibility timeout is just over the function's timeout, so that a failed event is retried soon.
  __Job__Queue:
    Type: AWS::SQS::Queue
    Condition: Has__Job__Queue
    Properties:
      QueueName: !Sub ${Name}-__job__
      MessageRetentionPeriod: 86400
      VisibilityTimeout: 360
      SqsManagedSseEnabled: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 5}

  __Job__QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: Has__Job__Queue
    Properties:
      Queues: [!Ref __Job__Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: !Data function.hub_queue

  # Members forward only the events that the job takes, so the source is enough here.
  __Job__HubRule:
    Type: AWS::Events::Rule
    Condition: Has__Job__Queue
    Properties:
      Name: !Sub ${Name}-__job__-events
      EventBusName: !Ref HubBus
      EventPattern: {source: __sources__}
      Targets: [{Id: queue, Arn: !GetAtt __Job__Queue.Arn, DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}}]

  __Job__QueueMapping:
    Type: AWS::Lambda::EventSourceMapping
    Condition: Has__Job__Queue
    Properties:
      FunctionName: !Ref __Job__Function
      EventSourceArn: !GetAtt __Job__Queue.Arn
      # A team can write a record that crashes or stalls an invocation, so no other account may share that invocation.
      BatchSize: !If [HasTeamAccess, 1, 10]
      MaximumBatchingWindowInSeconds: 1
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: !If [LimitsConcurrency, !Ref ReservedConcurrency, 100]}

  # The function publishes no value if it cannot list the accounts, so missing data is a failure too.
  __Job__StaleSweepsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Has__Job__HubAlarm
    Properties:
      AlarmName: !Sub ${Name}-__job__-stale-sweeps
      AlarmDescription: "The sweeps of an account or region have stopped. Run: remediator doctor"
      Namespace: Remediator
      MetricName: StaleSweeps
      Dimensions: [{Name: Function, Value: !Ref __Job__Function}]
      Statistic: Maximum
      Period: __sweep_seconds__
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: breaching
      AlarmActions: [!If [CreatesTopic, !Ref Notices, !Ref ExistingTopicArn]]
