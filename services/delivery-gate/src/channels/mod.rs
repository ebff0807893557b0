//! The ways to reach a person. Each is one file: the webhook takes a delivery as data, and the others
//! are a [`Medium`] that is handed one part of a letter at a time.

mod answer;
mod destinations;
mod discord;
mod feishu;
mod letter;
mod ntfy;
mod pace;
mod runtimes;
mod slack;
mod smtp;
mod telegram;
mod trial;
mod webhook;

use std::time::Duration;

use daybeat_proto::{
    records::v1::{Desk, Progress, StoredDelivery},
    v1::{Channel, Press, channel::Kind},
};
use daybeat_runtime::{input::excerpt, outbound::Failure, secret};
pub use destinations::Destinations;
use letter::{Letter, Part};
use pace::Pace;
pub use pace::Pacer;
pub use webhook::Envelope;

use crate::{
    links::{self, Signer},
    policy::{attempt::Setback, buttons, digest, story::Found, time::Micros},
};

/// A digest lists this much at most, and counts the rest.
pub const MAX_LISTED: usize = 1000;
pub const MAX_LISTED_BYTES: usize = 1 << 20;
/// Approvals, and topics, that get buttons of their own in one message.
const MAX_BUTTONS: usize = 3;

/// A service that shows people text.
#[tonic::async_trait]
trait Medium: Sync {
    /// How fast it takes messages for `address`. The first is what its rate-limit answers cover.
    fn paces(&self, address: &str) -> Vec<Pace>;

    fn fits(&self, part: &Part<'_>) -> bool;

    /// `Ok` means that the service confirmed it.
    async fn post(&self, part: &Part<'_>) -> Result<(), Setback>;

    /// It shows a title apart from the text.
    fn has_title(&self) -> bool {
        false
    }

    /// What a post may take beyond the attempt's time-out.
    fn grace(&self) -> Duration {
        Duration::ZERO
    }
}

fn medium(channel: &Channel) -> Option<&dyn Medium> {
    Some(match channel.kind.as_ref()? {
        Kind::Webhook(_) => return None,
        Kind::Slack(slack) => slack,
        Kind::Feishu(feishu) => feishu,
        Kind::Telegram(telegram) => telegram,
        Kind::Discord(discord) => discord,
        Kind::Smtp(smtp) => smtp,
        Kind::Ntfy(ntfy) => ntfy,
        Kind::Openclaw(gateway) => gateway,
        Kind::Hermes(gateway) => gateway,
    })
}

/// A delivery at the moment of an attempt.
pub struct Parcel<'a> {
    pub delivery: &'a StoredDelivery,
    /// Its first messages, in the order of their arrival.
    pub members: &'a [Found],
    /// Only the recipient and the limits.
    pub desk: &'a Desk,
    pub now: Micros,
    /// Without it there are no links or buttons.
    pub signer: Option<&'a Signer>,
}

#[derive(serde::Serialize)]
struct Button {
    #[serde(rename = "action")]
    press: Press,
    label: String,
    #[serde(skip)]
    token: String,
    /// `None` if the press comes back through the service itself.
    url: Option<String>,
}

impl Parcel<'_> {
    /// The person gets the sender's words and nothing of Daybeat's.
    fn is_bare(&self) -> bool {
        digest::is_bare(self.desk)
    }

    /// With `native`, the service reports presses, so the buttons need no address.
    fn buttons(&self, listed: &[&Found], native: bool) -> Vec<Button> {
        let Some(signer) = self.signer else { return Vec::new() };
        let language = digest::language_of(self.desk);
        let offers = buttons::offers(self.delivery, listed, language, MAX_BUTTONS);
        let signed = offers.into_iter().filter_map(|buttons::Offer { press, target, label }| {
            let token = signer.token(press, target);
            let is_link = !native || press == Press::Read;
            let url = if is_link { Some(links::url(public_url(self.desk), &token)?) } else { None };
            Some(Button { press, label, token, url })
        });
        signed.collect()
    }

