//! The actions that wait for one person's window.

use std::sync::Arc;

use daybeat_proto::{
    records::v1::{Docket, DocketSlot, StoredAction},
    v1::{Guest, State, ToolCall},
};
use daybeat_runtime::{Result, Timer, topic};
use futures::future::try_join_all;

use crate::{
    gate::Gate,
    ledger::{ACTIONS, DOCKET_SLOTS, DOCKETS, slot_key},
    policy::{
        actions::{self, Window},
        guests, observe,
        time::instant,
        view::View,
    },
};

/// Actions let go in one commit, each of which takes three writes and may be large.
const BATCH: u64 = 48;

pub type Txn<'env> = daybeat_runtime::Txn<'env, Docket>;

pub fn key_of(call: &ToolCall) -> String {
    if call.to.is_empty() { format!("agent:{}", call.agent) } else { call.to.clone() }
}

/// Stores an action, with the timer or the event that its state calls for.
pub fn store(txn: &mut Txn<'_>, id: &str, action: &StoredAction) {
    let now = txn.now.as_microsecond();
    // A docket that exists keeps replicas from changing its actions at the same time.
    txn.record.changed_at = now;
    let due = Timer::at(instant(action.claimed_until.max(action.next_attempt).max(now)));
    txn.put_timed(ACTIONS, id, action, (action.state() == State::Sending).then_some(due));
    if matches!(action.state(), State::Delivered | State::Failed) {
        txn.publish(topic::ACTION_FINISHED, id);
    }
}

/// Makes an action wait. The caller stores it.
pub fn enqueue(txn: &mut Txn<'_>, id: &str, action: &mut StoredAction) {
    action.set_state(State::Held);
    (action.slot, action.claimed_until) = (txn.record.next, 0);
    let slot = DocketSlot { action: id.to_owned() };
    txn.put(DOCKET_SLOTS, &slot_key(&actions::call(action).to, action.slot), &slot);
    txn.record.next += 1;
    txn.record.waiting += 1;
    if txn.timer.is_none() {
        txn.timer = Some(Timer::at(txn.now));
    }
}

pub fn dequeue(txn: &mut Txn<'_>, action: &StoredAction) {
    txn.delete(DOCKET_SLOTS, &slot_key(&actions::call(action).to, action.slot));
    txn.record.waiting = txn.record.waiting.saturating_sub(1);
    if txn.record.waiting == 0 {
        (txn.record.first, txn.timer) = (txn.record.next, None);
    }
}

impl Gate {
    /// Stores nothing. With no `person`, nothing is looked up.
    pub async fn window(&self, person: &str, named: Option<&Guest>) -> Result<Window> {
        let mut window =
            Window { person: person.to_owned(), desk: Default::default(), view: View::Missing };
        if !person.is_empty() {
            window.desk = self.desks.get(person).await?.unwrap_or_default();
            let guest = guests::updated(named, window.desk.guest.as_ref());
            window.view = self.view(person, guest, &[]).await;
            observe::observe(&mut window.desk, &window.view, self.now());
        }
        Ok(window)
    }

    /// Has a person's held actions judged again, since their window may have moved.
    pub async fn nudge_docket(&self, person: &str) -> Result<()> {
        let nudged = self.dockets.edit(person, |txn| {
            if txn.record.waiting > 0 {
                txn.record.nudges += 1;
                txn.timer = Some(Timer::at(txn.now));
            }
        });
        nudged.await
    }

    pub async fn nudge_every_docket(&self) -> Result<()> {
        // All are found first, since on NATS a nudge moves its row to the end of the walk.
        let (mut busy, mut cursor) = (Vec::new(), 0);
        while let Some(dockets) = self.runtime.next_rows::<Docket>(DOCKETS, &mut cursor).await? {
            busy.extend(
                dockets.into_iter().filter(|(_, it)| it.waiting > 0).map(|(person, _)| person),
            );
        }
        for people in busy.chunks(256) {
            try_join_all(people.iter().map(|person| self.nudge_docket(person))).await?;
        }
        Ok(())
    }

    pub(super) async fn review_docket(self: Arc<Self>, person: String) -> Result<()> {
        let nudges = self.dockets.get(&person).await?.unwrap_or_default().nudges;
        let window = &self.window(&person, None).await?;
        let reviewed = self.dockets.update(&person, |txn| {
            Box::pin(async move {
                let now = txn.now.as_microsecond();
                let look = match window.hold(now) {
                    // The window was read before a change that has come since.
                    _ if txn.record.nudges != nudges => now,
                    Some((_, until)) => window.next_look(until, now),
                    None => let_go(txn, &window.person).await.map(|()| now)?,
                };
                txn.timer = (txn.record.waiting > 0).then(|| Timer::at(instant(look)));
                Ok(())
            })
        });
        reviewed.await
    }
}

async fn let_go(txn: &mut Txn<'_>, person: &str) -> Result<()> {
    let numbers = txn.record.first..txn.record.next.min(txn.record.first + BATCH);
    txn.record.first = numbers.end;
    let keys: Vec<_> = numbers.map(|number| slot_key(person, number)).collect();
    for slot in txn.get_many::<DocketSlot>(DOCKET_SLOTS, &keys).await?.into_iter().flatten() {
        if let Some(mut action) = txn.get::<StoredAction>(ACTIONS, &slot.action).await? {
            dequeue(txn, &action);
            action.set_state(State::Sending);
            store(txn, &slot.action, &action);
        }
    }
    if txn.record.first == txn.record.next {
        txn.record.waiting = 0;
    }
    Ok(())
}
