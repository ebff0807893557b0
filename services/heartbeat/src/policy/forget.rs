//! What an agent loses when a person is erased, or when it changes hands.

use daybeat_proto::{
    Timestamp,
    records::v1::AgentNotebook,
    stamp,
    v1::{Origin, TaskState},
};

use super::{Dossier, actions, turn::Ending};

/// Each takes two writes of a commit.
const CANCELLED_AT_ONCE: usize = 200;

/// Drops the notes that name `person`, and what has yet to be sent to them.
pub fn strike_out(notebook: &mut AgentNotebook, person: &str) {
    for page in [&mut notebook.thoughts, &mut notebook.concerns, &mut notebook.feedback] {
        page.retain(|jotting| !names(&jotting.text, person));
    }
    // Any other observation is someone else's news, and goes at the agent's next check.
    notebook.observations.retain(|waiting| {
        let seen = waiting.observation.as_ref();
        seen.is_none_or(|seen| seen.source != actions::SOURCE || !names(&seen.text, person))
    });
    notebook.outbox.retain(|it| it.submission.as_ref().is_none_or(|asked| asked.to != person));
}

impl Dossier {
    /// What it saw, thought and was to do for one person is not for the next. The settings still name
    /// the last.
    pub(super) fn forget_last_owner(&mut self) {
        // The turn under way has read the last owner's conversation.
        if self.record.claim.is_some() {
            self.end(&Ending::Interrupted.into());
        }
        let record = &mut self.record;
        (record.asked, record.again, record.follow_up, record.follow_ups) = Default::default();
        let AgentNotebook { noted, sightings, outbox, .. } = std::mem::take(&mut self.notebook);
        self.notebook = AgentNotebook { noted, sightings, outbox, ..AgentNotebook::default() };
        self.record.skips.clear();
        self.settings.jobs.retain(|job| job.added_by() == Origin::Unspecified);
        // A new agent has had no owner.
        if self.settings.owner.is_empty() {
            return;
        }
        if self.pool.owner_since.is_none() {
            self.pool.first_owner.clone_from(&self.settings.owner);
        }
        (self.pool.handed_over_at, self.pool.owner_since) = (self.pool.last_id, stamp(self.now));
        let open = self.pool.open.iter_mut().filter_map(|open| open.task.as_mut());
        for task in open.filter(|task| task.owner.is_empty()) {
            task.owner.clone_from(&self.settings.owner);
        }
    }

    /// Whether the task was added before the agent last changed hands.
    pub fn is_last_owners(&self, task: u32) -> bool {
        task <= self.pool.handed_over_at
    }

    /// Whether a message or action was made for an earlier owner, or by an earlier agent of this id.
    pub fn predates_owner(&self, created_at: Option<Timestamp>) -> bool {
        created_at < self.pool.owner_since.or(self.record.created_at)
    }

    /// Whose a task is that was stored with no owner, unless they have been erased.
    pub fn presumed_owner(&self, task: u32) -> Option<&str> {
        let owner =
            if self.is_last_owners(task) { &self.pool.first_owner } else { &self.settings.owner };
        Some(owner.as_str()).filter(|owner| !owner.is_empty())
    }

    /// Returns whether there are more than one commit can take.
    pub(super) fn cancel_last_owners_tasks(&mut self) -> bool {
        let open = self.pool.open.iter().filter_map(|open| Some(open.task.as_ref()?.id));
        let theirs: Vec<_> = open.filter(|id| self.is_last_owners(*id)).collect();
        for id in theirs.iter().take(CANCELLED_AT_ONCE) {
            self.close_task(*id, TaskState::Cancelled, "the agent has another owner now").ok();
        }
        theirs.len() > CANCELLED_AT_ONCE
    }

    pub fn forget(&mut self, person: &str) {
        strike_out(&mut self.notebook, person);
        if self.pool.first_owner == person {
            self.pool.first_owner.clear();
        }
        if self.settings.may_speak_to.extract_if(.., |id| id == person).count() > 0 {
            self.record.unpublished = true;
        }
    }
}

/// Whether `id` stands in `text` as a word, in any letter case.
fn names(text: &str, id: &str) -> bool {
    let (text, id) = (text.to_lowercase(), id.to_lowercase());
    let goes_on = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    text.match_indices(&id).any(|(at, _)| {
        !text[..at].ends_with(goes_on) && !text[at + id.len()..].starts_with(goes_on)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_whole_word_is_a_name() {
        for (text, is_named) in
            [("Ask Ana.", true), ("问问ana吧", true), ("a banana", false), ("ana-2 left", false)]
        {
            assert_eq!(super::names(text, "ana"), is_named, "{text}");
        }
    }
}
