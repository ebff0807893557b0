//! The gate's rules, in order. Those about a single message (SILENT, EXPIRED, NOT_BEFORE, MUTED) are
//! in `admit`; these judge a whole lane.

use daybeat_proto::{
    records::v1::{Class, Desk, Lane, Limits},
    v1::{Outlook, Rule},
};

use super::{
    admit::notifies_nobody,
    time::{HOUR, MINUTE, Micros, SECOND, length, micros},
    view::{OutlookExt, View},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Go(Rule),
    Hold(Rule, Until),
}

/// The first instant at which a hold may end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Until {
    At(Micros),
    /// The outlook does not reach this instant, so nothing is known from there on.
    Beyond(Micros),
    /// Something must happen first: the person returns, or a service answers.
    Event,
}

impl Until {
    pub fn instant(self) -> Option<Micros> {
        match self {
            Self::At(at) | Self::Beyond(at) => Some(at),
            Self::Event => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub desk: &'a Desk,
    pub view: &'a View,
    /// Whether the limits on how much is sent apply. A retry was counted when its delivery was made.
    pub paced: bool,
}

impl<'a> Judge<'a> {
    pub fn new(desk: &'a Desk, view: &'a View) -> Self {
        Self { desk, view, paced: true }
    }

    pub fn limits(&self) -> Limits {
        self.desk.limits.unwrap_or_default()
    }

    /// The first rule that applies.
    pub fn verdict(&self, lane: &Lane, at: Micros) -> Verdict {
        let mut first = None;
        let go = self.walk(lane, at, &mut |rule, until| {
            first.get_or_insert(Verdict::Hold(rule, until));
        });
        first.unwrap_or(Verdict::Go(go))
    }

    /// Every rule that holds the lane, in order.
    pub fn holds(&self, lane: &Lane, at: Micros) -> Vec<Rule> {
        let mut rules = Vec::new();
        self.walk(lane, at, &mut |rule, _| rules.push(rule));
        rules
    }

    /// The earliest that the lane can go by itself, from `at` on, if the person stays silent.
    pub fn earliest(&self, lane: &Lane, mut at: Micros) -> Until {
        loop {
            match self.verdict(lane, at) {
                Verdict::Go(_) | Verdict::Hold(Rule::BehindDelivery, Until::Event) => {
                    return Until::At(at);
                }
                Verdict::Hold(_, Until::At(later)) => at = later.max(at + 1),
                Verdict::Hold(_, until) => return until,
            }
        }
    }

    /// Reports each hold, and returns the rule under which the lane goes if there is none.
    fn walk(&self, lane: &Lane, at: Micros, hold: &mut impl FnMut(Rule, Until)) -> Rule {
        let (desk, limits) = (self.desk, self.limits());

        if notifies_nobody(desk, lane) {
            return Rule::Muted;
        }

        if lane.class() == Class::Critical && desk.recipient.is_some() {
            let free = next_free(&desk.criticals, limits.critical_burst, limits.critical_period)
                .min(lane.opened_at + limits.critical_bundle_wait);
            if self.paced && at < free {
                hold(Rule::Critical, Until::At(free));
            }
            return Rule::Critical;
        }

        let Some(outlook) = self.view.outlook() else {
            hold(Rule::PresenceUnknown, Until::Event);
            return Rule::Open;
        };

        if lane.class() == Class::Reply && is_reply_time(outlook, &limits, at) {
            let free = next_free(&desk.replies, limits.replies_per_minute, MINUTE);
            if self.paced && at < free {
                hold(Rule::Reply, Until::At(free));
            }
            return Rule::Reply;
        }

        if at < desk.snoozed_until {
            hold(Rule::Snoozed, Until::At(desk.snoozed_until));
        }

        let requested = lane.class() == Class::Requested;
        if requested && at < lane.on_time_until {
            return Rule::Requested;
        }

        let Some(span) = outlook.span(at) else {
            hold(Rule::PresenceUnknown, Until::Beyond(at));
            return Rule::Open;
        };
        let span_end = Until::At(span.end * SECOND);

        if requested {
            if span.quiet {
                hold(Rule::QuietHours, span_end);
            }
            return Rule::Requested;
        }

        if span.blackout {
            hold(Rule::Blackout, span_end);
        }

        let returning = lane.returning && outlook.is_online(at);
        if !returning {
            let routine = lane.class() == Class::Routine;
            let business = routine && !lane.waking_hours;
            let stage = outlook.stage(at);
            if self.paced
                && routine
                && stage.one_last_delivery
                && desk.standby_told_at >= micros(stage.from)
            {
                hold(Rule::Standby, Until::Event);
            }
            let calendar = [
                (span.quiet, Rule::QuietHours),
                (span.time_off, Rule::TimeOff),
                (span.holiday && business, Rule::Holiday),
                (span.day_off && business, Rule::DayOff),
                (span.off_hours && business, Rule::OffHours),
            ];
            for (_, rule) in calendar.into_iter().filter(|(applies, _)| *applies) {
                hold(rule, span_end);
            }
            if self.paced {
                let spaced = desk
                    .interruptions
                    .last()
                    .map_or(0, |last| last + self.spacing(outlook, routine, at));
                if at < spaced {
                    // The next tier may space differently.
                    hold(
                        Rule::Spacing,
                        Until::At(outlook.next_stage(at).map_or(spaced, |next| next.min(spaced))),
                    );
                }
                let free = next_free(&desk.interruptions, limits.hourly_cap, HOUR);
                if at < free {
                    hold(Rule::HourlyCap, Until::At(free));
                }
            }
        }

        if self.paced {
            let ahead = desk.put_off.iter().filter(|it| !it.stands_aside || it.until <= at);
            match ahead.map(|it| it.until).max() {
                Some(attempt) if at < attempt => hold(Rule::BehindDelivery, Until::At(attempt)),
                None if desk.outstanding.is_empty() => {}
                _ => hold(Rule::BehindDelivery, Until::Event),
            }
        }
        if returning { Rule::Return } else { Rule::Open }
    }

    /// The gap that must follow the last interruption, with the tiers that begin before it is over.
    pub fn whole_spacing(&self, outlook: &Outlook, routine: bool, mut at: Micros) -> Micros {
        let last = self.desk.interruptions.last().copied().unwrap_or(0);
        let mut gap = self.spacing(outlook, routine, at);
        while let Some(next) = outlook.next_stage(at).filter(|next| *next <= last + gap) {
            (at, gap) = (next, gap.max(self.spacing(outlook, routine, next)));
        }
        gap
    }

    /// The gap that must follow an interruption.
    fn spacing(&self, outlook: &Outlook, routine: bool, at: Micros) -> Micros {
        let (stage, limits) = (outlook.stage(at), self.limits());
        if !routine {
            return length(stage.same_day_spacing);
        }
        let base = length(stage.routine_spacing);
        let unanswered = if stage.backs_off { self.desk.unanswered.len() as u32 } else { 0 };
        let doublings = unanswered.checked_div(limits.back_off_after).unwrap_or(0);
        doubled(base, doublings, limits.max_spacing)
    }
}

/// `base` doubled `times`, up to `ceiling`. A ceiling never shortens the base.
pub fn doubled(base: Micros, times: u32, ceiling: Micros) -> Micros {
    base.saturating_mul(1 << times.min(40)).min(ceiling).max(base)
}

pub fn is_reply_time(outlook: &Outlook, limits: &Limits, at: Micros) -> bool {
    outlook.last_activity.is_some()
        && (at < micros(outlook.last_activity) + limits.reply_window || outlook.is_online(at))
}

/// From when fewer than `limit` of the `recent` instants lie within the last `period`.
fn next_free(recent: &[Micros], limit: u32, period: Micros) -> Micros {
    recent.len().checked_sub(limit.max(1) as usize).map_or(0, |index| recent[index] + period)
}
