publish:
  - Sid: SendNotices
    Effect: Allow
    Action: sns:Publish
    Resource: ${topic_arn}
  # The topic's key is unknown, so allow any key, but only for that topic.
  - Sid: EncryptNotices
    Effect: Allow
    Action: ["kms:Decrypt", "kms:GenerateDataKey*"]
    Resource: "*"
    Condition: {StringEquals: {"kms:EncryptionContext:aws:sns:topicArn": "${topic_arn}"}}
