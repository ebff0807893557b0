//! Which of the gate's rows have aged out. Nothing that is held or still being tried ever has, unless its
//! person was removed that long ago.

use std::sync::Arc;

use daybeat_proto::{
    records::v1::{
        Collapse, Desk, Docket, ShadowEntry, StoredAction, StoredDelivery, StoredEscalation,
        StoredMessage,
    },
    v1::{AuditEntry, Nothing, State},
};
use daybeat_runtime::{
    Caller, Result, Table,
    history::{Fate, Sweeper},
    store::{MAX_WRITES, Write, decode},
};
use jiff::{SignedDuration, Timestamp};

use crate::{
    actions::docket,
    gate::Gate,
    ledger::{
        ACTIONS, AUDIT, COLLAPSE_KEYS, DELIVERIES, DESKS, DOCKETS, ESCALATIONS, LANE_PAGES,
        MESSAGES, SHADOWS, alarms, collapse_key, lanes,
    },
    policy::{
        actions,
        admit::{self, submission},
        guests, observe, oncall,
        time::{Micros, micros},
        view::View,
    },
};

#[derive(Clone, Copy)]
enum Rows {
    Messages,
    Deliveries,
    Actions,
    Audit,
    Shadows,
    Desks,
    Dockets,
}

struct History(Arc<Gate>, Rows);

pub fn register(gate: &Arc<Gate>) {
    // Each comes before those that are kept for its sake.
    let duties = [
        (MESSAGES, Rows::Messages),
        (DELIVERIES, Rows::Deliveries),
        (ACTIONS, Rows::Actions),
        (AUDIT, Rows::Audit),
        (SHADOWS, Rows::Shadows),
        (DOCKETS, Rows::Dockets),
        (DESKS, Rows::Desks),
    ];
    gate.runtime.keep_histories(duties.map(|(table, rows)| (table, History(gate.clone(), rows))));
}

#[tonic::async_trait]
impl Sweeper for History {
    async fn keep_for(&self) -> Result<SignedDuration> {
        let team =
            self.0.presence.get_team(Caller::Service.request(Nothing {})).await?.into_inner();
        team.history
            .map(|history| history.get())
            .ok_or_else(|| tonic::Status::internal("the team has no history setting"))
    }

    async fn fate(&self, key: &str, value: &[u8], horizon: Timestamp) -> Result<Fate> {
        let (gate, horizon) = (&self.0, horizon.as_microsecond());
        let by_age = |at, is_needed| match (at >= horizon, is_needed) {
            (true, _) => Fate::Young,
            (false, true) => Fate::Keep,
            (false, false) => Fate::Remove(Vec::new()),
        };
        Ok(match self.1 {
            Rows::Messages => gate.message_fate(key, &decode(MESSAGES, value)?, horizon).await?,
            Rows::Deliveries => {
                gate.delivery_fate(key, &decode(DELIVERIES, value)?, horizon).await?
            }
            Rows::Actions => {
                let action: StoredAction = decode(ACTIONS, value)?;
                if action.created_at < horizon && action.state() == State::Held {
                    gate.drop_if_abandoned(key, &actions::call(&action).to, horizon).await?;
                }
                by_age(
                    action.created_at,
                    actions::is_open(&action) || action.finished_at >= horizon,
                )
            }
            Rows::Audit => by_age(micros(decode::<AuditEntry>(AUDIT, value)?.at), false),
            Rows::Shadows => by_age(decode::<ShadowEntry>(SHADOWS, value)?.at, false),
            Rows::Dockets => {
                let docket: Docket = decode(DOCKETS, value)?;
                by_age(0, docket.waiting > 0 || docket.changed_at >= horizon)
            }
            Rows::Desks => gate.desk_fate(key, &decode(DESKS, value)?, horizon).await?,
        })
    }
}

fn is_needed(delivery: &StoredDelivery, horizon: Micros) -> bool {
    delivery.state() == State::Sending || delivery.finished_at >= horizon
}

fn remove_with(rows: impl Iterator<Item = (Table, String)>) -> Fate {
    Fate::Remove(rows.map(|(table, key)| Write::delete(table, key)).collect())
}

