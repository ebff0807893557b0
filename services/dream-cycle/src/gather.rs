//! Reads what is new in the other services, and stores it together with how far each has been read.

use daybeat_proto::{
    When,
    records::v1::{MindCursors, MindRecord},
    stamp,
    v1::{Dreamer, PersonPage, Proposal, ProposalState, TaskId, UtteranceCursor},
};
use daybeat_runtime::{Caller, Result, status::found};
use jiff::SignedDuration;

use crate::{
    Core,
    policy::{
        Psyche, Situation,
        intake::{Item, Mark, first_batch, merged},
        material::Piece,
    },
    store::{Book, PROPOSALS},
};

/// An agent that begins to dream takes in this much of what went before.
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(24);
const PAGE: usize = 100;

impl Core {
    /// Returns whether there is more to read. `dreamer` was asked for with the mind's place in the log.
    pub async fn gather(
        &self,
        mind: &mut MindRecord,
        situation: &Situation,
        dreamer: Dreamer,
    ) -> Result<bool> {
        let dreams = situation.settings.enabled();
        if dreams != mind.since.is_some() {
            let switch = |psyche: &mut Psyche<'_>| {
                let since = dreamer.created_at.instant().max(psyche.now - LOOK_BACK);
                psyche.record.since = stamp(since).filter(|_| dreams);
            };
            *mind = self.step(mind, situation, Book::Shut, switch).await?;
        }
        let cursors = mind.cursors.clone().unwrap_or_default();
        let (withheld, mut more) = self.withheld(situation, cursors.proposal).await?;
        let mut sources = vec![self.closed_tasks(mind, situation).await?];
        more |= mind.changed_tasks.len() > PAGE;
        if dreams {
            let ((heard, more_heard), said) = tokio::try_join!(
                self.heard(situation, &cursors),
                self.said(mind, situation, &cursors)
            )?;
            if !heard.is_empty() && mind.conversation.is_some_and(|talk| talk.awaiting > 0) {
                *mind = self.follow_question(mind, situation).await?;
            }
            let thoughts = dreamer.thoughts.into_iter().map(Piece::thought);
            let thoughts = Item::new(thoughts, Mark::Log(dreamer.next));
            let moved = cursors.log_entry != Some(dreamer.next);
            sources.splice(..0, [heard, moved.then_some(thoughts).into_iter().collect(), said]);
            more |= more_heard || dreamer.more;
        }
        let is_material = |piece: &Piece| mind.since.is_some_and(|since| since.get() <= piece.at());
        sources.iter_mut().flatten().for_each(|item| item.pieces.retain(is_material));
        sources.push(withheld);

        let items = merged(sources);
        let mut rest = &items[..];
        while !rest.is_empty() {
            let batch;
            (batch, rest) = first_batch(rest);
            let book = if batch.iter().all(|item| item.pieces.is_empty()) {
                Book::Shut
            } else {
                Book::Open
            };
            let store = |psyche: &mut Psyche<'_>| batch.iter().for_each(|item| item.store(psyche));
            *mind = self.step(mind, situation, book, store).await?;
        }
        if !dreamer.raised.is_empty() && mind.told > 0 {
            let close = |psyche: &mut Psyche<'_>| psyche.close_raised(&dreamer.raised);
            *mind = self.step(mind, situation, Book::Open, close).await?;
        }
        Ok(more)
    }

    async fn follow_question(
        &self,
        mind: &MindRecord,
        situation: &Situation,
    ) -> Result<MindRecord> {
        let page = PersonPage {
            id: situation.owner.clone(),
            page_size: PAGE as u32,
            ..PersonPage::default()
        };
        let latest = self.gate.list_messages(Caller::Service.request(page)).await?.into_inner();
        self.step(mind, situation, Book::Shut, |it| it.follow_question(&latest.messages)).await
    }

    async fn heard(
        &self,
        situation: &Situation,
        cursors: &MindCursors,
    ) -> Result<(Vec<Item>, bool)> {
        let cursor = UtteranceCursor { person: situation.owner.clone(), from: cursors.utterance };
        let run =
            self.presence.list_utterances_from(Caller::Service.request(cursor)).await?.into_inner();
        // Only the oldest of a run can be missing, so the others are counted back from its end.
        let first = run.next - run.utterances.len() as u64;
        let item =
            |(said, next)| Item::new(Piece::heard(said, &situation.agent), Mark::Utterance(next));
        let mut items: Vec<_> = run.utterances.into_iter().zip(first + 1..).map(item).collect();
        if items.is_empty() && cursors.utterance != Some(run.next) {
            items.push(Item::new(None, Mark::Utterance(run.next)));
        }
        Ok((items, run.more))
    }

    /// The gate lists the newest first, so this reads back to the last message that was seen.
    async fn said(
        &self,
        mind: &MindRecord,
        situation: &Situation,
        cursors: &MindCursors,
    ) -> Result<Vec<Item>> {
        let (mut items, since) = (Vec::new(), cursors.message_at.max(mind.since));
        // Asked for one agent's, the gate may read the person's whole history to fill a page.
        let mut page =
            PersonPage { id: situation.owner.clone(), page_size: 4, ..PersonPage::default() };
        'read: loop {
            let listed =
                self.gate.list_messages(Caller::Service.request(page.clone())).await?.into_inner();
            for message in listed.messages {
                if message.id == cursors.message || message.created_at < since {
                    break 'read;
                }
                let mark = Mark::Message(message.id.clone(), message.created_at);
                let piece = Piece::said(message, &situation.agent, [&mind.id, &mind.epoch]);
                if piece.is_some() || items.is_empty() {
                    items.push(Item::new(piece, mark));
                }
            }
            if listed.next_page_token.is_empty() {
                break;
            }
            (page.page_token, page.page_size) = (listed.next_page_token, PAGE as u32);
        }
        items.reverse();
        Ok(items)
    }

    async fn closed_tasks(&self, mind: &MindRecord, situation: &Situation) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for id in mind.changed_tasks.iter().copied().take(PAGE) {
            let request = TaskId { agent: situation.agent.clone(), id };
            let task = found(self.heartbeat.get_task(Caller::Service.request(request)).await)?;
            let piece = task.as_ref().and_then(|task| Piece::finished(task, situation));
            items.push(Item::new(piece, Mark::Task(id, task.map(Box::new))));
        }
        Ok(items)
    }

    async fn withheld(&self, situation: &Situation, seen: u32) -> Result<(Vec<Item>, bool)> {
        let taste = self.tastes.get(&situation.owner).await?.unwrap_or_default();
        let seen = seen.max(taste.deleted);
        let last = taste.last_id.min(seen + PAGE as u32);
        if last <= seen {
            return Ok((Vec::new(), false));
        }
        let rows = self.rows::<_, Proposal>(PROPOSALS, &situation.owner, seen + 1..=last).await?;
        let ours = rows.into_iter().map(|(_, proposal)| proposal).filter(|proposal| {
            proposal.agent == situation.agent && proposal.state() == ProposalState::Withheld
        });
        Ok((vec![Item::new(ours.map(Piece::withheld), Mark::Proposal(last))], last < taste.last_id))
    }
}
