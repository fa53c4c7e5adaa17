rules:
  instances:
    source: [aws.ec2]
    detail-type: [EC2 Instance State-change Notification]
    detail:
      state: [running, shutting-down, terminated]
  attachments:
    source: [aws.ec2]
    detail-type: [AWS API Call via CloudTrail]
    detail:
      $or:
        # A refused AttachVolume also shows that somebody wants the volume.
        - eventName: [AttachVolume]
        - eventName: [DetachVolume]
          errorCode: [{exists: false}]
  tags:
    source: [aws.tag]
    detail-type: [Tag Change on Resource]
    detail:
      service: [ec2]
      resource-type: [instance, volume]
      changed-tag-keys: [{prefix: {equals-ignore-case: "remediator:"}}]
  snapshots:
    source: [aws.ec2]
    detail-type: [EBS Snapshot Notification]
    detail:
      event: [createSnapshot]
  resizes:
    source: [aws.ec2]
    detail-type: [EBS Volume Notification]
    detail:
      event: [modifyVolume]
  commands:
    source: [aws.ssm]
    detail-type: [EC2 Command Invocation Status-change Notification]
    detail:
      document-name: [{prefix: GrowFilesystem-}]
      status: [{anything-but: [Pending, InProgress, Delayed, Cancelling]}]

# Recycle Bin keeps a deleted volume that has either tag.
recycle_bin_tags:
  - {ResourceTagKey: "remediator:recycle", ResourceTagValue: "true"}
  - {ResourceTagKey: "remediator:cleanup", ResourceTagValue: with-instance}

observe:
  - Sid: Observe
    Effect: Allow
    Action:
      - autoscaling:DescribeAutoScalingGroups
      - cloudtrail:LookupEvents
      - ec2:DescribeImages
      - ec2:DescribeInstances
      - ec2:DescribeSnapshots
      - ec2:DescribeVolumes
      - ec2:DescribeVolumesModifications
      - ec2:ListVolumesInRecycleBin
      - eks:DescribeCluster
      - eks:ListClusters
      - pricing:GetProducts
      - rbin:GetRule
      - rbin:ListRules
    Resource: "*"

