//! Reads from DynamoDB.

use std::collections::BTreeSet;

use aws_sdk_dynamodb::types::AttributeValue::S;
use aws_sdk_dynamodb::types::KeysAndAttributes;
use remediator_core::scope::Scope;
use remediator_engine::{AwsError, ErrorKind, Item, Key, Page};

use crate::Aws;
use crate::batch::replies_by_key;
use crate::convert::required;
use crate::table_item::{key_of, read};

/// Concurrent reads share a call.
pub(crate) async fn get(aws: &Aws, table: &str, key: &Key) -> Result<Option<Item>, AwsError> {
    let get_all = async |keys: Vec<Key>| {
        // DynamoDB refuses a list that has a key twice.
        let found = match &Vec::from_iter(BTreeSet::from_iter(keys.clone()))[..] {
            [only] => get_one(aws, table, only).await.map(Vec::from_iter),
            several => get_several(aws, table, several).await,
        };
        replies_by_key(&keys, &found, |item| &item.key)
    };
    let batcher = aws.batchers.items.borrow_mut().entry(table.to_owned()).or_default().clone();
    batcher.submit(key.clone(), get_all).await
}

async fn get_one(aws: &Aws, table: &str, key: &Key) -> Result<Option<Item>, AwsError> {
    let request = aws.dynamodb_for(table).get_item().table_name(table).set_key(Some(key_of(key))).consistent_read(true);
    Ok(aws
        .call("dynamodb:GetItem", &subject(table), || request.clone().send())
        .await
        .map_err(|error| add_table_hint(aws, table, error))?
        .item
        .map(read))
}

pub(crate) async fn get_several(aws: &Aws, table: &str, keys: &[Key]) -> Result<Vec<Item>, AwsError> {
    const OPERATION: &str = "dynamodb:BatchGetItem";
    let wanted = KeysAndAttributes::builder().set_keys(Some(keys.iter().map(key_of).collect())).consistent_read(true);
    let wanted = required(wanted.build().ok(), OPERATION, "keys")?;
    let request = aws.dynamodb_for(table).batch_get_item().request_items(table, wanted);
    let reply = aws
        .call(OPERATION, &subject(table), || request.clone().send())
        .await
        .map_err(|error| add_table_hint(aws, table, error))?;
    let mut items: Vec<_> = reply.responses.into_iter().flatten().flat_map(|(_, items)| items).map(read).collect();
    // A key that DynamoDB left unread must not pass for an absent record.
    for key in reply.unprocessed_keys.into_iter().flatten().flat_map(|(_, unread)| unread.keys) {
        items.extend(get_one(aws, table, &read(key).key).await?);
    }
    Ok(items)
}

pub(crate) async fn query(aws: &Aws, table: &str, prefix: &Key, after: Option<String>) -> Result<Page<Item>, AwsError> {
    let mut request = aws
        .dynamodb_for(table)
        .query()
        .table_name(table)
        .consistent_read(true)
        .key_condition_expression("pk = :pk")
        .expression_attribute_values(":pk", S(prefix.pk.clone()))
        .set_exclusive_start_key(after.map(|sk| key_of(&Key { pk: prefix.pk.clone(), sk })));
    // DynamoDB refuses an empty value for a key.
    if !prefix.sk.is_empty() {
        request = request
            .key_condition_expression("pk = :pk AND begins_with(sk, :prefix)")
            .expression_attribute_values(":prefix", S(prefix.sk.clone()));
    }
    let page = aws
        .call("dynamodb:Query", &subject(table), || request.clone().send())
        .await
        .map_err(|error| add_table_hint(aws, table, error))?;
    Ok(Page {
        items: page.items.into_iter().flatten().map(read).collect(),
        next: page.last_evaluated_key.filter(|key| !key.is_empty()).map(|key| read(key).key.sk),
    })
}

pub(crate) fn subject(table: &str) -> String {
    format!("table {table}")
}

/// DynamoDB's own messages name neither of the usual causes: the wrong region, and a table of another account.
pub(crate) fn add_table_hint(aws: &Aws, table: &str, error: AwsError) -> AwsError {
    match (error.kind, Scope::from_arn(table)) {
        (ErrorKind::NotFound, arn) => {
            let region = arn.as_ref().map_or(aws.region(), |arn| &arn.region);
            let hint = "check the table's name and the region. In a hub's member account, give the table's ARN";
            let message = format!("there is no table {table} in {region}; {hint}");
            AwsError { code: AwsError::NO_TABLE.to_owned(), message, ..error }
        }
        (ErrorKind::AccessDenied, Some(_)) if error.code != AwsError::NO_CREDENTIALS => {
            let hint = "A member account needs the hub's input team_access, and the policy NAME-member-team";
            AwsError { message: format!("{}. {hint}", error.message.trim_end_matches('.')), ..error }
        }
        _ => error,
    }
}
