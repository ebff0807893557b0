//! A signed webhook, as Standard Webhooks describes it.

use daybeat_proto::{
    Timestamp,
    v1::{Rule, Urgency, Webhook},
};
use daybeat_runtime::outbound::{self, Failure};
use serde::Serialize;

use super::{Button, Parcel};
use crate::policy::{
    admit::submission, attempt::Setback, digest, release, story::Found, time::stamp,
};

const MAX_BODY: usize = 1 << 20;

#[derive(Serialize)]
pub struct Envelope<T> {
    pub r#type: &'static str,
    pub timestamp: Option<Timestamp>,
    pub data: T,
}

#[derive(Serialize)]
struct Data<'a> {
    id: &'a str,
    to: &'a str,
    /// A guest's.
    #[serde(skip_serializing_if = "str::is_empty")]
    address: &'a str,
    text: String,
    rule: Rule,
    #[serde(skip_serializing_if = "str::is_empty")]
    thread: &'a str,
    total: u32,
    /// Where the whole list is, if `messages` is only its beginning.
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    buttons: Vec<Button>,
    messages: Vec<Item<'a>>,
}

#[derive(Serialize)]
struct Item<'a> {
    id: &'a str,
    agent: &'a str,
    urgency: Urgency,
    text: &'a str,
    created_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "str::is_empty")]
    reason: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    topic: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    subject: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    attachments: &'a [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    needs_decision: bool,
}

pub async fn send(webhook: &Webhook, parcel: &Parcel<'_>) -> Result<(), Setback> {
    let body = fitting_body(parcel).map_err(|error| Failure::from(error.to_string()))?;
    match outbound::post_webhook(webhook, release::id(parcel.delivery), body, parcel.timeout())
        .await
    {
        Ok(response) => {
            // The status has confirmed it. Reading a short body only lets the connection be used again.
            if response.content_length().is_some_and(|length| length > 0) {
                let _ = outbound::read_body(response, 4096).await;
            }
            Ok(())
        }
        Err(failure) => Err(Setback {
            gone: failure.status.is_some_and(|status| status.as_u16() == 410),
            ..failure.into()
        }),
    }
}

fn fitting_body(parcel: &Parcel<'_>) -> serde_json::Result<Vec<u8>> {
    let mut members: Vec<_> = parcel.members.iter().collect();
    loop {
        let body = serde_json::to_vec(&envelope(parcel, &members))?;
        if body.len() <= MAX_BODY || members.len() <= 1 {
            return Ok(body);
        }
        members.sort_by_key(|found| !submission(&found.message).needs_decision);
        members.truncate((members.len() * MAX_BODY / body.len() * 19 / 20).max(1));
        members.sort_by_key(|found| found.message.number);
    }
}

fn envelope<'a>(parcel: &Parcel<'a>, members: &[&'a Found]) -> Envelope<Data<'a>> {
    let delivery = parcel.delivery;
    let (id, total) = (release::id(delivery), release::total(delivery));
    let item = |found: &&'a Found| {
        let asked = submission(&found.message);
        Item {
            id: &found.id,
            agent: &asked.agent,
            urgency: asked.urgency(),
            text: &asked.text,
            created_at: stamp(found.message.created_at),
            reason: &asked.reason,
            topic: &asked.topic,
            subject: &asked.subject,
            attachments: &asked.attachments,
            needs_decision: asked.needs_decision,
        }
    };
    let guest = members.first().and_then(|found| submission(&found.message).guest.as_ref());
    let listed: Vec<_> = members.iter().map(|found| &found.message).collect();
    let data = Data {
        id,
        to: &delivery.to,
        address: guest.map_or("", |guest| &guest.address),
        text: digest::render(delivery, &listed, parcel.desk, parcel.now),
        rule: delivery.rule(),
        thread: delivery.lanes.first().map_or("", |lane| &lane.thread),
        total,
        link: (members.len() < total as usize).then(|| format!("/v1/deliveries/{id}")),
        buttons: parcel.buttons(members, false),
        messages: members.iter().map(item).collect(),
    };
    Envelope { r#type: "delivery", timestamp: stamp(parcel.now), data }
}
