//! A message's state, rule and story are not stored. They are derived here, from its lane or delivery.

use std::collections::HashMap;

use daybeat_proto::{
    records::v1::{Class, Desk, Lane, StoredDelivery, StoredMessage},
    v1::{Hold, Message, Rule, State, Step, StepKind, Story, Submission},
};

use super::{
    admit::{self, submission},
    explain::Explainer,
    oncall, release,
    rules::{Until, Verdict},
    time::{Micros, stamp},
    view::View,
};

pub struct Found {
    pub id: String,
    pub message: StoredMessage,
    /// The desk as a dry run would have left it.
    pub unstored: Option<Box<Desk>>,
}

impl Found {
    pub fn new(id: String, message: StoredMessage) -> Self {
        Self { id, message, unstored: None }
    }

    /// It is to a rotation, and only its copies are on desks.
    pub fn is_page(&self) -> bool {
        oncall::rotation(&submission(&self.message).to).is_some()
    }
}

/// Some of a person's messages, with all that it takes to describe them.
pub struct Reading {
    pub person: String,
    pub desk: Desk,
    pub view: View,
    pub now: Micros,
    pub found: Vec<Found>,
    /// By the id of a lane that they took.
    pub deliveries: HashMap<String, StoredDelivery>,
}

pub fn held_in<'a>(desk: &'a Desk, message: &StoredMessage) -> Option<&'a Lane> {
    desk.lanes.iter().find(|lane| lane.id == message.lane)
}

impl Reading {
    pub fn explainer(&self) -> Explainer<'_> {
        Explainer::new(&self.person, &self.desk, &self.view, self.now)
    }

    /// The instants that the outlook would have to reach for every time to be exact.
    pub fn uncovered(&self) -> Vec<Micros> {
        let explainer = self.explainer();
        let beyond = |found: &Found| match waiting(&found.message, &explainer)? {
            (_, _, Until::Beyond(at)) => Some(at),
            _ => None,
        };
        self.found.iter().filter_map(beyond).collect()
    }

    pub fn messages(&self) -> Vec<Message> {
        let explainer = self.explainer();
        let one = |Found { id, message, .. }: &Found| {
            describe(id, message, self.deliveries.get(&message.lane), &explainer).0
        };
        self.found.iter().map(one).collect()
    }

    /// The story of the first message.
    pub fn story(&self) -> Option<Story> {
        let (explainer, stored) = (self.explainer(), &self.found.first()?.message);
        let message = self.messages().into_iter().next()?;
        let step = |kind: StepKind, rule: Rule, at, text| Step {
            kind: kind.into(),
            rule: rule.into(),
            at: stamp(at),
            text,
            ..Step::default()
        };
        let (no_rule, first_rule) = (Rule::Unspecified, stored.first_rule());

        let urgency = message.urgency().name().to_lowercase().replace('_', "-");
        let text = format!("{} submitted it as {urgency}", message.agent);
        let mut steps = vec![step(StepKind::Submitted, no_rule, stored.created_at, text)];
        if first_rule != no_rule {
            let text = explainer.first_verdict(first_rule, stored.first_deliver_at);
            let until = stamp(stored.first_deliver_at);
            steps.push(Step { until, ..step(StepKind::Held, first_rule, stored.created_at, text) });
        }
        if let Some(delivery) = self.deliveries.get(&stored.lane) {
            let (rule, at) = (delivery.rule(), delivery.created_at);
            let text = format!("let go by {}: {}", rule.name(), explainer.let_go(delivery));
            steps.push(step(StepKind::LetGo, rule, at, text));
            if let Some(shadow) = &message.shadow {
                let text = format!("out of shadow mode it would have been {}", shadow.explanation);
                steps.push(step(StepKind::Unspecified, no_rule, at, text));
            }
            for failed in &delivery.failed_attempts {
                let text = format!("an attempt on {} failed: {}", failed.channel, failed.error);
                steps.push(step(StepKind::AttemptFailed, no_rule, failed.at, text));
            }
        }
        if let Some(finished) = message.finished_at {
            let (kind, rule) = match message.state() {
                State::Delivered => (StepKind::Delivered, no_rule),
                State::Failed => (StepKind::GivenUp, no_rule),
                _ => (StepKind::Ended, message.rule()),
            };
            steps.push(step(
                kind,
                rule,
                finished.get().as_microsecond(),
                message.explanation.clone(),
            ));
        }

        let holds = waiting(stored, &explainer).map_or_else(Vec::new, |(rule, lane, _)| {
            let rules = if rule == Rule::NotBefore {
                vec![rule]
            } else {
                explainer.judge.holds(&lane, self.now)
            };
            rules
                .into_iter()
                .map(|rule| Hold { rule: rule.into(), explanation: explainer.cause(rule, &lane) })
                .collect()
        });
        Some(Story { message: Some(message), steps, holds })
    }
}

