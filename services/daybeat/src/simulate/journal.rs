//! What happened in a run.

use std::ops::RangeInclusive;

use daybeat_calendar::Zone;
use daybeat_proto::v1::{Action, Message, Outlook, Rule, Span, State, Tier, Urgency, WakeKind};
use daybeat_runtime::access::DAYBEAT;
use jiff::{SignedDuration, Timestamp};

pub struct Journal {
    pub during: RangeInclusive<Timestamp>,
    pub fixed_timer: SignedDuration,
    /// The people, and then the guests.
    pub recipients: Vec<Recipient>,
}

pub struct Recipient {
    pub id: String,
    /// Their id, or a guest's address.
    pub name: String,
    /// The person whom they are a copy of, or else their name.
    pub original: String,
    pub zone: Zone,
    /// Their calendar, in order.
    pub spans: Vec<Span>,
    /// Each tier with its beginning.
    pub tiers: Vec<(Timestamp, Tier)>,
    /// What they did themselves, in words.
    pub deeds: Vec<(Timestamp, String)>,
    /// Oldest first.
    pub items: Vec<Item>,
    pub deliveries: Vec<Delivery>,
    /// Those of their agents that are woken.
    pub agents: Vec<Sleeper>,
}

pub struct Sleeper {
    pub id: String,
    pub calls: Vec<ModelCall>,
}

pub struct ModelCall {
    pub at: Timestamp,
    /// Unspecified for the question of a decide or sleep stage.
    pub kind: WakeKind,
}

pub struct Delivery {
    pub id: String,
    pub at: Timestamp,
    pub rule: Rule,
    pub total: u32,
    /// As the person reads it.
    pub text: String,
}

/// The gate's first verdict on something that it held.
#[derive(Clone, Copy)]
pub struct Hold {
    pub rule: Rule,
    pub until: Option<Timestamp>,
}

/// A message, or a call of a tool.
pub struct Item {
    pub is_action: bool,
    pub agent: String,
    /// An action's is its tool.
    pub text: String,
    pub urgency: Urgency,
    pub sent_at: Timestamp,
    /// When it was sent, or the later time for which it was meant.
    pub due_at: Timestamp,
    pub hold: Option<Hold>,
    pub state: State,
    pub rule: Rule,
    pub finished_at: Option<Timestamp>,
    pub delivery: String,
}

impl Hold {
    pub fn of(state: State, rule: Rule, until: Option<daybeat_proto::Timestamp>) -> Option<Self> {
        (state == State::Held).then(|| Self { rule, until: until.map(|until| until.get()) })
    }
}

impl Item {
    pub fn of_message(message: Message, hold: Option<Hold>) -> Self {
        let sent_at = message.created_at.unwrap_or_default();
        Self {
            is_action: false,
            urgency: message.urgency(),
            sent_at: sent_at.get(),
            due_at: message
                .not_before
                .max(message.requested_at)
                .unwrap_or(sent_at)
                .max(sent_at)
                .get(),
            hold,
            state: message.state(),
            rule: message.rule(),
            finished_at: message.finished_at.map(|at| at.get()),
            agent: message.agent,
            text: message.text,
            delivery: message.delivery,
        }
    }

    pub fn of_action(action: Action, hold: Option<Hold>) -> Self {
        let sent_at = action.created_at.unwrap_or_default().get();
        Self {
            is_action: true,
            urgency: Urgency::Unspecified,
            sent_at,
            due_at: sent_at,
            hold,
            state: action.state(),
            rule: action.rule(),
            finished_at: action.finished_at.map(|at| at.get()),
            agent: action.agent,
            text: action.tool,
            delivery: String::new(),
        }
    }

    pub fn delivered_at(&self) -> Option<Timestamp> {
        self.finished_at.filter(|_| self.state == State::Delivered)
    }

    /// Whether a plain timer, which sends all at once, would interrupt the person with it.
    pub fn interrupts_if_sent_at_once(&self) -> bool {
        let is_asked_for = !interrupts(self.rule) || self.due_at > self.sent_at;
        !self.is_action && !is_asked_for && self.state != State::Dropped && self.agent != DAYBEAT
    }
}

/// Whether a delivery under this rule is one that the person did not ask for.
pub fn interrupts(rule: Rule) -> bool {
    !matches!(rule, Rule::Reply | Rule::Requested)
}

/// Whether the business window is closed.
pub fn is_closed(span: &Span) -> bool {
    span.closing_rules().next().is_some()
}

impl Recipient {
    pub fn new(id: String, name: String, original: String, zone: Zone) -> Self {
        let (spans, tiers, deeds, items, deliveries, agents) = Default::default();
        Self { id, name, original, zone, spans, tiers, deeds, items, deliveries, agents }
    }

    pub fn is_named(&self, name: &str) -> bool {
        [&self.name, &self.original, "*"].contains(&name.trim())
    }

    /// Takes in their calendar and tiers from `now` on.
    pub fn observe(&mut self, outlook: &Outlook, now: Timestamp) {
        for span in &outlook.spans {
            match self.spans.last_mut() {
                Some(last) if span.start < last.end => last.end = last.end.max(span.end),
                _ => self.spans.push(*span),
            }
        }
        self.tiers.truncate(self.tiers.partition_point(|(from, _)| *from < now));
        for stage in &outlook.stages {
            let from = stage.from.unwrap_or_default().get().max(now);
            self.tiers.pop_if(|(earlier, _)| *earlier == from);
            if self.tiers.last().is_none_or(|(_, tier)| *tier != stage.tier()) {
                self.tiers.push((from, stage.tier()));
            }
        }
    }

    pub fn span_at(&self, at: Timestamp) -> Span {
        let place = self.spans.partition_point(|span| span.end <= at.as_second());
        self.spans.get(place).copied().unwrap_or_default()
    }
}
