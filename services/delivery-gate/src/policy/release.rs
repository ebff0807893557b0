//! Which lanes go out together, what that costs the person, and when to look again.

use daybeat_proto::{
    records::v1::{Class, Desk, Lane, Losses, StillHeld, StoredDelivery},
    v1::{Rule, State},
};
use daybeat_runtime::INBOX;

use super::{
    admit::same_route,
    rules::{Judge, Until, Verdict},
    time::{DAY, HOUR, MINUTE, Micros, SECOND},
    view::{OutlookExt, View},
};

/// Lost messages that a digest names; it counts the rest.
pub const LOSS_LINES: usize = 10;
const MAX_UNANSWERED: usize = 100;
pub const PRESENCE_RETRY: Micros = 5 * SECOND;

/// Whether a delivery under `rule` is the one ordinary delivery that a person has at a time.
pub fn is_ordinary(rule: Rule) -> bool {
    matches!(rule, Rule::Open | Rule::Return)
}

fn is_judged(lane: &Lane) -> bool {
    lane.class() != Class::Scheduled && lane.unsifted == 0
}

pub fn rides_along(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Hold(Rule::Spacing | Rule::HourlyCap, _))
}

/// Takes the lanes of the next delivery out of the desk. What goes alone comes first; ordinary lanes
/// are taken only if `digests`.
pub fn take_next(
    desk: &mut Desk,
    view: &View,
    now: Micros,
    digests: bool,
) -> Option<StoredDelivery> {
    let judge = Judge::new(desk, view);
    let verdicts: Vec<_> =
        desk.lanes.iter().map(|lane| is_judged(lane).then(|| judge.verdict(lane, now))).collect();
    let free = desk.lanes.iter().zip(&verdicts).filter_map(|(lane, verdict)| match verdict {
        Some(Verdict::Go(rule)) if digests || !is_ordinary(*rule) => Some((lane, *rule)),
        _ => None,
    });
    let (lead, rule) = free.min_by_key(|(lane, rule)| {
        (*rule != Rule::Critical, is_ordinary(*rule), *rule != Rule::Return, lane.opened_at)
    })?;

    let joins = |verdict: Verdict| match verdict {
        Verdict::Go(other) if is_ordinary(rule) => is_ordinary(other),
        Verdict::Go(other) => other == rule,
        held => is_ordinary(rule) && rides_along(held),
    };
    let going: Vec<_> = desk
        .lanes
        .iter()
        .zip(verdicts)
        .map(|(lane, verdict)| match desk.guest {
            Some(_) => lane.id == lead.id,
            None => same_route(desk, lane, lead) && verdict.is_some_and(joins),
        })
        .collect();
    let mut going = going.into_iter();
    let mut lanes: Vec<_> = desk.lanes.extract_if(.., |_| going.next() == Some(true)).collect();
    // A digest too long to list whole must still show what needs a decision.
    lanes.sort_by_key(|lane| !lane.needs_decision);
    // The first lane says where the delivery goes, even if the channels are reordered before it does.
    if let Some(named) = lanes.iter().skip(1).find(|lane| !lane.channel.is_empty()) {
        lanes[0].channel = named.channel.clone();
    }
    Some(deliver(desk, view, lanes, rule, now))
}

/// Makes a delivery of `lanes`, which have left the desk, and counts it against the person's limits.
pub fn deliver(
    desk: &mut Desk,
    view: &View,
    lanes: Vec<Lane>,
    rule: Rule,
    now: Micros,
) -> StoredDelivery {
    let mut delivery = StoredDelivery {
        lanes,
        rule: rule.into(),
        state: State::Sending.into(),
        created_at: now,
        next_attempt: now,
        ..StoredDelivery::default()
    };
    delivery.previous = std::mem::replace(&mut desk.last_delivery, id(&delivery).to_owned());

    let limits = desk.limits.unwrap_or_default();
    match rule {
        // Nothing counts against a guest. Their messages only keep their order.
        Rule::Open if desk.guest.is_some() => desk.outstanding = id(&delivery).to_owned(),
        _ if desk.guest.is_some() => {}
        Rule::Reply => remember(&mut desk.replies, now, MINUTE),
        Rule::Critical => {
            remember(&mut desk.criticals, now, limits.critical_period);
            remember(&mut desk.interruptions, now, HOUR);
        }
        Rule::Open | Rule::Return => {
            remember(&mut desk.interruptions, now, HOUR);
            if desk.unanswered.len() == MAX_UNANSWERED {
                desk.unanswered.remove(0);
            }
            desk.unanswered.push(now);
            delivery.announces_standby =
                view.outlook().is_some_and(|outlook| outlook.stage(now).one_last_delivery)
                    && delivery.lanes.iter().any(|lane| lane.class() == Class::Routine);
            if delivery.announces_standby {
                desk.standby_told_at = now;
            }
            delivery.losses = desk.losses.take();
            delivery.still_held = still_held(desk, view, now);
            desk.outstanding = id(&delivery).to_owned();
        }
        _ => {}
    }

    if rule == Rule::Muted
        || has_only_inbox(desk)
        || delivery.lanes.iter().any(|lane| lane.channel == INBOX)
    {
        INBOX.clone_into(&mut delivery.channel);
        finish(desk, &mut delivery, State::Delivered, now);
    }
    delivery
}