    fn timeout(&self) -> Duration {
        Duration::from_micros(self.desk.limits.unwrap_or_default().attempt_timeout.unsigned_abs())
    }
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self {
            retry_after: failure.retry_after.map(|wait| wait.as_micros() as Micros),
            ..failure.reason.into()
        }
    }
}

pub fn kind(channel: &Channel) -> &'static str {
    channel.kind.as_ref().map_or("unknown", Kind::name)
}

fn public_url(desk: &Desk) -> &str {
    desk.recipient.as_ref().map_or("", |recipient| &recipient.public_url)
}

fn listens(channel: &Channel) -> bool {
    channel.kind.as_ref().is_some_and(Kind::listens)
}

/// Whether a press could find its way back from there.
pub fn has_buttons(channel: &Channel, desk: &Desk) -> bool {
    !digest::is_bare(desk) && (listens(channel) || !public_url(desk).is_empty())
}

/// How much longer than its time-out an attempt on the channel may last.
pub fn overtime(channel: &Channel) -> Micros {
    medium(channel)
        .map_or(0, |medium| (pace::URGENT_PATIENCE + medium.grace()).as_micros() as Micros)
}

/// What one limit on concurrent attempts covers.
fn destination(channel: &Channel) -> &str {
    host_of(match &channel.kind {
        Some(Kind::Webhook(webhook)) => &webhook.url,
        Some(Kind::Smtp(smtp)) => &smtp.host,
        Some(Kind::Ntfy(ntfy)) => &ntfy.url,
        Some(Kind::Openclaw(gateway)) => &gateway.url,
        Some(Kind::Hermes(gateway)) => &gateway.url,
        _ => kind(channel),
    })
}

/// A secret reference has no host to see, and stands for itself.
fn host_of(url: &str) -> &str {
    url.split_once("://").and_then(|(_, rest)| rest.split(['/', '?']).next()).unwrap_or(url)
}

/// Sends the delivery, or its next part. `Ok` means that the channel confirmed that, and holds how far
/// it has come if more parts are to follow.
pub async fn send(channel: &Channel, parcel: &Parcel<'_>) -> Result<Option<Progress>, Setback> {
    if let Some(Kind::Webhook(webhook)) = &channel.kind {
        return webhook::send(webhook, parcel).await.map(|()| None);
    }
    let medium = medium(channel).ok_or_else(|| {
        Setback::permanent("its connection is gone, or this replica does not know its kind".into())
    })?;
    let letter = Letter::resume(medium, channel, parcel);
    let mut part = letter.next_part();
    let posting = async {
        match medium.post(&part).await {
            // Out of its thread is better than not at all.
            Err(setback) if setback.thread_gone && !part.thread.is_empty() => {
                part.thread = "";
                medium.post(&part).await
            }
            outcome => outcome,
        }
    };
    match tokio::time::timeout(parcel.timeout() + medium.grace(), posting).await {
        Ok(Ok(())) => Ok(letter.progress()),
        Ok(Err(setback)) => Err(Setback { error: discreet(channel, setback.error), ..setback }),
        Err(_) => Err(answer::too_slow()),
    }
}

/// An error may quote the service, and the service may quote the request.
fn discreet(channel: &Channel, mut error: String) -> String {
    for (field, given) in channel.kind.clone().iter_mut().flat_map(Kind::secrets) {
        let value = secret::resolve(given).unwrap_or_default();
        // The end of a webhook's path, or of a Telegram token, is what opens the door.
        let path = value.split('?').next().filter(|_| field == "webhook_url").unwrap_or(&value);
        let end = path.trim_end_matches('/').rsplit(['/', ':']).next().filter(|end| end.len() >= 8);
        for hidden in [&*value].into_iter().chain(end).filter(|hidden| !hidden.is_empty()) {
            error = error.replace(hidden, secret::REDACTED);
        }
    }
    excerpt(&error, 300)
}
