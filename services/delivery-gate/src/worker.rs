//! Making attempts at deliveries.

use std::{sync::Arc, time::Duration};

use daybeat_proto::{
    records::v1::{Desk, StoredDelivery},
    v1::{Channel, State},
};
use daybeat_runtime::{INBOX, Result, telemetry, topic};
use tracing::Instrument;

use crate::{
    channels::{self, Parcel},
    gate::Gate,
    ledger::{Clerk, DELIVERIES},
    policy::{
        attempt::{self, CLAIM_MARGIN, Outcome, Setback, Step},
        release,
        view::View,
    },
};

/// Many more than one destination may use, so that a few dead ones leave room for the rest.
const DELIVERY_SLOTS: usize = 1024;
/// Tracing back ends keep about this many links on a span.
const MAX_LINKS: usize = 128;

pub fn register(gate: &Arc<Gate>) {
    let this = gate.clone();
    gate.runtime.on_timer(DELIVERIES, DELIVERY_SLOTS, move |id| this.clone().attend(id));
}

/// What it takes to make an attempt.
struct Claimed {
    delivery: StoredDelivery,
    channel: Box<Channel>,
    desk: Desk,
}

impl Gate {
    async fn attend(self: Arc<Self>, id: String) -> Result<()> {
        let stored = self.runtime.get::<StoredDelivery>(DELIVERIES, &id).await?;
        let Some(StoredDelivery { to, .. }) =
            stored.filter(|stored| stored.state() == State::Sending)
        else {
            return Ok(());
        };
        let (id, shared) = (id.as_str(), !self.runtime.claim_span().is_zero());
        let Some(claimed) = self.at_desk(&to, |clerk| Box::pin(claim(clerk, id, shared))).await?
        else {
            return Ok(());
        };

        let outcome = Box::pin(self.attempt(&claimed)).await?;
        // Giving up here would repeat the attempt every second for as long as, say, the disk is full.
        let (claimed, outcome) = (&claimed, &outcome);
        while let Err(error) =
            self.at_desk(&to, |clerk| Box::pin(record(clerk, claimed, outcome))).await
        {
            tracing::warn!(
                delivery = id,
                error = error.message(),
                "cannot store the outcome of an attempt yet"
            );
            tokio::select! {
                () = self.runtime.clock().pause(Duration::from_millis(if self.runtime.clock().is_test() { 1 } else { 1000 })) => {}
                () = self.runtime.stopping() => return Err(error),
            }
        }
        Ok(())
    }

    async fn attempt(&self, Claimed { delivery, channel, desk }: &Claimed) -> Result<Outcome> {
        let urgent = attempt::is_urgent(delivery);
        let respite = self.pacer.respite(channel).await?;
        if let wait @ 1.. = respite - self.now() {
            if !attempt::can_go_round(delivery, desk, wait) {
                return Ok(Outcome::Paused(respite));
            }
            let error = "it has asked Daybeat to wait".to_owned();
            return Ok(Outcome::Failed(Setback { retry_after: Some(wait), ..error.into() }));
        }
        if !self.pacer.take_turn(channel, urgent).await {
            return Ok(Outcome::Deferred);
        }
        let Some(_slot) = self.destinations.enter(channel, urgent).await else {
            return Ok(Outcome::Deferred);
        };
        let mut members =
            self.members(delivery, channels::MAX_LISTED, channels::MAX_LISTED_BYTES).await?;
        members.sort_by_key(|found| found.message.number);
        let (id, kind) = (release::id(delivery), channels::kind(channel));
        let span = tracing::info_span!(
            "deliver",
            delivery = id,
            channel = kind,
            attempt = delivery.failures + 1
        );

        for found in members.iter().take(MAX_LINKS) {
            telemetry::link(&span, &found.message.traceparent);
        }

        let has_buttons = channels::has_buttons(channel, desk);
        let signer = if has_buttons { Some(self.link_key.signer().await?) } else { None };
        let parcel = Parcel { delivery, members: &members, desk, now: self.now(), signer };
        let sent = channels::send(channel, &parcel).instrument(span).await;
        metrics::counter!("daybeat_attempts_total", "channel" => kind, "outcome" => if sent.is_ok() { "confirmed" } else { "failed" }).increment(1);
        Ok(match sent {
            Ok(progress) => progress.map_or(Outcome::Confirmed, Outcome::Advanced),
            Err(setback) => {
                if let Some(wait) = setback.retry_after {
                    // If this is lost, other deliveries are only told the same by the destination.
                    let _ = self.pacer.grant_respite(channel, self.now() + wait).await;
                }
                tracing::warn!(
                    delivery = id,
                    to = delivery.to,
                    channel = channel.name,
                    error = setback.error,
                    "an attempt failed"
                );
                Outcome::Failed(setback)
            }
        })
    }
}

