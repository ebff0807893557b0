//! Fetching the copies of a message to a rotation, to describe it.

use daybeat_proto::{
    records::v1::{StoredEscalation, StoredMessage},
    v1::{Message, Story, Urgency},
};
use daybeat_runtime::Result;

use crate::{
    gate::Gate,
    ledger::MESSAGES,
    policy::{
        oncall,
        page_story::{self, Copies},
        story::Found,
    },
};

/// A message that is held through many hand-overs shows only the latest.
const MAX_COPIES: usize = 200;

impl Gate {
    pub(super) async fn copies(&self, id: &str, state: &StoredEscalation) -> Result<Copies> {
        let mut copies = Copies::default();
        for number in state.legs.len().saturating_sub(MAX_COPIES)..state.legs.len() {
            copies.latest = None;
            let copy_id = oncall::copy_id(id, number);
            let Some(stored) = self.runtime.get(MESSAGES, &copy_id).await? else { continue };
            let reading = self.read_one(Found::new(copy_id, stored)).await?;
            let Some(mut story) = reading.story() else { continue };
            let Some(copy) = &mut story.message else { continue };
            copy.text.clear();
            if copy.urgency() == Urgency::Critical
                && !copy.delivery.is_empty()
                && let Some(delivery) = self.delivery_of(&copy.delivery).await?
                && delivery.seen_at != 0
                && copies.seen.as_ref().is_none_or(|(first, _)| delivery.seen_at < *first)
            {
                copies.seen = Some((delivery.seen_at, copy.to.clone()));
            }
            copies.latest = Some(copy.clone());
            copies.stories.push(story);
        }
        Ok(copies)
    }

    pub async fn describe_page(&self, found: &Found) -> Result<Message> {
        Ok(self.page_story(found).await?.message.unwrap_or_default())
    }

    pub async fn page_story(&self, Found { id, message: stored, .. }: &Found) -> Result<Story> {
        let mut state = self.escalations.get(id).await?.unwrap_or_default();
        let copies = self.copies(id, &state).await?;
        copies.note_seen(&mut state);
        Ok(page_story::tell(id, stored, &state, copies, self.now()))
    }

    pub(super) async fn rehearse_page(
        &self,
        id: &str,
        original: &StoredMessage,
        state: &StoredEscalation,
    ) -> Result<Message> {
        let mut copies = Copies::default();
        if let Some(leg) = state.legs.first() {
            let copy = oncall::copy(id, original, leg, 0);
            copies.latest = Some(self.accept(&oncall::copy_id(id, 0), &copy, true).await?);
        }
        Ok(page_story::describe("", original, state, &copies, self.now()))
    }
}
