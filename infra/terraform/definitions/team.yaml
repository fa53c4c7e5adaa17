# What a member account may do with its hub's table. ${caller_account} is the account of the request's credentials.
#
# A caller can put any data into a record that it may write. So it may write only records that make the hub do no more
# than the caller's own `scale`, `sleep` and `undo` do. Those that lead to the deletion of a volume or a snapshot, count a
# daily limit, or hold the settings or a notice's text are left out. So is every pause but the account's own.

# The table's resource policy. In the hub's own account it would need no other permission, so that account is left out.
table:
  - Sid: ReadOwnRecords
    Effect: Allow
    Principal: "*"
    Action: &reads ["dynamodb:BatchGetItem", "dynamodb:GetItem", "dynamodb:Query"]
    Resource: &table arn:${partition}:dynamodb:${hub_region}:${hub_account_id}:table/${hub_table}
    Condition:
      StringEquals: &organization {"aws:PrincipalOrgID": "${organization_id}"}
      StringNotEquals: &hub_account {"aws:PrincipalAccount": "${hub_account_id}"}
      "Null": &has_keys {"dynamodb:LeadingKeys": "false"}
      ForAllValues:StringLike: &readable
        dynamodb:LeadingKeys:
          - capacity#${caller_account}#*
          - volumes#${caller_account}#*
          - launches#${caller_account}#*
          - capacity#${hub_account_id}#${hub_region}#pause
          - volumes#${hub_account_id}#${hub_region}#pause
          - launches#${hub_account_id}#${hub_region}#pause
  - Sid: WriteOwnRecords
    Effect: Allow
    Principal: "*"
    Action: &writes ["dynamodb:DeleteItem", "dynamodb:PutItem"]
    Resource: *table
    Condition:
      StringEquals: *organization
      StringNotEquals: *hub_account
      "Null": *has_keys
      ForAllValues:StringLike: &writable
        dynamodb:LeadingKeys:
          - capacity#${caller_account}#all#pause*
          - capacity#${caller_account}#*#change*
          - capacity#${caller_account}#*#group
          - capacity#${caller_account}#*#pools
          - volumes#${caller_account}#all#pause*
          - volumes#${caller_account}#*#change*
          - volumes#${caller_account}#*#resize
          - volumes#${caller_account}#*#restored
          - volumes#${caller_account}#*#with-instance
          - launches#${caller_account}#all#pause*
          - launches#${caller_account}#*#change*
          - launches#${caller_account}#*#repair

# The caller's side. It repeats the limits, because the hub's own account can be a member.
caller:
  - Sid: ReadOwnRecords
    Effect: Allow
    Action: *reads
    Resource: *table
    Condition: {"Null": *has_keys, "ForAllValues:StringLike": *readable}
  - Sid: WriteOwnRecords
    Effect: Allow
    Action: *writes
    Resource: *table
    Condition: {"Null": *has_keys, "ForAllValues:StringLike": *writable}
