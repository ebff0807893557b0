//! Preference questions: when one is put to the owner, and which of their words answer it.

use daybeat_proto::{
    When,
    records::v1::{MindConversation, MindErrand},
    stamp,
    v1::{MemoryKind, MemorySource, Message, Rule, State, Submission, Tier},
};
use jiff::{SignedDuration, Timestamp};

use super::{Psyche, Situation, memory::MAX_ANSWER, words::dated_line};

/// A preference question waits for a pause in the conversation.
const LULL: SignedDuration = SignedDuration::from_mins(2);
const QUESTIONS: &str = "questions";

fn question_key(question: u32) -> String {
    format!("question/{question}")
}

/// A muted message, or one in shadow mode, counts as delivered but only stands in the inbox.
fn reached(message: &Message) -> bool {
    message.state() == State::Delivered && !matches!(message.rule(), Rule::Muted | Rule::Shadow)
}

impl Situation {
    pub fn is_time_to_ask(&self, talk: &MindConversation, now: Timestamp) -> bool {
        talk.ask_at.is_some_and(|at| at.get() <= now)
            && now < talk.last_heard.instant() + self.online_for()
            && self.outlook.stage_at(now).tier() == Tier::Online
    }

    /// A person's agents ask one at a time, and share the limit. `floor` is the conversation as they all
    /// have it, and `talk` as this one does. Returns whether it may ask.
    pub fn take_floor(
        &self,
        floor: &mut MindConversation,
        talk: &MindConversation,
        now: Timestamp,
    ) -> bool {
        if talk.last_heard.instant() >= floor.last_heard.instant() + self.online_for() {
            floor.questions = 0;
        }
        floor.last_heard = floor.last_heard.max(talk.last_heard);
        floor.questions = floor.questions.max(talk.questions);
        let is_free = floor.asked_at <= talk.last_heard
            && floor.questions < self.settings.preference_questions();
        if is_free {
            (floor.questions, floor.asked_at) = (floor.questions + 1, stamp(now));
        }
        is_free
    }
}

impl Psyche<'_> {
    pub(super) fn hear(&mut self, source: &MemorySource, text: &str) {
        let (at, situation) = (source.at.instant(), self.situation);
        let mut talk = self.record.conversation.unwrap_or_default();
        if at >= talk.last_heard.instant() + situation.online_for() {
            (talk.questions, talk.awaiting) = (0, 0);
        }
        if talk.awaiting > 0 && talk.asked_at.is_some_and(|asked| asked.get() <= at) {
            let answer = dated_line(text, at, situation.tz(), MAX_ANSWER);
            // The owner may have deleted the question meanwhile.
            self.remember_answer(std::mem::take(&mut talk.awaiting), &answer, Some(source.clone()))
                .ok();
        }
        talk.last_heard = talk.last_heard.max(source.at);
        let may_ask = talk.awaiting == 0
            && talk.questions < situation.settings.preference_questions()
            && !self.open(MemoryKind::PreferenceQuestion).is_empty();
        talk.ask_at = stamp(talk.last_heard.instant() + LULL).filter(|_| may_ask);
        self.record.conversation = Some(talk);
    }

    /// `questions` counts those of all the owner's agents, and `has_floor` is what `take_floor` said.
    pub fn put_question_if_due(&mut self, has_floor: bool, questions: u32) {
        let Some(mut talk) = self.record.conversation else { return };
        talk.ask_at.take_if(|at| has_floor || at.get() <= self.now);
        talk.questions = talk.questions.max(questions);
        let next = self.open(MemoryKind::PreferenceQuestion).into_iter().next();
        if let Some(question) = next.filter(|_| has_floor) {
            self.close(|entry| entry.id == question.id);
            let message = Submission {
                text: question.text,
                reply: true,
                topic: QUESTIONS.to_owned(),
                collapse_key: question_key(question.id),
                expires_at: stamp(talk.last_heard.instant() + self.situation.online_for()),
                ..Submission::default()
            };
            self.queue(MindErrand { submission: Some(message), ..MindErrand::default() });
            (talk.awaiting, talk.asked_at) = (question.id, None);
        }
        self.record.conversation = Some(talk);
    }

    /// Words are an answer only to the last question that reached the owner, from whichever agent.
    /// `messages` are the owner's latest, newest first.
    pub fn follow_question(&mut self, messages: &[Message]) {
        let Some(talk) = &mut self.record.conversation else { return };
        let last = messages.iter().find(|it| it.topic == QUESTIONS && reached(it));
        let ours = last.filter(|message| {
            message.idempotency_key.starts_with(&self.record.id)
                && message.collapse_key == question_key(talk.awaiting)
        });
        talk.asked_at = ours.and_then(|message| message.finished_at);
    }
}
