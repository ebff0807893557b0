//! "Seen, nothing to say".

use daybeat_proto::v1::{Preferences, State};
use daybeat_runtime::{Result, status::no_such, topic};

use crate::{
    ledger::Clerk,
    policy::{observe, release, view::View},
};

/// How many deliveries a "seen" that names none covers.
const LATEST: usize = 20;

pub async fn mark(clerk: &mut Clerk<'_, '_>, named: &str) -> Result<Preferences> {
    let person = clerk.person;
    if matches!(clerk.view, View::Missing) {
        return Err(no_such("person", person));
    }
    let (mut next, count) = match named {
        "" => (clerk.txn.record.last_delivery.clone(), LATEST),
        named => (named.to_owned(), 1),
    };
    for _ in 0..count {
        let found = if next.is_empty() { None } else { clerk.delivery(&next).await? };
        let Some(mut delivery) = found.filter(|delivery| delivery.to == person) else {
            if named.is_empty() {
                break;
            }
            return Err(no_such("delivery", named));
        };
        // What has not arrived yet cannot be meant, unless it is named.
        if delivery.seen_at == 0 && (delivery.state() == State::Delivered || !named.is_empty()) {
            delivery.seen_at = clerk.now;
            clerk.amend(&delivery);
            clerk.txn.publish(topic::DELIVERY_SEEN, release::id(&delivery));
        }
        next = delivery.previous;
    }
    clerk.desk().unanswered.clear();
    clerk.txn.publish(topic::PERSON_ACKNOWLEDGED, person);
    Ok(observe::preferences(&clerk.txn.record, clerk.now))
}
