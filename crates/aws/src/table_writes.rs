//! Conditional writes to DynamoDB. Each is safe to repeat, because its condition also holds after it has succeeded.

use aws_sdk_dynamodb::types::AttributeValue::{N, S};
use remediator_engine::{AwsError, Condition, Item, Key};

use crate::Aws;
use crate::classify::CONDITION_FAILED;
use crate::table::{add_table_hint, subject};
use crate::table_item::{attributes_of, key_of};

/// False if the condition did not hold.
pub(crate) async fn put(aws: &Aws, table: &str, item: &Item, expect: Condition<'_>) -> Result<bool, AwsError> {
    let request = aws.dynamodb_for(table).put_item().table_name(table).set_item(Some(attributes_of(item)));
    let request = match expect {
        Condition::NotExists => request
            .condition_expression("attribute_not_exists(pk) OR revision = :ours")
            .expression_attribute_values(":ours", S(item.revision.clone())),
        Condition::RevisionEquals(read) => request
            .condition_expression("revision = :read OR revision = :ours")
            .expression_attribute_values(":read", S(read.to_owned()))
            .expression_attribute_values(":ours", S(item.revision.clone())),
        Condition::VersionAtMost => request
            .condition_expression("attribute_not_exists(pk) OR #version <= :version")
            .expression_attribute_names("#version", "version")
            .expression_attribute_values(":version", N(item.version.to_string())),
    };
    condition_held(aws, table, aws.call("dynamodb:PutItem", &subject(table), || request.clone().send()).await)
}

/// False if the item has another revision.
pub(crate) async fn delete(aws: &Aws, table: &str, key: &Key, revision: &str) -> Result<bool, AwsError> {
    let request = aws
        .dynamodb_for(table)
        .delete_item()
        .table_name(table)
        .set_key(Some(key_of(key)))
        .condition_expression("attribute_not_exists(pk) OR revision = :read")
        .expression_attribute_values(":read", S(revision.to_owned()));
    condition_held(aws, table, aws.call("dynamodb:DeleteItem", &subject(table), || request.clone().send()).await)
}

fn condition_held<T>(aws: &Aws, table: &str, result: Result<T, AwsError>) -> Result<bool, AwsError> {
    match result {
        Ok(_) => Ok(true),
        Err(error) if error.code == CONDITION_FAILED => Ok(false),
        Err(error) => Err(add_table_hint(aws, table, error)),
    }
}
