bucket:
  - Sid: CheckBucket
    Effect: Allow
    Principal: {Service: cloudtrail.amazonaws.com}
    Action: s3:GetBucketAcl
    Resource: arn:${partition}:s3:::${bucket}
    Condition: &our_trail {StringEquals: {"aws:SourceArn": "arn:${partition}:cloudtrail:${region}:${account}:trail/${name}"}}
  - Sid: WriteLogs
    Effect: Allow
    Principal: {Service: cloudtrail.amazonaws.com}
    Action: s3:PutObject
    Resource: arn:${partition}:s3:::${bucket}/AWSLogs/${account}/*
    Condition: *our_trail