/// A guest has no inbox.
pub fn has_only_inbox(desk: &Desk) -> bool {
    desk.guest.is_none() && desk.recipient.as_ref().is_some_and(|it| it.channels.is_empty())
}

pub fn id(delivery: &StoredDelivery) -> &str {
    delivery.lanes.first().map_or("", |lane| &lane.id)
}

pub fn total(delivery: &StoredDelivery) -> u32 {
    delivery.lanes.iter().map(|lane| lane.count).sum()
}

pub fn finish(desk: &mut Desk, delivery: &mut StoredDelivery, state: State, now: Micros) {
    delivery.set_state(state);
    delivery.finished_at = now;
    (delivery.next_attempt, delivery.claimed_until, delivery.waits_until) = (0, 0, 0);
    delivery.set_waits_for(Rule::Unspecified);
    if desk.outstanding == id(delivery) {
        desk.outstanding.clear();
    }
    desk.put_off.retain(|it| it.delivery != id(delivery));
    // What it was to tell the person is still untold.
    if state != State::Delivered
        && let Some(untold) = delivery.losses.take()
    {
        add_losses(desk, untold);
    }
}

pub fn add_losses(desk: &mut Desk, more: Losses) {
    if desk.guest.is_some() {
        return;
    }
    let losses = desk.losses.get_or_insert_default();
    losses.expired = losses.expired.saturating_add(more.expired);
    losses.failed = losses.failed.saturating_add(more.failed);
    for (lines, more) in [
        (&mut losses.expired_lines, more.expired_lines),
        (&mut losses.failed_lines, more.failed_lines),
    ] {
        lines.extend(more);
        lines.truncate(LOSS_LINES);
    }
}

/// Adds `now` to a history and forgets what is older than `period`.
pub fn remember(history: &mut Vec<Micros>, now: Micros, period: Micros) {
    history.retain(|at| *at > now - period);
    history.push(now);
}

fn still_held(desk: &Desk, view: &View, now: Micros) -> Vec<StillHeld> {
    let judge = Judge::new(desk, view);
    let mut groups = Vec::<StillHeld>::new();
    for lane in &desk.lanes {
        let (rule, until) = match judge.verdict(lane, now) {
            _ if lane.class() == Class::Scheduled => (Rule::NotBefore, 0),
            Verdict::Hold(rule, _) => (rule, judge.earliest(lane, now).instant().unwrap_or(0)),
            Verdict::Go(_) => continue,
        };
        match groups.iter_mut().find(|group| group.rule() == rule) {
            Some(group) => {
                (group.count, group.until) = (group.count + lane.count, group.until.min(until))
            }
            None => groups.push(StillHeld { count: lane.count, rule: rule.into(), until }),
        }
    }
    groups
}

/// The earliest that `lane` can go from `at` on, by itself or along with another lane.
pub fn deliver_at(judge: Judge<'_>, lane: &Lane, at: Micros) -> Until {
    let own = judge.earliest(lane, at);
    let carriers = judge.desk.lanes.iter().filter(|other| {
        other.id != lane.id && is_judged(other) && same_route(judge.desk, other, lane)
    });
    let rides = carriers.filter_map(|other| {
        let Until::At(then) = judge.earliest(other, at) else { return None };
        let is_digest =
            !matches!(judge.verdict(other, then), Verdict::Go(rule) if !is_ordinary(rule));
        (is_digest && rides_along(judge.verdict(lane, then))).then_some(then)
    });
    match rides.min() {
        Some(then) if own.instant().is_none_or(|alone| then < alone) => Until::At(then),
        _ => own,
    }
}

/// The earliest that any lane can go, leaving aside messages whose own time has not come.
pub fn next_delivery(desk: &Desk, view: &View, now: Micros) -> Option<Micros> {
    let judge = Judge::new(desk, view);
    let earliest =
        |lane| if let Until::At(at) = judge.earliest(lane, now) { Some(at) } else { None };
    desk.lanes.iter().filter(|lane| is_judged(lane)).filter_map(earliest).min()
}

/// When the lanes next need a look, and whether a critical message or a reply is waiting.
pub fn next_look(desk: &Desk, view: &View, now: Micros) -> (Option<Micros>, bool) {
    let judge = Judge::new(desk, view);
    let look = |lane: &Lane| {
        if lane.unsifted > 0 {
            return Some(now);
        }
        // New zone data or holidays send no event, so whatever waits is judged afresh each day.
        let daily = now + DAY - (now - lane.opened_at).rem_euclid(DAY);
        match (judge.earliest(lane, now), view) {
            (Until::Event, View::Unreachable) => Some(now + PRESENCE_RETRY),
            // It waits only for the outstanding delivery, whose end brings a look.
            (Until::At(at), _)
                if at == now
                    && judge.verdict(lane, now)
                        == Verdict::Hold(Rule::BehindDelivery, Until::Event) =>
            {
                Some(daily)
            }
            (Until::Beyond(at), _) if at == now => Some(now + PRESENCE_RETRY),
            (until, _) => Some(until.instant().map_or(daily, |at| at.min(daily))),
        }
    };
    let judged =
        || desk.lanes.iter().filter(|lane| lane.class() != Class::Scheduled || lane.unsifted > 0);
    (
        judged().filter_map(look).min(),
        judged().any(|lane| matches!(lane.class(), Class::Critical | Class::Reply)),
    )
}
