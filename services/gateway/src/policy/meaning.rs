//! What a typed command is about, given what the person has lately been told.

use daybeat_anchor::Language;
use daybeat_proto::{
    Timestamp,
    v1::{Approval, Delivery, Rule, State},
};
use daybeat_runtime::access::DAYBEAT;
use jiff::SignedDuration;

#[derive(Debug, PartialEq)]
pub enum Deed {
    /// A delivery, or if it is empty the latest ones.
    Seen(String),
    /// For how long. With none named, a longer snooze that is already on stays.
    Snooze(Option<SignedDuration>),
    Stop(String),
    Decide {
        approve: bool,
        approval: Approval,
        asked_at: Option<Timestamp>,
    },
}

#[derive(Debug, PartialEq)]
pub enum Meaning {
    Deed(Deed),
    /// It could mean several things; this says how to name one.
    Unclear(String),
    /// There is nothing for it to act on, so it was meant for the agent.
    Talk,
}

/// A request for approval that has reached the person.
pub struct Question {
    pub approval: Approval,
    pub asked_at: Option<Timestamp>,
    /// The command names it, or it came in the latest delivery and nothing of that is out of sight.
    is_plain: bool,
}

/// Whether a command that was typed at `at` can be about this delivery.
pub fn was_told(delivery: &Delivery, at: jiff::Timestamp) -> bool {
    let is_answer = delivery.rule() == Rule::Reply
        && delivery.messages.iter().all(|it| it.agent == DAYBEAT && it.approval.is_none());
    delivery.state() == State::Delivered
        && delivery.finished_at.is_some_and(|arrived| arrived.get() <= at)
        && delivery.rule() != Rule::Muted
        && !is_answer
}

/// The questions that a decision may answer. `recent` is latest first, and `number`
/// is the task's, if the person gave one.
pub fn questions(recent: Vec<Delivery>, number: Option<u32>) -> Vec<Question> {
    let mut questions: Vec<Question> = Vec::new();
    for (place, delivery) in recent.into_iter().enumerate() {
        let is_whole = delivery.messages.len() == delivery.total as usize;
        let is_plain = number.is_some() || (place == 0 && is_whole);
        for message in delivery.messages {
            if let Some(approval) = message.approval
                && number.is_none_or(|number| number == approval.task)
            {
                questions.push(Question { approval, asked_at: message.created_at, is_plain });
            }
        }
    }
    questions
}

/// A bare "approve" is consent only to the one question that the person has just been asked.
pub fn task_meant(open: &[Question], approve: bool, language: Language) -> Meaning {
    match open {
        [] => Meaning::Talk,
        [Question { approval, asked_at, is_plain: true }] => {
            Meaning::Deed(Deed::Decide { approve, approval: approval.clone(), asked_at: *asked_at })
        }
        _ => {
            let verb = match approve {
                true => language.pick("approve", "批准"),
                false => language.pick("reject", "拒绝"),
            };
            let named = open.iter().map(|question| &question.approval);
            which(named.map(|it| format!("{verb} {} {}", it.agent, it.task)), language)
        }
    }
}

pub fn topic_meant(recent: &[Delivery], named: String, language: Language) -> Meaning {
    let looked_at = recent.iter().take(if named.is_empty() { 1 } else { recent.len() });
    let mut topics: Vec<_> = looked_at.flat_map(|it| &it.messages).map(|it| &it.topic).collect();
    topics.retain(|topic| {
        !topic.is_empty() && (named.is_empty() || topic.eq_ignore_ascii_case(&named))
    });
    topics.sort();
    topics.dedup();
    match topics[..] {
        [topic] => Meaning::Deed(Deed::Stop(topic.clone())),
        _ if !named.is_empty() => Meaning::Deed(Deed::Stop(named)),
        [] => Meaning::Talk,
        _ => {
            let verb = language.pick("stop topic", "停止话题");
            which(topics.iter().map(|topic| format!("{verb} {topic}")), language)
        }
    }
}

fn which(commands: impl Iterator<Item = String>, language: Language) -> Meaning {
    let question = language.pick("Which one? Write:", "哪一个？请回复：").to_owned();
    Meaning::Unclear([question].into_iter().chain(commands).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use daybeat_proto::v1::Message;

    use super::*;

    fn asking(tasks: &[u32], total: u32) -> Delivery {
        let message = |&task| Message {
            approval: Some(Approval { agent: "scout".into(), task }),
            ..Message::default()
        };
        Delivery { messages: tasks.iter().map(message).collect(), total, ..Delivery::default() }
    }

    fn approved(recent: Vec<Delivery>, number: Option<u32>) -> Option<u32> {
        match task_meant(&questions(recent, number), true, Language::En) {
            Meaning::Deed(Deed::Decide { approval, .. }) => Some(approval.task),
            _ => None,
        }
    }

    #[test]
    fn a_bare_approve_is_consent_only_to_the_one_question_just_asked() {
        assert_eq!(approved(vec![asking(&[3], 1)], None), Some(3));
        let (two, cut_short) = (vec![asking(&[3, 4], 2)], vec![asking(&[3], 60)]);
        let earlier = vec![asking(&[], 0), asking(&[3], 1)];
        for recent in [two, cut_short, earlier] {
            assert_eq!(approved(recent.clone(), None), None);
            assert_eq!(approved(recent, Some(3)), Some(3));
        }
    }
}
