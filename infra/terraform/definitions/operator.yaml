# What `undo`, `wake`, `sleep`, `scale`, `keep`, `pause` and `resume` change. Their reads are in cli.yaml.
# People have other policies too, so nothing here is a Deny. A managed policy holds 6,144 characters.

# In the account that is changed.
account:
  - Sid: ResizeGroups
    Effect: Allow
    Action: ["autoscaling:UpdateAutoScalingGroup", "eks:UpdateNodegroupConfig"]
    Resource:
      - arn:${partition}:autoscaling:${region}:${account}:autoScalingGroup:*:autoScalingGroupName/*
      - arn:${partition}:eks:${region}:${account}:nodegroup/*
  - Sid: RestoreVolumes
    Effect: Allow
    Action: ["ec2:CreateVolume", "ec2:ModifyVolume", "ec2:RestoreVolumeFromRecycleBin"]
    Resource: &volumes arn:${partition}:ec2:${region}:${account}:volume/*
  - Sid: UseOwnSnapshots
    Effect: Allow
    Action: ec2:CreateVolume
    Resource: &snapshots arn:${partition}:ec2:${region}::snapshot/*
    Condition: {"Null": {"aws:ResourceTag/remediator:snapshot": "false"}}
  - Sid: TagRestoredVolumes
    Effect: Allow
    Action: ec2:CreateTags
    Resource: *volumes
    Condition: {StringEquals: {"ec2:CreateAction": CreateVolume}}
  - Sid: EncryptVolumes
    Effect: Allow
    Action: ["kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncrypt*"]
    Resource: "*"
    Condition: {StringLike: {"kms:ViaService": "ec2.*"}}
  # Without its refusal, a volume would inherit its instance's opt-in. A key may have capitals and spaces.
  - Sid: RemoveOptIn
    Effect: Allow
    Action: ec2:DeleteTags
    Resource: *volumes
    Condition:
      "Null": {"aws:TagKeys": "false"}
      ForAllValues:StringLike: {"aws:TagKeys": ["*?emediator:?leanup*", "*REMEDIATOR:CLEANUP*", "remediator:recycle"]}
      StringNotEqualsIgnoreCase: {"aws:ResourceTag/remediator:cleanup": ["false", "no", "off", "0", with-instance]}
  - Sid: AddKeepTag
    Effect: Allow
    Action: ec2:CreateTags
    Resource: [*volumes, *snapshots]
    Condition:
      "Null": {"aws:TagKeys": "false"}
      ForAllValues:StringEquals: {"aws:TagKeys": ["remediator:keep"]}
  - Sid: UnsetDeleteOnTermination
    Effect: Allow
    Action: ec2:ModifyInstanceAttribute
    Resource: ["arn:${partition}:ec2:${region}:${account}:instance/*", *volumes]
    Condition:
      StringNotEqualsIgnoreCase:
        ec2:Attribute:
          [disableApiStop, disableApiTermination, instanceInitiatedShutdownBehavior,
           instanceType, kernel, ramdisk, sourceDestCheck, userData]
  # Auto Scaling requires the next three of a caller that names a template, as the undo of a launch repair does.
  # They also allow launching an instance, so they exist only where launch repairs are set up.
  - When: passable_role_arns
    Sid: UseTemplates
    Effect: Allow
    Action: ec2:RunInstances
    Resource:
      - arn:${partition}:ec2:${region}:*:*
      - arn:${partition}:license-manager:${region}:*:license-configuration:*
      - arn:${partition}:resource-groups:${region}:*:group/*
  - When: passable_role_arns
    Sid: TagAtLaunch
    Effect: Allow
    Action: ec2:CreateTags
    Resource: arn:${partition}:ec2:${region}:${account}:*
    Condition: {StringEquals: {"ec2:CreateAction": RunInstances}}
  - When: passable_role_arns
    Sid: PassListedRoles
    Effect: Allow
    Action: iam:PassRole
    Resource: ${passable_role_arns}
    Condition: {StringEquals: {"iam:PassedToService": "ec2.${dns_suffix}"}}
