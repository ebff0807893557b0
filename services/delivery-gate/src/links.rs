//! Signed links and buttons.
//!
//! A token is a letter for what it does, the id that it acts on, and a signature. It is the same at
//! every attempt, and short enough for Telegram's 64 bytes. Its delivery says when it expires and
//! whether it has been spent.

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use data_encoding::BASE32_DNSSEC;
use daybeat_anchor::Language;
use daybeat_proto::{
    records::v1::{LinkKey, StoredDelivery, StoredMessage},
    v1::{self, Link, Press, State},
};
use daybeat_runtime::{Records, Result, Runtime, Table};
use tokio::sync::OnceCell;
use tonic::Status;

use crate::{
    channels::{MAX_LISTED, MAX_LISTED_BYTES},
    gate::Gate,
    ledger::{Clerk, MESSAGES},
    lists::text_of,
    policy::{
        buttons, digest, release,
        story::{Found, as_submitted},
        time::{DAY, Micros},
    },
};

const KEYS: Table = Table::new("gate_link_key");
/// From when the delivery arrived.
const LIFETIME: Micros = 7 * DAY;
const SIGNATURE_BYTES: usize = 15;
const BUTTONS_ON_PAGE: usize = 50;
const LETTERS: [(&str, Press); 6] = [
    ("s", Press::Seen),
    ("z", Press::Snooze),
    ("t", Press::StopTopic),
    ("a", Press::Approve),
    ("r", Press::Reject),
    ("w", Press::Read),
];

/// The key is made at its first use and kept in the store, so all replicas share it for good.
pub struct Keeper {
    stored: Records<LinkKey>,
    signer: OnceCell<Signer>,
}

impl Keeper {
    pub fn new(runtime: &Runtime) -> Self {
        Self { stored: Records::new(runtime, KEYS), signer: OnceCell::new() }
    }

    pub async fn signer(&self) -> Result<&Signer> {
        let load = || {
            self.stored.edit("key", |txn| {
                if txn.record.key.is_empty() {
                    txn.record.key = rand::random::<[u8; 32]>().into();
                }
                Signer::new(&txn.record.key)
            })
        };
        self.signer.get_or_try_init(load).await
    }
}

pub struct Signer(hmac::Key);

impl Signer {
    pub fn new(key: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, key))
    }

    pub fn token(&self, press: Press, target: &str) -> String {
        let letter =
            LETTERS.iter().find(|(_, each)| *each == press).map_or("", |(letter, _)| letter);
        let mut token = format!("{letter}{target}");
        let signature = hmac::sign(&self.0, token.as_bytes());
        BASE32_DNSSEC.encode_append(&signature.as_ref()[..SIGNATURE_BYTES], &mut token);
        token
    }

    pub fn verify<'a>(&self, token: &'a str) -> Option<(Press, &'a str)> {
        let signed = token.len().checked_sub(BASE32_DNSSEC.encode_len(SIGNATURE_BYTES))?;
        let (letter, target) = token.get(..signed)?.split_at_checked(1)?;
        let (_, press) = LETTERS.into_iter().find(|(each, _)| *each == letter)?;
        verify_slices_are_equal(self.token(press, target).as_bytes(), token.as_bytes()).ok()?;
        Some((press, target))
    }
}

pub fn url(public_url: &str, token: &str) -> Option<String> {
    (!public_url.is_empty()).then(|| format!("{public_url}/l/{token}"))
}

impl Gate {
    pub async fn follow(&self, token: &str, spend: bool) -> Result<Link> {
        let signer = self.link_key.signer().await?;
        let (press, target) =
            signer.verify(token).ok_or_else(|| Status::not_found("this link is not Daybeat's"))?;
        let message = match press {
            Press::Seen | Press::Snooze | Press::Read => None,
            _ => Some(
                self.runtime.get::<StoredMessage>(MESSAGES, target).await?.ok_or_else(expired)?,
            ),
        };
        let lane = message.as_ref().map_or(target, |message| &message.lane);
        let delivery = if lane.is_empty() { None } else { self.delivery_of(lane).await? };
        let delivery = delivery.ok_or_else(expired)?;
        if delivery.state() != State::Sending && self.now() >= delivery.finished_at + LIFETIME {
            return Err(expired());
        }
        let (id, mark) = (release::id(&delivery), mark(press, target));
        check_unspent(&delivery, &mark)?;
        if spend && press != Press::Read {
            self.at_desk(&delivery.to, |clerk| Box::pin(note_spent(clerk, id, &mark))).await?;
        }

        let desk = self.desks.get(&delivery.to).await?.unwrap_or_default();
        let language = digest::language_of(&desk);
        let mut link = Link {
            press: press.into(),
            label: buttons::label(press, None, language),
            person: delivery.to.clone(),
            delivery: id.to_owned(),
            message: message.map(|message| as_submitted(target, &message)),
            ..Link::default()
        };
        if press == Press::Read {
            let mut members = self.members(&delivery, MAX_LISTED, MAX_LISTED_BYTES).await?;
            members.sort_by_key(|found| found.message.number);
            link.text = text_of(&delivery, &members, &desk);
            link.buttons = unspent_buttons(&delivery, &members, language, signer);
        }
        Ok(link)
    }
}

fn unspent_buttons(
    delivery: &StoredDelivery,
    members: &[Found],
    language: Language,
    signer: &Signer,
) -> Vec<v1::Button> {
    buttons::offers(delivery, &members.iter().collect::<Vec<_>>(), language, BUTTONS_ON_PAGE)
        .into_iter()
        .filter(|offer| offer.press != Press::Read)
        .filter(|offer| !delivery.spent_links.contains(&mark(offer.press, offer.target)))
        .map(|offer| v1::Button {
            token: signer.token(offer.press, offer.target),
            label: offer.label,
        })
        .collect()
}

/// What a delivery remembers of a spent link. Approving and rejecting spend each other.
fn mark(press: Press, target: &str) -> String {
    let press = if press == Press::Reject { Press::Approve } else { press };
    format!("{} {target}", press as i32)
}

fn check_unspent(delivery: &StoredDelivery, mark: &String) -> Result<()> {
    if delivery.spent_links.contains(mark) {
        return Err(Status::already_exists("this link has been used"));
    }
    Ok(())
}

async fn note_spent(clerk: &mut Clerk<'_, '_>, id: &str, mark: &String) -> Result<()> {
    let mut delivery = clerk.delivery(id).await?.ok_or_else(expired)?;
    check_unspent(&delivery, mark)?;
    delivery.spent_links.push(mark.clone());
    clerk.amend(&delivery);
    Ok(())
}

fn expired() -> Status {
    Status::failed_precondition("this link has expired")
}