/// Judges the delivery at the moment of sending.
async fn claim(clerk: &mut Clerk<'_, '_>, id: &str, shared: bool) -> Result<Option<Claimed>> {
    let stored = clerk.delivery(id).await?.filter(|stored| stored.state() == State::Sending);
    let Some(mut delivery) = stored else { return Ok(None) };
    if matches!(clerk.view, View::Missing) && !clerk.txn.exists() {
        // Its person was removed so long ago that their desk has aged out, and it is to follow.
        let created_at = delivery.created_at;
        release::finish(&mut Desk::default(), &mut delivery, State::Expired, created_at);
        clerk.amend(&delivery);
        return Ok(None);
    }
    let (now, expires) = (clerk.now, delivery.lanes.iter().any(|lane| lane.expires));
    if shared && now < delivery.claimed_until {
        clerk.store(&delivery, delivery.claimed_until);
        return Ok(None);
    }
    // Alarms take out what has expired, so they must have rung first.
    if expires && (now < delivery.expiring_at || !clerk.caught_up) {
        clerk.store(&delivery, delivery.expiring_at.max(now));
        return Ok(None);
    }

    let timing = |it: &StoredDelivery| (it.created_at, it.waits_for, it.waits_until);
    let unchanged = timing(&delivery);
    let mut look = now;
    delivery.claimed_until = 0;
    match attempt::next_step(&mut delivery, &mut clerk.txn.record, clerk.view, now) {
        Step::Try(channel) => {
            // In one process only alarms need to be told that an attempt is under way.
            if shared || expires {
                delivery.claimed_until = now
                    + clerk.txn.record.limits.unwrap_or_default().attempt_timeout
                    + channels::overtime(&channel)
                    + CLAIM_MARGIN;
            }
            if delivery.claimed_until != 0 || unchanged != timing(&delivery) {
                clerk.store(&delivery, if shared { delivery.claimed_until } else { now });
            }
            let Desk { recipient, limits, .. } = &clerk.txn.record;
            let desk = Desk { recipient: recipient.clone(), limits: *limits, ..Desk::default() };
            return Ok(Some(Claimed { delivery, channel, desk }));
        }
        Step::Inbox => {
            INBOX.clone_into(&mut delivery.channel);
            release::finish(clerk.desk(), &mut delivery, State::Delivered, now);
        }
        Step::Wait(until) => look = until,
        Step::GiveUp => {
            metrics::counter!("daybeat_deliveries_failed_total").increment(1);
            tracing::error!(delivery = id, to = clerk.person, "a delivery was given up");
            Box::pin(clerk.give_up(&mut delivery)).await?;
        }
    }
    clerk.store(&delivery, look);
    Ok(None)
}

async fn record(clerk: &mut Clerk<'_, '_>, claimed: &Claimed, outcome: &Outcome) -> Result<()> {
    let stored = clerk.delivery(release::id(&claimed.delivery)).await?;
    let Some(mut delivery) = stored.filter(|stored| stored.state() == State::Sending) else {
        return Ok(());
    };
    let now = clerk.now;
    let is_ours = (delivery.claimed_until, delivery.failures)
        == (claimed.delivery.claimed_until, claimed.delivery.failures);
    // The claim ran out and another replica has taken over, or this outcome is stored already.
    if !is_ours && !matches!(outcome, Outcome::Confirmed) {
        return Ok(());
    }
    if clerk.txn.record.guest.is_some() && outcome.is_refusal() {
        clerk.txn.publish(topic::DELIVERY_REFUSED, release::id(&delivery));
    }
    attempt::note_outcome(&mut delivery, clerk.desk(), &claimed.channel, outcome, now);
    let look = attempt::next_look(&delivery, &clerk.txn.record, now);
    clerk.store(&delivery, look);
    Ok(())
}
