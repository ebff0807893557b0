//! What follows from an answer: a message, reminders, tasks, notes and a follow-up.

use daybeat_anchor::{FindingKind, check_dates};
use daybeat_proto::{
    When,
    marks::DREAMT,
    records::v1::TurnIntent,
    stamp,
    v1::{
        Origin, Submission, Task, ThoughtSubject, Turn, TurnOutcome, TurnReason, Urgency, WakeKind,
    },
};
use daybeat_runtime::{
    Result,
    access::{EVERYONE, ON_CALL},
    input::{check_id, check_size, clip, invalid},
};
use jiff::{SignedDuration, Timestamp};

use super::{Dossier, answer::Answer, digest, notebook::Page, owner::Owner};

const REPEAT_WINDOW: SignedDuration = SignedDuration::from_hours(24);
const MAX_REASON: usize = 250;
const MAX_ANSWERED_REMINDER: usize = 4096;

impl Owner {
    /// The instant of a reminder for this person. `by_agent` is whether an agent is setting it.
    pub fn reminder_time(&self, at: &str, now: Timestamp, by_agent: bool) -> Result<Timestamp> {
        if by_agent && !self.may_have_asked(now) {
            return Err(tonic::Status::permission_denied(format!(
                "an agent can set a reminder only shortly after {} was active; send a message with \
                 not_before instead",
                self.name
            )));
        }
        if at.trim().is_empty() {
            return Err(invalid("at", "is required: a time such as \"15:00\" or \"in 20m\""));
        }
        check_size("at", at, 256)?;
        let instant = self.parse_time(at, now).map_err(|problem| invalid("at", problem))?;
        if instant + self.late_after() < now {
            return Err(invalid("at", format_args!("{} has passed", self.local(instant))));
        }
        Ok(instant)
    }
}

impl Dossier {
    pub(super) fn act_on(
        &mut self,
        mut answer: Answer,
        intent: &TurnIntent,
        entry: u64,
        turn: &mut Turn,
    ) {
        let mut notes = std::mem::take(&mut answer.notes);
        turn.set_outcome(TurnOutcome::Silent);
        turn.thought = clip(&answer.thought, 2048);
        if !answer.concern.is_empty()
            || !answer.tasks.is_empty()
            || intent.kind() == WakeKind::Thought
        {
            self.settle_drives();
        }
        if answer.urgency == Urgency::Critical && answer.reason.is_empty() {
            answer.urgency = Urgency::SameDay;
            notes.push("urgency: critical needs a reason, so it counts as same-day".to_owned());
        }
        answer.reason = clip(&answer.reason, MAX_REASON);

        let queued = self.notebook.outbox.len();
        self.work_on_tasks(&mut answer, intent.task, turn.took, &mut notes);
        if let Some(result) = self.notebook.outbox.get_mut(queued) {
            result.entry = entry;
            turn.set_outcome(TurnOutcome::Spoke);
        }
        if let Some(say) = answer.say.take() {
            turn.to = self.other_recipient(&answer).unwrap_or_else(|| self.owner().id.clone());
            turn.set_outcome(self.speak(say, &answer, intent, entry, &mut notes));
        }
        self.jot(Page::Thoughts, &answer.thought);
        self.jot(Page::Concerns, &answer.concern);

        // Otherwise each background task could breed the next, for as long as the owner is gone.
        let breeds = intent.task > 0 && self.owner().in_standby(self.now);
        let origin = if self.is_for_a_dream(intent) { Origin::Diary } else { Origin::Agent };
        for mut task in std::mem::take(&mut answer.tasks) {
            task.background &= !breeds;
            let added = self.add_task(Task { origin: origin.into(), ..task });
            notes.extend(added.err().map(|refusal| format!("tasks: {}", refusal.message())));
        }
        for (index, (at, text)) in answer.reminders.iter().enumerate() {
            let set = self.remind(at, text, format!("{}/remind/{index}", intent.id));
            notes.extend(set.err().map(|refusal| format!("remind: {}", refusal.message())));
        }
        let next_wake =
            Some(&answer.next_wake).filter(|typed| !typed.is_empty()).and_then(|typed| {
                let at = self.owner().parse_time(&clip(typed, 256), self.now);
                at.map_err(|problem| notes.push(format!("next_wake: {problem}"))).ok()
            });
        self.follow_up(intent.kind(), next_wake);

        for note in notes {
            self.jot(Page::Feedback, &note);
            turn.notes.push(clip(&note, 600));
        }
    }

