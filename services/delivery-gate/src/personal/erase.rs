//! Deleting all that the gate holds about a person.

use daybeat_proto::{
    records::v1::{
        KnownLine, ShadowEntry, StoredAction, StoredDelivery, StoredEscalation, StoredMessage,
    },
    v1::{AuditEntry, Erasure, PersonalPage, Submission},
};
use daybeat_runtime::{Records, Result, Table, access::DAYBEAT, personal};

use super::PAGE;
use crate::{
    gate::Gate,
    ledger::{
        ACTIONS, AUDIT, COLLAPSE_KEYS, DELIVERIES, DOCKET_SLOTS, ESCALATIONS, LINES, MESSAGES,
        SHADOWS, alarms, collapse_key, lanes, slot_key,
    },
    notices,
    policy::{actions::call, admit::submission},
};

/// Deletions in one commit.
const BATCH: usize = 400;
const ERASED: &str = "[erased]";

type Doomed = Vec<(Table, String)>;

/// In the order of erasure. The desk is emptied first, so that nothing more goes out, and removed last.
#[derive(Clone, Copy)]
enum Erased {
    Desk,
    Lines,
    Escalations,
    Deliveries,
    Messages,
    Actions,
    Audit,
    Shadows,
    Records,
}

impl Gate {
    pub async fn erase(&self, page: &PersonalPage) -> Result<Erasure> {
        use Erased::*;
        let person = &personal::recipient_id("id", &page.id)?;
        let parts =
            [Desk, Lines, Escalations, Deliveries, Messages, Actions, Audit, Shadows, Records];
        let step = personal::Step::among(&parts, &page.page_token)?;
        let (kind, (count, next)) = match step.part {
            Desk => ("preferences", (self.empty_desk(person).await?, String::new())),
            Lines => ("", self.leave_lines(person, step.token).await?),
            Escalations => ("", self.leave_escalations(person, step.token).await?),
            Deliveries => {
                let theirs = |delivery: &StoredDelivery| delivery.to == *person;
                let (rows, next) = self.runtime.scan(DELIVERIES, step.token, PAGE, theirs).await?;
                let mut doomed = Doomed::new();
                // A delivery has the id of its first lane, and goes after all that it leads to.
                for lane in rows.iter().flat_map(|(_, delivery)| delivery.lanes.iter().rev()) {
                    doomed.extend(lanes::rows(lane).chain([(DELIVERIES, lane.id.clone())]));
                }
                delete(&self.desks, person, &doomed).await?;
                ("delivery", (rows.len(), next))
            }
            Messages => ("message", self.erase_messages(person, step.token).await?),
            Actions => {
                let theirs = |action: &StoredAction| call(action).to == *person;
                let (rows, next) = self.runtime.scan(ACTIONS, step.token, PAGE, theirs).await?;
                let rows_of = |(id, action): &(String, StoredAction)| {
                    [(DOCKET_SLOTS, slot_key(person, action.slot)), (ACTIONS, id.clone())]
                };
                let doomed: Doomed = rows.iter().flat_map(rows_of).collect();
                delete(&self.dockets, person, &doomed).await?;
                ("action", (rows.len(), next))
            }
            Audit => {
                let theirs = |entry: &AuditEntry| entry.to == *person;
                ("audit", self.erase_rows(AUDIT, person, step.token, theirs).await?)
            }
            Shadows => {
                let theirs = |entry: &ShadowEntry| entry.to == *person;
                ("", self.erase_rows(SHADOWS, person, step.token, theirs).await?)
            }
            Records => {
                self.dockets.delete(person).await?;
                self.desks.delete(person).await?;
                ("", (0, String::new()))
            }
        };
        Ok(personal::erased(kind, count, step.then(&next)))
    }