impl Gate {
    async fn message_fate(
        &self,
        id: &str,
        message: &StoredMessage,
        horizon: Micros,
    ) -> Result<Fate> {
        if message.created_at >= horizon {
            return Ok(Fate::Young);
        }
        let (asked, mut belongings) = (submission(message), Vec::new());
        // The desk is read before the delivery, since a lane only ever moves that way. If the message
        // itself has moved, its revision has too, and the removal fails.
        let needed = match message.lane.as_str() {
            "" if oncall::rotation(&asked.to).is_some() => {
                let Some(row) = self.runtime.store().get(ESCALATIONS, id).await? else {
                    return Ok(Fate::Remove(Vec::new()));
                };
                let is_old = (1..horizon)
                    .contains(&decode::<StoredEscalation>(ESCALATIONS, &row.value)?.closed_at);
                return Ok(if is_old {
                    Fate::Remove(vec![Write::delete(ESCALATIONS, id)])
                } else {
                    Fate::Keep
                });
            }
            "" => message.ended_at >= horizon,
            lane => {
                let desk = self.desks.get(&asked.to).await?.unwrap_or_default();
                if desk.lanes.iter().any(|held| held.id == lane) {
                    return Ok(Fate::Keep);
                }
                let delivery = self.delivery_of(lane).await?;
                if delivery.is_none() {
                    // Its desk was emptied, and nothing else leads to the page.
                    belongings.push(Write::delete(LANE_PAGES, lanes::page_key(lane, message.page)));
                }
                delivery.is_some_and(|delivery| is_needed(&delivery, horizon))
            }
        };
        if needed {
            return Ok(Fate::Keep);
        }
        for at in admit::alarms_ahead(asked, self.now()) {
            self.desks
                .update(&asked.to, |txn| Box::pin(alarms::unset(txn, &asked.to, at, id)))
                .await?;
        }
        let key = collapse_key(asked);
        if !asked.collapse_key.is_empty()
            && let Some(row) = self.runtime.store().get(COLLAPSE_KEYS, &key).await?
            && decode::<Collapse>(COLLAPSE_KEYS, &row.value)?.message == id
        {
            belongings
                .push(Write { expect: Some(row.revision), ..Write::delete(COLLAPSE_KEYS, key) });
        }
        Ok(Fate::Remove(belongings))
    }

    /// A guest is forgotten with the last of their history, and a person that long after their removal.
    /// A delivery that waited for them ends when it finds no desk, and their messages go at the next sweep.
    async fn desk_fate(&self, id: &str, desk: &Desk, horizon: Micros) -> Result<Fate> {
        let is_over = if desk.guest.is_some() {
            guests::is_idle(desk, horizon)
                && self.dockets.get(id).await?.is_none()
                && self.delivery_of(&desk.last_delivery).await?.is_none()
                && self.delivery_of(&desk.outstanding).await?.is_none()
        } else if desk.recipient.is_none() && desk.missing_since == 0 && !desk.erasing {
            // It may have been left before removals were dated.
            self.review_desk(id).await?;
            false
        } else {
            observe::is_abandoned(desk, horizon)
                && matches!(self.view(id, None, &[]).await, View::Missing)
        };
        if !is_over {
            return Ok(Fate::Keep);
        }
        let alarms = alarms::rows(&self.runtime, id).await?;
        let rows: Vec<_> = desk.lanes.iter().flat_map(lanes::rows).chain(alarms).collect();
        if rows.len() < MAX_WRITES {
            return Ok(remove_with(rows.into_iter()));
        }
        // Too many for one commit. The desk lets go of its messages, which take their pages and alarms
        // with them at the next sweep.
        let emptied = self.desks.edit(id, |txn| {
            if observe::is_abandoned(&txn.record, horizon) {
                let Desk { alarms, missing_since, .. } = std::mem::take(&mut txn.record);
                txn.record = Desk { alarms, missing_since, ..Desk::default() };
            }
        });
        emptied.await.map(|()| Fate::Keep)
    }

    /// Deletes a held action if its person was removed before `horizon`. Only its docket can do that.
    async fn drop_if_abandoned(&self, id: &str, person: &str, horizon: Micros) -> Result<()> {
        let desk = self.desks.get(person).await?;
        if !(desk.is_none_or(|desk| observe::is_abandoned(&desk, horizon))
            && matches!(self.view(person, None, &[]).await, View::Missing))
        {
            return Ok(());
        }
        let dropped = self.dockets.update(person, |txn| {
            Box::pin(async move {
                let action = txn.get::<StoredAction>(ACTIONS, id).await?;
                if let Some(action) = action.filter(|action| action.state() == State::Held) {
                    docket::dequeue(txn, &action);
                    txn.delete(ACTIONS, id);
                }
                Ok(())
            })
        });
        dropped.await
    }

    async fn delivery_fate(&self, id: &str, row: &StoredDelivery, horizon: Micros) -> Result<Fate> {
        if row.created_at >= horizon {
            return Ok(Fate::Young);
        }
        if self.delivery_of(id).await?.is_some_and(|delivery| is_needed(&delivery, horizon)) {
            return Ok(Fate::Keep);
        }
        Ok(remove_with(row.lanes.iter().flat_map(lanes::rows)))
    }
}