    fn is_for_owner(&self, answer: &Answer) -> bool {
        let Owner { id, name, .. } = self.owner();
        let is_colleague = answer.to != *id && self.settings.may_speak_to.contains(&answer.to);
        !is_colleague && ["", id, name].iter().any(|each| each.eq_ignore_ascii_case(&answer.to))
    }

    /// The colleague or rotation that an answer is for, if the agent may reach them.
    pub(super) fn other_recipient(&self, answer: &Answer) -> Option<String> {
        let (granted, name) = match answer.to.strip_prefix(ON_CALL) {
            Some(rotation) => (&self.settings.may_page, rotation),
            None => (&self.settings.may_speak_to, answer.to.as_str()),
        };
        let may = granted.iter().any(|id| id == name || id == EVERYONE);
        (may && check_id("to", name).is_ok() && !self.is_for_owner(answer))
            .then(|| answer.to.clone())
    }

    fn speak(
        &mut self,
        text: String,
        answer: &Answer,
        intent: &TurnIntent,
        entry: u64,
        notes: &mut Vec<String>,
    ) -> TurnOutcome {
        let mut message = Submission {
            urgency: answer.urgency.into(),
            reason: answer.reason.clone(),
            idempotency_key: intent.id.clone(),
            topic: intent.job.clone(),
            cancel_on_activity: intent.reason() == TurnReason::CheckIn,
            ..self.to_owner(text)
        };
        // By this dream-cycle knows that the message is no reason for another dream.
        if self.is_for_a_dream(intent) {
            message.idempotency_key += DREAMT;
        }
        if let Some(other) = self.other_recipient(answer) {
            message.to = other;
        } else {
            if !self.is_for_owner(answer) {
                let to = clip(&answer.to, 70);
                notes.push(format!("to: you may not speak to {to:?}, so it went to your owner"));
            }
            if intent.on_time {
                (message.requested_at, message.late) = (intent.due_at, intent.late);
            }
        }
        // The gate dates relative words; what it cannot mend, the agent is told.
        let findings = check_dates(&message.text, self.now, self.owner().tz(), None).into_iter();
        let mistakes = findings.filter(|finding| finding.kind != FindingKind::RelativeWord);
        notes.extend(mistakes.take(3).map(|finding| format!("say: {}", finding.explanation)));

        if matches!(answer.urgency, Urgency::Unspecified | Urgency::Routine) {
            let (words, book) = (digest(&[&message.to, &message.text]), &mut self.notebook);
            if matches!(intent.kind(), WakeKind::Check | WakeKind::Thought)
                && book.last_routine == words
                && self.now < book.last_routine_at.instant() + REPEAT_WINDOW
            {
                return TurnOutcome::Repeated;
            }
            (book.last_routine, book.last_routine_at) = (words, stamp(self.now));
        }
        // A concern is raised once.
        if intent.subject() == ThoughtSubject::Concern {
            let raised = self.concerns().next().map(|concern| concern.number);
            self.notebook.concerns.retain(|concern| Some(concern.number) != raised);
        }
        self.send(message).entry = entry;
        TurnOutcome::Spoke
    }

    /// Whether the turn worked on a task that came of a dream, which it may just have closed.
    fn is_for_a_dream(&self, intent: &TurnIntent) -> bool {
        let mut tasks = self.tasks().chain(&self.task_rows);
        tasks.any(|task| task.id == intent.task && task.origin() == Origin::Diary)
    }

    fn remind(&mut self, at: &str, text: &str, idempotency_key: String) -> Result<()> {
        let at = self.owner().reminder_time(at, self.now, true)?;
        if text.is_empty() {
            return Err(invalid("text", "is required"));
        }
        check_size("text", text, MAX_ANSWERED_REMINDER)?;
        let reminder = self.to_owner(text.to_owned());
        self.send(Submission { requested_at: stamp(at), idempotency_key, ..reminder });
        Ok(())
    }
}
