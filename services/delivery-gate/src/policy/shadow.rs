//! What the gate would have done with a message that goes at once, since its agent is in shadow mode.
//!
//! The rules judge it on a copy of the desk, on which earlier such messages went when they would have.

use std::collections::{BTreeMap, VecDeque};

use daybeat_proto::{
    records::v1::{Desk, Lane, ShadowEntry},
    v1::{Rule, RuleCount, Shadow, ShadowSummary},
};
use jiff::SignedDuration;

use super::{
    explain::Explainer,
    release,
    rules::{Until, Verdict},
    time::{Micros, micros, stamp},
    view::View,
};

/// Enough for the back-off to reach its ceiling.
const REMEMBERED: usize = 100;
const EXAMPLES: usize = 20;

pub fn muted() -> Shadow {
    Shadow {
        rule: Rule::Muted.into(),
        explanation: "sent to the inbox only: its topic is muted".to_owned(),
        ..Shadow::default()
    }
}

/// Judges a message that belongs in `lane`, and notes when it would have interrupted the person.
pub fn foresee(person: &str, desk: &mut Desk, view: &View, lane: &Lane, now: Micros) -> Shadow {
    let instants = &desk.shadow_interruptions;
    let (past, coming) = instants.split_at(instants.partition_point(|at| *at <= now));
    let ghost = ghost(desk, view, past);
    let explainer = Explainer::new(person, &ghost, view, now);
    let judge = explainer.judge;

    let verdict = judge.verdict(lane, now);
    let own = release::deliver_at(judge, lane, now);
    let can_join = |at: &&Micros| {
        let then = judge.verdict(lane, **at);
        own.instant().is_none_or(|alone| **at <= alone)
            && desk.guest.is_none()
            && (then == Verdict::Go(Rule::Open) || release::rides_along(then))
    };
    let carrier = coming.iter().find(can_join).copied();
    let until = carrier.map_or(own, Until::At);
    let shadow = Shadow { merged: carrier.is_some(), ..of(verdict, lane, until, &explainer) };

    if let Until::At(at) = until
        && judge.verdict(lane, at) == Verdict::Go(Rule::Open)
        && carrier.is_none()
        && desk.guest.is_none()
    {
        let instants = &mut desk.shadow_interruptions;
        instants.insert(instants.partition_point(|other| *other <= at), at);
        instants.drain(..instants.len().saturating_sub(REMEMBERED));
    }
    shadow
}

pub fn of(verdict: Verdict, lane: &Lane, until: Until, explainer: &Explainer<'_>) -> Shadow {
    match verdict {
        Verdict::Go(rule) => Shadow {
            rule: rule.into(),
            explanation: "let go at once as well".to_owned(),
            ..Shadow::default()
        },
        Verdict::Hold(rule, _) => Shadow {
            held: true,
            rule: rule.into(),
            explanation: explainer.held(rule, lane, until),
            deliver_at: if let Until::At(at) = until { stamp(at) } else { None },
            merged: false,
        },
    }
}

fn ghost(desk: &Desk, view: &View, past: &[Micros]) -> Desk {
    let mut ghost = Desk { outstanding: String::new(), put_off: Vec::new(), ..desk.clone() };
    let acted_at = view.outlook().map_or(0, |outlook| micros(outlook.last_activity));
    ghost.interruptions.extend(past);
    ghost.interruptions.sort_unstable();
    ghost.unanswered.extend(past.iter().filter(|at| **at > acted_at));
    ghost.standby_told_at = past.iter().copied().fold(ghost.standby_told_at, Micros::max);
    ghost
}

/// Sums up the entries of an agent.
#[derive(Default)]
pub struct Tally {
    summary: ShadowSummary,
    rules: BTreeMap<i32, u32>,
    latest: VecDeque<String>,
    waits: i32,
    waited: SignedDuration,
    longest: SignedDuration,
}

impl Tally {
    pub fn add(&mut self, id: String, entry: ShadowEntry) {
        let (shadow, summary) = (entry.shadow.unwrap_or_default(), &mut self.summary);
        *self.rules.entry(shadow.rule).or_default() += 1;
        if entry.is_action {
            summary.actions += 1;
        } else {
            let goes = !shadow.held || shadow.deliver_at.is_some();
            summary.messages += 1;
            summary.deliveries += u32::from(goes && !shadow.merged && shadow.rule() != Rule::Muted);
        }
        if shadow.held {
            summary.held += 1;
            self.latest.push_front(id);
            self.latest.truncate(EXAMPLES);
        }
        if shadow.deliver_at.is_some() {
            let wait = SignedDuration::from_micros(micros(shadow.deliver_at) - entry.at);
            self.waits += 1;
            (self.waited, self.longest) = (self.waited + wait, self.longest.max(wait));
        }
    }

    pub fn finish(self) -> ShadowSummary {
        let mut rules: Vec<_> =
            self.rules.into_iter().map(|(rule, count)| RuleCount { rule, count }).collect();
        rules.sort_by_key(|each| std::cmp::Reverse(each.count));
        ShadowSummary {
            rules,
            mean_wait: self.waited.checked_div(self.waits).map(Into::into),
            longest_wait: (self.waits > 0).then(|| self.longest.into()),
            latest_held: self.latest.into(),
            ..self.summary
        }
    }
}
