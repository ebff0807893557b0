//! A message to a rotation as callers see it, derived from its copies.

use daybeat_proto::{
    records::v1::{Closure, Desk, StoredEscalation, StoredMessage},
    v1::{Escalation, Hold, Message, Rule, State, Step, StepKind, Story},
};

use super::{
    admit::{self, submission},
    explain::Explainer,
    oncall,
    story::as_submitted,
    time::{Micros, micros, stamp},
    view::View,
};

#[derive(Default)]
pub struct Copies {
    /// Without their texts.
    pub stories: Vec<Story>,
    /// The last leg's.
    pub latest: Option<Message>,
    /// The first to say "seen" on a delivery that carried one.
    pub seen: Option<(Micros, String)>,
}

impl Copies {
    /// Lets "seen" stand as the acknowledgement, and returns whether it does.
    pub fn note_seen(&self, state: &mut StoredEscalation) -> bool {
        let is_unanswered = matches!(state.closure(), Closure::Open | Closure::Unanswered);
        let Some((at, person)) = self.seen.as_ref().filter(|_| is_unanswered) else { return false };
        oncall::close(state, Closure::Acknowledged, *at);
        state.acknowledged_by.clone_from(person);
        true
    }

    fn messages(&self) -> impl Iterator<Item = &Message> {
        self.stories.iter().filter_map(|story| story.message.as_ref())
    }
}

pub fn tell(
    id: &str,
    stored: &StoredMessage,
    state: &StoredEscalation,
    copies: Copies,
    now: Micros,
) -> Story {
    let message = describe(id, stored, state, &copies, now);

    let urgency = message.urgency().name().to_lowercase().replace('_', "-");
    let text = format!("{} submitted it as {urgency} for {}", message.agent, message.to);
    let told = |at, text| Step { at, text, ..Step::default() };
    let first = Step { kind: StepKind::Submitted.into(), ..told(message.created_at, text) };
    let (mut steps, mut holds) = (vec![first], Vec::new());
    for story in copies.stories {
        let copy = story.message.unwrap_or_default();
        let text = match copy.paging.is_some_and(|paging| paging.passed > 0) {
            true => format!("nobody has acknowledged it, so {} is next", copy.to),
            false => format!("{} is on call", copy.to),
        };
        steps.push(told(copy.created_at, text));
        let own = |step: Step| Step {
            text: format!("{}: {}", copy.to, step.text),
            person: copy.to.clone(),
            ..step
        };
        steps.extend(story.steps.into_iter().skip(1).map(own));
        holds = story.holds;
    }
    steps.extend(ending(state).map(|text| told(stamp(state.closed_at), text)));
    steps.sort_by_key(|step| step.at);
    if holds.is_empty() && message.state() == State::Held {
        holds.push(Hold { rule: message.rule, explanation: message.explanation.clone() });
    }
    Story { message: Some(message), steps, holds }
}

fn ending(state: &StoredEscalation) -> Option<String> {
    Some(match (state.closure(), state.acknowledged_by.as_str()) {
        (Closure::Open | Closure::Settled, _) => return None,
        (Closure::Acknowledged, "") => "it was acknowledged".to_owned(),
        (Closure::Acknowledged, person) => format!("{person} acknowledged it"),
        (Closure::Unanswered, _) => {
            "the line has run out, and nobody has acknowledged it".to_owned()
        }
        (Closure::Withdrawn, _) => "its sender withdrew it".to_owned(),
        (Closure::Expired, _) => "it expired".to_owned(),
    })
}

pub fn describe(
    id: &str,
    stored: &StoredMessage,
    state: &StoredEscalation,
    copies: &Copies,
    now: Micros,
) -> Message {
    let mut message = as_submitted(id, stored);
    let delivered = copies.messages().filter(|copy| copy.state() == State::Delivered).last();
    let current = copies.latest.as_ref().filter(|copy| copy.rule() != Rule::HandedOver);
    if let Some(copy) = delivered.or(current) {
        (message.state, message.rule) = (copy.state, copy.rule);
        (message.deliver_at, message.finished_at) = (copy.deliver_at, copy.finished_at);
        (message.delivery, message.time_zone) = (copy.delivery.clone(), copy.time_zone.clone());
        message.shadow.clone_from(&copy.shadow);
        message.explanation = format!("to {}, {}", copy.to, copy.explanation);
        message.explanation.extend(ending(state).map(|ending| format!("; {ending}")));
    } else {
        describe_unassigned(&mut message, stored, state, now);
    }
    let is_acknowledged = state.closure() == Closure::Acknowledged;
    let has_next = state.legs.last().is_some_and(|leg| !leg.is_fallback);
    message.escalation = Some(Escalation {
        copies: copies.messages().cloned().collect(),
        next_at: stamp(state.next_at).filter(|_| has_next),
        acknowledged_at: stamp(state.closed_at).filter(|_| is_acknowledged),
        acknowledged_by: state.acknowledged_by.clone(),
        unanswered: state.closure() == Closure::Unanswered,
    });
    message
}

fn describe_unassigned(
    message: &mut Message,
    stored: &StoredMessage,
    state: &StoredEscalation,
    now: Micros,
) {
    let (nobody, start) = (Desk::default(), admit::start(submission(stored)));
    let explainer = Explainer::new("", &nobody, &View::Missing, now);
    message.finished_at = stamp(state.closed_at);
    let (fate, rule, explanation) = match state.closure() {
        Closure::Open if now < start => {
            message.deliver_at = stamp(start);
            let until = explainer.time(start);
            (State::Held, Rule::NotBefore, format!("held until {until}: its sender set not_before"))
        }
        Closure::Open => {
            let why = "held: whoever is on call cannot be looked up or reached just now";
            (State::Held, Rule::PresenceUnknown, why.to_owned())
        }
        Closure::Expired => {
            let why = explainer.ended(Rule::Expired, micros(message.expires_at));
            (State::Expired, Rule::Expired, why)
        }
        Closure::Withdrawn | Closure::Acknowledged => {
            (State::Withdrawn, Rule::Withdrawn, ending(state).unwrap_or_default())
        }
        Closure::Unanswered | Closure::Settled => {
            (State::Failed, Rule::PresenceUnknown, "those that it was for have gone".to_owned())
        }
    };
    (message.state, message.rule, message.explanation) = (fate.into(), rule.into(), explanation);
}
