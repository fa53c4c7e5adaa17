always:
  - Sid: ReadRecords
    Effect: Allow
    Action: ["dynamodb:BatchGetItem", "dynamodb:GetItem", "dynamodb:Query"]
    Resource: &table arn:${partition}:dynamodb:${region}:${account}:table/${table}
  - Sid: SendDeadLetters
    Effect: Allow
    Action: sqs:SendMessage
    Resource: ${dead_letter_queue_arn}
  - Sid: DenyPauseChanges
    Effect: Deny
    Action: ["dynamodb:DeleteItem", "dynamodb:PutItem"]
    Resource: *table
    Condition: {"ForAnyValue:StringLike": {"dynamodb:LeadingKeys": ["*#pause", "*#pause-change"]}}
  - Sid: SendNotices
    Effect: Allow
    Action: sns:Publish
    Resource: ${topic_arn}

own_topic:
  - Sid: EncryptNotices
    Effect: Allow
    Action: &encrypt ["kms:Decrypt", "kms:GenerateDataKey*"]
    Resource: "${key_arn}"

# The key of an existing topic is unknown, so allow any key, but only for that topic.
existing_topic:
  - Sid: EncryptNotices
    Effect: Allow
    Action: *encrypt
    Resource: "*"
    Condition: {StringEquals: {"kms:EncryptionContext:aws:sns:topicArn": "${existing_topic_arn}"}}
