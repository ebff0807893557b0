//! Checks: the reasons for one, and when each falls due.

use daybeat_proto::{
    When,
    records::v1::{ItemClock, Jotting, TurnIntent},
    stamp,
    v1::{ChecklistItem, DecideBy, Probe, TurnReason, WakeKind, probe},
};
use daybeat_runtime::input::clip;
use jiff::{SignedDuration, Timestamp};

use super::{Dossier, digest, log::in_words};

/// The first stretch of silence, in which the checklist has its shortest period.
const FRESH: SignedDuration = SignedDuration::from_hours(1);
/// Follow-ups in a row that come when asked for. Later ones wait for the agent's sleep to end.
const PROMPT_FOLLOW_UPS: u32 = 3;
/// The bytes of observations, and of probe output, in one prompt.
const NEWS_BYTES: usize = 4096;

pub fn item_key(item: &ChecklistItem) -> u64 {
    let probe = match item.probe.as_ref().and_then(|probe| probe.kind.as_ref()) {
        Some(probe::Kind::Url(url)) => url.clone(),
        Some(probe::Kind::Command(command)) => command.run.join("\0"),
        None => String::new(),
    };
    digest(&[&item.text, &probe])
}

/// Only the checks that come of `Cause::Check` do.
pub fn has_decide_stage(intent: &TurnIntent) -> bool {
    intent.kind() == WakeKind::Check
        && !matches!(intent.reason(), TurnReason::Asked | TurnReason::CheckIn)
}

impl Dossier {
    /// Gives each checklist item a clock, in the same place. An item that stays keeps its own.
    pub fn wind_checklist(&mut self) {
        let clock = |item| {
            let key = item_key(item);
            let kept = self.record.items.iter().find(|clock| clock.key == key).copied();
            kept.unwrap_or(ItemClock { key, added_at: stamp(self.now), ..ItemClock::default() })
        };
        self.record.items = self.settings.checklist.iter().map(clock).collect();
        let items = &self.record.items;
        self.notebook.sightings.retain(|seen| items.iter().any(|clock| clock.key == seen.number));
    }

    fn checklist(&self) -> impl Iterator<Item = (&ChecklistItem, &ItemClock)> {
        self.settings.checklist.iter().zip(&self.record.items)
    }

    /// The first beat of `period` that an item has not had.
    fn beat_after(&self, clock: &ItemClock, period: SignedDuration, from: Timestamp) -> Timestamp {
        let earliest = clock.last.when().map_or(clock.added_at.instant(), |last| last + period / 2);
        self.beat_from(earliest.max(from), period)
    }

    fn item_due(&self, item: &ChecklistItem, clock: &ItemClock) -> Timestamp {
        if let Some(every) = item.every {
            return self.beat_after(clock, every.get(), Timestamp::MIN);
        }
        let (owner, terms) = (self.owner(), &self.terms);
        let long_away = owner.stage_start(|stage| stage.fewer_checks);
        let away = owner.stage(self.now).backs_off.then(|| owner.silent_since() + FRESH);
        let mut due = self.beat_after(clock, terms.checklist_fresh, Timestamp::MIN);
        for (from, period) in [(away, terms.checklist_away), (long_away, terms.checklist_long_away)]
        {
            if let Some(from) = from.filter(|from| *from <= due) {
                due = self.beat_after(clock, period, from);
            }
        }
        due
    }

    fn probe_due(&self, item: &ChecklistItem, clock: &ItemClock) -> Timestamp {
        match (item.every, clock.last.when()) {
            (Some(every), Some(_)) => self.beat_after(clock, every.get(), Timestamp::MIN),
            (None, Some(last)) => last + self.sleep_after(last),
            (_, None) => self.beat_after(clock, self.terms.min_sleep, Timestamp::MIN),
        }
    }

    fn probes(&self) -> impl Iterator<Item = (&ChecklistItem, &ItemClock)> {
        self.checklist().filter(|(item, _)| item.probe.is_some())
    }

    pub(super) fn next_probe(&self) -> Option<Timestamp> {
        self.probes().map(|(item, clock)| self.probe_due(item, clock)).min()
    }

    /// The probes to look at now, each with its item's key.
    pub fn due_probes(&self) -> Vec<(u64, &Probe)> {
        self.probes()
            .filter(|(item, clock)| self.probe_due(item, clock) <= self.now)
            .filter_map(|(item, clock)| Some((clock.key, item.probe.as_ref()?)))
            .collect()
    }

    pub fn record_looks(&mut self, looks: &[(u64, String)]) {
        let mut changed = false;
        for (key, output) in looks {
            for clock in self.record.items.iter_mut().filter(|clock| clock.key == *key) {
                (clock.last, clock.output) = (stamp(self.now), digest(&[output]));
                self.notebook.sightings.retain(|seen| seen.number != *key);
                if clock.output != clock.seen {
                    let text = clip(output, NEWS_BYTES / 2);
                    self.notebook.sightings.push(Jotting { number: *key, at: clock.last, text });
                    changed = true;
                }
            }
        }
        if !changed {
            self.log_skip(WakeKind::Check, "", TurnReason::ProbeUnchanged);
        }
    }