/// For a held message: what holds it, the lane that it is or will be judged in, and until when.
fn waiting(message: &StoredMessage, explainer: &Explainer<'_>) -> Option<(Rule, Lane, Until)> {
    let (judge, now) = (explainer.judge, explainer.now);
    let lane = held_in(judge.desk, message)?;
    if lane.class() == Class::Scheduled {
        let start = admit::start(submission(message)).max(now);
        let lane = admit::lane_for(message, judge.desk, judge.view, start, false);
        let until = release::deliver_at(judge, &lane, start);
        return Some((Rule::NotBefore, lane, until));
    }
    let (Verdict::Go(rule) | Verdict::Hold(rule, _)) = judge.verdict(lane, now);
    Some((rule, Lane { tail: Vec::new(), ..lane.clone() }, release::deliver_at(judge, lane, now)))
}

/// The message as callers see it, and the instant that the outlook would have to reach to be exact.
pub fn describe(
    id: &str,
    stored: &StoredMessage,
    delivery: Option<&StoredDelivery>,
    explainer: &Explainer<'_>,
) -> (Message, Option<Micros>) {
    let mut message = as_submitted(id, stored);
    explainer.zone().clone_into(&mut message.time_zone);
    let mut beyond = None;
    let (state, rule, explanation) = if let Some((rule, lane, until)) = waiting(stored, explainer) {
        match until {
            Until::At(at) => message.deliver_at = stamp(at),
            Until::Beyond(at) => beyond = Some(at),
            Until::Event => {}
        }
        (State::Held, rule, explainer.held(rule, &lane, until))
    } else if let Some(delivery) = delivery {
        message.delivery = release::id(delivery).to_owned();
        message.finished_at = stamp(delivery.finished_at);
        (delivery.state(), delivery.rule(), explainer.carried(delivery))
    } else {
        message.finished_at = stamp(stored.ended_at);
        (stored.ended_as(), stored.ended_by(), explainer.ended(stored.ended_by(), stored.ended_at))
    };
    (Message { state: state.into(), rule: rule.into(), explanation, ..message }, beyond)
}

pub fn as_submitted(id: &str, stored: &StoredMessage) -> Message {
    let asked: Submission = submission(stored).clone();
    Message {
        id: id.to_owned(),
        created_at: stamp(stored.created_at),
        agent: asked.agent,
        to: asked.to,
        guest: asked.guest,
        paging: stored.paging.clone(),
        shadow: stored.shadow.clone().filter(|shadow| shadow.rule() != Rule::Unspecified),
        text: asked.text,
        urgency: asked.urgency,
        reason: asked.reason,
        reply: asked.reply,
        idempotency_key: asked.idempotency_key,
        collapse_key: asked.collapse_key,
        not_before: asked.not_before,
        expires_at: asked.expires_at,
        cancel_on_activity: asked.cancel_on_activity,
        topic: asked.topic,
        channel: asked.channel,
        thread: asked.thread,
        subject: asked.subject,
        attachments: asked.attachments,
        needs_decision: asked.needs_decision,
        requested_at: asked.requested_at,
        approval: asked.approval,
        ..Message::default()
    }
}