    /// Returns 1 if there was a desk.
    async fn empty_desk(&self, person: &str) -> Result<usize> {
        let closed = self.desks.edit(person, |txn| {
            let was_there = txn.exists() && !txn.record.erasing;
            // With no recipient and no guest, nothing can go out.
            (txn.record.erasing, txn.record.recipient, txn.record.guest) = (true, None, None);
            txn.timer = None;
            let doomed: Doomed = txn.record.lanes.iter().flat_map(lanes::rows).collect();
            (was_there, doomed)
        });
        let (was_there, mut doomed) = closed.await?;
        doomed.extend(alarms::rows(&self.runtime, person).await?);
        delete(&self.desks, person, &doomed).await?;
        Ok(usize::from(was_there))
    }

    async fn erase_messages(&self, person: &str, token: &str) -> Result<(usize, String)> {
        let topic = notices::topic_about(person);
        let names_them = |asked: &Submission| {
            asked.agent == DAYBEAT && asked.topic == topic && asked.to != person
        };
        let wanted =
            |row: &StoredMessage| submission(row).to == person || names_them(submission(row));
        let (rows, next) = self.runtime.scan(MESSAGES, token, PAGE, wanted).await?;
        let mut doomed = Doomed::new();
        for (id, message) in &rows {
            let asked = submission(message);
            if names_them(asked) {
                self.blank_notice(&asked.to, id).await?;
                continue;
            }
            if !asked.collapse_key.is_empty() {
                doomed.push((COLLAPSE_KEYS, collapse_key(asked)));
            }
            doomed.push((MESSAGES, id.clone()));
        }
        delete(&self.desks, person, &doomed).await?;
        Ok((rows.len(), next))
    }

    /// A notice about them belongs to the history of whoever got it, so only its words go.
    async fn blank_notice(&self, owner: &str, id: &str) -> Result<()> {
        let blanked = self.desks.update(owner, |txn| {
            Box::pin(async move {
                if let Some(mut notice) = txn.get::<StoredMessage>(MESSAGES, id).await? {
                    let asked = notice.submission.get_or_insert_default();
                    (asked.text, asked.topic) = (ERASED.to_owned(), String::new());
                    txn.put(MESSAGES, id, &notice);
                }
                Ok(())
            })
        });
        blanked.await
    }

    async fn erase_rows<M: prost::Message + Default>(
        &self,
        table: Table,
        person: &str,
        token: &str,
        theirs: impl Fn(&M) -> bool,
    ) -> Result<(usize, String)> {
        let (rows, next) = self.runtime.scan(table, token, PAGE, theirs).await?;
        let doomed: Doomed = rows.into_iter().map(|(key, _)| (table, key)).collect();
        delete(&self.desks, person, &doomed).await?;
        Ok((doomed.len(), next))
    }

    async fn leave_lines(&self, person: &str, token: &str) -> Result<(usize, String)> {
        let names_them = |line: &KnownLine| line.people.iter().any(|id| id == person);
        let (rows, next) = self.runtime.scan(LINES, token, PAGE, names_them).await?;
        for (rotation, _) in &rows {
            self.lines.edit(rotation, |txn| txn.record.people.retain(|id| id != person)).await?;
        }
        Ok((rows.len(), next))
    }

    async fn leave_escalations(&self, person: &str, token: &str) -> Result<(usize, String)> {
        let names_them = |it: &StoredEscalation| it.legs.iter().any(|leg| leg.person == person);
        let (rows, next) = self.runtime.scan(ESCALATIONS, token, PAGE, names_them).await?;
        let forget = |state: &mut StoredEscalation| {
            for leg in state.legs.iter_mut().filter(|leg| leg.person == person) {
                (leg.person, leg.placed) = (String::new(), true);
            }
            if state.acknowledged_by == person {
                state.acknowledged_by.clear();
            }
        };
        for (id, _) in &rows {
            self.escalations.edit(id, |txn| forget(&mut txn.record)).await?;
        }
        Ok((rows.len(), next))
    }
}

/// Deletes rows in order, in commits of the record that owns them, so that none is written back.
async fn delete<R>(owner: &Records<R>, key: &str, doomed: &Doomed) -> Result<()>
where
    R: prost::Message + Default,
{
    for batch in doomed.chunks(BATCH) {
        owner
            .edit(key, |txn| batch.iter().for_each(|(table, key)| txn.delete(*table, key)))
            .await?;
    }
    Ok(())
}