enforce:
  - Sid: ChangeVolumes
    Effect: Allow
    Action: &writes ["ec2:CreateSnapshot", "ec2:DeleteVolume", "ec2:ModifyVolume"]
    Resource: &volumes arn:${partition}:ec2:${region}:${account}:volume/*
  - Sid: CreateOwnSnapshots
    Effect: Allow
    Action: ec2:CreateSnapshot
    Resource: &snapshots arn:${partition}:ec2:${region}::snapshot/*
    Condition: {"Null": {"aws:RequestTag/remediator:snapshot": "false"}}
  - Sid: TagAtCreation
    Effect: Allow
    Action: ec2:CreateTags
    Resource: *snapshots
    Condition: {StringEquals: {"ec2:CreateAction": CreateSnapshot}}
  - Sid: DeleteOwnSnapshots
    Effect: Allow
    Action: ec2:DeleteSnapshot
    Resource: *snapshots
    Condition: {"Null": {"aws:ResourceTag/remediator:snapshot": "false"}}
  - Sid: AddRecycleTag
    Effect: Allow
    Action: ec2:CreateTags
    Resource: *volumes
    Condition:
      StringEquals: {"aws:RequestTag/remediator:recycle": "true"}
      ForAllValues:StringEquals: {"aws:TagKeys": ["remediator:recycle"]}
  # No tag denies the next two, because they cancel or reverse a deletion.
  # DeleteTags without keys removes every tag, and ForAllValues alone would allow that.
  - Sid: RemoveRecycleTag
    Effect: Allow
    Action: ec2:DeleteTags
    Resource: *volumes
    Condition:
      "Null": {"aws:TagKeys": "false"}
      ForAllValues:StringEquals: {"aws:TagKeys": ["remediator:recycle"]}
  - Sid: RestoreVolumes
    Effect: Allow
    Action: ec2:RestoreVolumeFromRecycleBin
    Resource: *volumes
  # remediator:keep does not deny this action, because it also unsets DeleteOnTermination.
  - Sid: SetDeleteOnTermination
    Effect: Allow
    Action: ec2:ModifyInstanceAttribute
    Resource:
      - arn:${partition}:ec2:${region}:${account}:instance/*
      - *volumes
  - When: filesystem_growth
    Sid: RunOwnDocument
    Effect: Allow
    Action: ssm:SendCommand
    Resource: arn:${partition}:ssm:${region}:${account}:document/${filesystem_document}
  - When: filesystem_growth
    Sid: RunOnTaggedInstances
    Effect: Allow
    Action: ssm:SendCommand
    Resource: arn:${partition}:ec2:${region}:${account}:instance/*
    Condition:
      StringEqualsIgnoreCase: {"ssm:resourceTag/remediator:filesystem": grow}
      "Null": {"ssm:resourceTag/remediator:keep": "true"}
  # It takes no resource, so it reads the output of every command. That is why observe mode lacks it.
  - When: filesystem_growth
    Sid: ReadCommandResults
    Effect: Allow
    Action: ssm:GetCommandInvocation
    Resource: "*"
  - Sid: DenyOtherInstanceAttributes
    Effect: Deny
    Action: ec2:ModifyInstanceAttribute
    Resource: "*"
    Condition:
      StringEqualsIgnoreCase:
        ec2:Attribute:
          [disableApiStop, disableApiTermination, instanceInitiatedShutdownBehavior,
           instanceType, kernel, ramdisk, sourceDestCheck, userData]
  - Sid: DenyKeptResources
    Effect: Deny
    Action: ["ec2:CreateSnapshot", "ec2:DeleteVolume", "ec2:ModifyVolume", "ec2:DeleteSnapshot"]
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/remediator:keep": "false"}}
  - Sid: DenyDeletingRefusedVolumes
    Effect: Deny
    Action: ec2:DeleteVolume
    Resource: "*"
    Condition: {StringEqualsIgnoreCase: {"aws:ResourceTag/remediator:cleanup": ["false", "no", "off", "0", with-instance]}}

  # A condition has no wildcard in a tag key and no "or" between keys, so each key has a statement.
  - Sid: DenyEtcdMainVolumes
    Effect: Deny
    Action: *writes
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/k8s.io/etcd/main": "false"}}
  - Sid: DenyEtcdEventsVolumes
    Effect: Deny
    Action: *writes
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/k8s.io/etcd/events": "false"}}
  - Sid: DenyEtcdCiliumVolumes
    Effect: Deny
    Action: *writes
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/k8s.io/etcd/cilium": "false"}}
  - Sid: DenyResizingCsiVolumes
    Effect: Deny
    Action: ec2:ModifyVolume
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/ebs.csi.aws.com/cluster": "false"}}
  - Sid: DenyDeletingCsiVolumes
    Effect: Deny
    Action: &deletion ["ec2:CreateSnapshot", "ec2:DeleteVolume"]
    Resource: "*"
    Condition:
      "Null": {"aws:ResourceTag/ebs.csi.aws.com/cluster": "false"}
      StringNotEqualsIgnoreCase: &kubernetes_opt_in {"aws:ResourceTag/remediator:cleanup": [cluster-gone, unreferenced]}
  - Sid: DenyResizingCsiNamedVolumes
    Effect: Deny
    Action: ec2:ModifyVolume
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/CSIVolumeName": "false"}}
  - Sid: DenyDeletingCsiNamedVolumes
    Effect: Deny
    Action: *deletion
    Resource: "*"
    Condition:
      "Null": {"aws:ResourceTag/CSIVolumeName": "false"}
      StringNotEqualsIgnoreCase: *kubernetes_opt_in
  - Sid: DenyResizingKubernetesVolumes
    Effect: Deny
    Action: ec2:ModifyVolume
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/kubernetes.io/created-for/pv/name": "false"}}
  - Sid: DenyDeletingKubernetesVolumes
    Effect: Deny
    Action: *deletion
    Resource: "*"
    Condition:
      "Null": {"aws:ResourceTag/kubernetes.io/created-for/pv/name": "false"}
      StringNotEqualsIgnoreCase: *kubernetes_opt_in
  - Sid: DenyResizingKopsVolumes
    Effect: Deny
    Action: ec2:ModifyVolume
    Resource: "*"
    Condition: {"Null": {"aws:ResourceTag/KubernetesCluster": "false"}}
  - Sid: DenyDeletingKopsVolumes
    Effect: Deny
    Action: *deletion
    Resource: "*"
    Condition:
      "Null": {"aws:ResourceTag/KubernetesCluster": "false"}
      StringNotEqualsIgnoreCase: *kubernetes_opt_in
