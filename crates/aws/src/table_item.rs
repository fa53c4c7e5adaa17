//! Items, in DynamoDB's notation.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue::{self, N, S};
use jiff::Timestamp;
use remediator_engine::{Item, Key};

type Attributes = HashMap<String, AttributeValue>;

pub(crate) fn key_of(key: &Key) -> Attributes {
    Attributes::from([("pk".to_owned(), S(key.pk.clone())), ("sk".to_owned(), S(key.sk.clone()))])
}

pub(crate) fn attributes_of(item: &Item) -> Attributes {
    let mut attributes = key_of(&item.key);
    attributes.insert("version".to_owned(), N(item.version.to_string()));
    attributes.insert("revision".to_owned(), S(item.revision.clone()));
    attributes.insert("data".to_owned(), S(item.data.clone()));
    attributes.extend(item.expires_at.map(|time| ("expires_at".to_owned(), N(time.as_second().to_string()))));
    attributes
}

pub(crate) fn read(mut attributes: Attributes) -> Item {
    let mut text = |name| match attributes.remove(name) {
        Some(S(text) | N(text)) => text,
        _ => String::new(),
    };
    Item {
        key: Key { pk: text("pk"), sk: text("sk") },
        version: text("version").parse().unwrap_or(0),
        revision: text("revision"),
        data: text("data"),
        expires_at: text("expires_at").parse().ok().and_then(|second| Timestamp::from_second(second).ok()),
    }
}