    pub(super) fn next_check(&self) -> Option<Timestamp> {
        let created = self.record.created_at.instant();
        let last = self.record.last_check.when();
        let soonest = last.map_or(created, |last| last + self.terms.min_sleep);
        let rested = last.map_or(created, |last| last + self.sleep_after(last));

        let items = self.checklist().filter_map(|(item, clock)| match (&item.probe, item.every) {
            (Some(_), _) if clock.output == clock.seen => None,
            (Some(_), _) if clock.last.when() > last => Some(soonest.max(clock.last.instant())),
            // The agent was called about this change, and failed.
            (Some(_), _) => Some(rested),
            (None, Some(_)) => Some(self.item_due(item, clock)),
            // The checklist's own periods already stretch with silence.
            (None, None) if self.sleeps_adaptively() => {
                Some(soonest.max(self.item_due(item, clock)))
            }
            (None, None) => Some(rested.max(self.item_due(item, clock))),
        });
        let observed = self.notebook.observations.first().map(|waiting| {
            rested.max(waiting.observation.as_ref().and_then(|seen| seen.at).instant())
        });
        let patience = if self.record.follow_ups > PROMPT_FOLLOW_UPS { rested } else { soonest };
        let follow_up = self.record.follow_up.when().map(|at| at.max(patience));
        let polled = matches!(self.decide_by(), DecideBy::Model | DecideBy::Webhook).then(|| {
            if last.is_some() { rested } else { self.beat_from(created, self.sleep_after(created)) }
        });
        let own = follow_up.into_iter().chain(polled);
        let own = own.filter(|at| !self.owner().in_standby(self.now.max(*at)));
        items.chain(observed).chain(own).min()
    }

    /// A check of all that is due now or, if `asked`, of the whole checklist.
    pub(super) fn check_intent(&self, base: TurnIntent, asked: bool) -> TurnIntent {
        let (mut items, mut due, mut changed) = (Vec::new(), false, false);
        let mut room = Room(NEWS_BYTES);
        for (item, clock) in self.checklist() {
            let sighting = self.notebook.sightings.iter().find(|seen| seen.number == clock.key);
            if sighting.is_some_and(|seen| room.take(&seen.text)) {
                changed = true;
            } else if sighting.is_none()
                && (asked || item.probe.is_none() && self.item_due(item, clock) <= self.now)
            {
                due = true;
            } else {
                continue;
            }
            items.push(clock.key);
        }
        let mut room = Room(NEWS_BYTES);
        let shown = self.notebook.observations.iter().take_while(|waiting| {
            waiting.observation.as_ref().is_some_and(|seen| room.take(&seen.text))
        });
        let observed = shown.last().map_or(0, |waiting| waiting.number);
        let follow_up = self.record.follow_up.when().is_some_and(|at| at <= self.now);

        let reasons: Vec<TurnReason> = [
            (asked, TurnReason::Asked),
            (observed > 0, TurnReason::Observation),
            (changed, TurnReason::ProbeChanged),
            (follow_up, TurnReason::FollowUp),
            (due && !asked, TurnReason::Checklist),
        ]
        .into_iter()
        .filter_map(|(holds, reason)| holds.then_some(reason))
        .collect();
        let reason = reasons.first().copied().unwrap_or(TurnReason::Decider);
        let more = reasons.iter().skip(1).flat_map(|reason| ["; ", in_words(*reason)]);
        TurnIntent {
            reason: reason.into(),
            explanation: std::iter::once(in_words(reason)).chain(more).collect(),
            items,
            observed,
            follow_up,
            ..base
        }
    }

    /// Moves the clocks as a check begins, so that one that fails is not repeated at once.
    pub(super) fn begin_check(&mut self, intent: &TurnIntent) {
        self.record.last_check = stamp(self.now);
        if intent.follow_up {
            self.record.follow_up = None;
        }
        for (item, clock) in self.settings.checklist.iter().zip(&mut self.record.items) {
            if item.probe.is_none() && intent.items.contains(&clock.key) {
                clock.last = stamp(self.now);
            }
        }
        self.choose_sleep();
    }

    /// Clears the news that a check covered. A check that failed leaves it for the next.
    pub(super) fn finish_check(&mut self, intent: &TurnIntent) {
        self.notebook.observations.retain(|waiting| waiting.number > intent.observed);
        self.notebook.sightings.retain(|seen| !intent.items.contains(&seen.number));
        for clock in self.record.items.iter_mut().filter(|clock| intent.items.contains(&clock.key))
        {
            clock.seen = clock.output;
        }
    }

    pub fn decide_by(&self) -> DecideBy {
        self.settings.decide.as_ref().map_or(DecideBy::Rules, |decide| decide.by())
    }

    /// The calls that a turn takes, if it `decides`: passes the decide stage first.
    pub fn calls_for(&self, decides: bool) -> u32 {
        let by_model = matches!(self.decide_by(), DecideBy::Model | DecideBy::RulesThenModel);
        1 + u32::from(decides && by_model)
    }
}

/// Bytes left in one part of a prompt. What does not fit waits for the next check.
struct Room(usize);

impl Room {
    fn take(&mut self, text: &str) -> bool {
        let left = self.0.checked_sub(text.len().max(128));
        self.0 = left.unwrap_or(self.0);
        left.is_some()
    }
}
