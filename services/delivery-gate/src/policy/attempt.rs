//! Whether a delivery is tried now, on which channel, and what follows a failure.

use daybeat_proto::{
    records::v1::{Desk, FailedAttempt, Lane, Progress, PutOff, StoredDelivery},
    v1::{Channel, Rule, State},
};
use daybeat_runtime::id;
use prost::Message;

use super::{
    release::{self, PRESENCE_RETRY, has_only_inbox, is_ordinary, remember, rides_along},
    rules::{Judge, Until, Verdict, doubled},
    time::{HOUR, MINUTE, Micros, SECOND},
    view::View,
};

/// A delivery that waits is looked at this often, in case what it waits for has changed.
const RECHECK: Micros = 15 * MINUTE;
/// A claim outlasts the attempt's time-out by this, for the wait for a slot and the commit after.
pub const CLAIM_MARGIN: Micros = 2 * SECOND;
const KEPT_FAILURES: usize = 10;
/// A channel that asks for a longer wait than this is passed over, if the person has another.
const LONG_WAIT: Micros = 5 * MINUTE;

#[derive(Debug, PartialEq)]
pub enum Step {
    Try(Box<Channel>),
    /// The person has no channel left, so standing in their inbox is delivery.
    Inbox,
    /// Look again then.
    Wait(Micros),
    GiveUp,
}

pub enum Outcome {
    Confirmed,
    /// A part was confirmed, and more follow.
    Advanced(Progress),
    Failed(Setback),
    /// The destination had no free slot or turn, so nothing was tried.
    Deferred,
    /// The destination has asked to be left alone until then.
    Paused(Micros),
}

impl Outcome {
    /// Whether the destination will not take it until someone acts.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Failed(setback) if setback.permanent || setback.gone)
    }
}

/// How an attempt failed.
#[derive(Clone, Debug, Default)]
pub struct Setback {
    pub error: String,
    pub retry_after: Option<Micros>,
    /// The endpoint wants nothing more, ever.
    pub gone: bool,
    /// The same attempt would fail again until someone acts.
    pub permanent: bool,
    /// It is the thread that does not take it.
    pub thread_gone: bool,
}

impl Setback {
    pub fn permanent(error: String) -> Self {
        Self { permanent: true, ..error.into() }
    }
}

impl From<String> for Setback {
    fn from(error: String) -> Self {
        Self { error, ..Self::default() }
    }
}

pub fn is_urgent(delivery: &StoredDelivery) -> bool {
    matches!(delivery.rule(), Rule::Critical | Rule::Reply | Rule::Released)
}

pub fn next_attempt(delivery: &StoredDelivery) -> Micros {
    delivery.next_attempt.max(delivery.waits_until)
}

fn deadline(delivery: &StoredDelivery, desk: &Desk) -> Micros {
    delivery.created_at + delivery.held_for + desk.limits.unwrap_or_default().give_up_after
}

/// When to look at a delivery that no rule holds. A channel that asked for a wait may be replaced.
pub fn next_look(delivery: &StoredDelivery, desk: &Desk, now: Micros) -> Micros {
    let look = delivery.next_attempt.max(delivery.waits_until.min(now + RECHECK));
    let deadline = deadline(delivery, desk);
    if now < deadline { look.min(deadline) } else { look }
}

pub fn next_step(delivery: &mut StoredDelivery, desk: &mut Desk, view: &View, now: Micros) -> Step {
    let step = decide(delivery, desk, view, now);
    note_wait(delivery, desk, now);
    step
}

fn decide(delivery: &mut StoredDelivery, desk: &mut Desk, view: &View, now: Micros) -> Step {
    if let since @ 1.. = std::mem::take(&mut delivery.held_since) {
        delivery.held_for += (now - since).max(0);
    }
    let usable = usable_channel(delivery, desk, 0, now).cloned();
    let is_stranded = usable.is_none() && !has_only_inbox(desk);
    // One that was never tried, because Daybeat was down, still gets its try.
    if (delivery.failures > 0 || is_stranded) && now >= deadline(delivery, desk) {
        return Step::GiveUp;
    }

    delivery.set_waits_for(Rule::Unspecified);
    delivery.waits_until = usable.as_ref().map_or(0, |it| asked_until(delivery, it, 0, now));
    if now < next_attempt(delivery) {
        return Step::Wait(next_look(delivery, desk, now));
    }

    if let Some((rule, until)) = hold(delivery, desk, view, now) {
        delivery.set_waits_for(rule);
        (delivery.waits_until, delivery.held_since) = (until.instant().unwrap_or(0), now);
        let pause = if matches!(view, View::Unreachable) { PRESENCE_RETRY } else { RECHECK };
        return Step::Wait(
            until.instant().filter(|at| *at > now).map_or(now + pause, |at| at.min(now + pause)),
        );
    }
    if is_stranded {
        return Step::Wait(deadline(delivery, desk).min(now + RECHECK));
    }

    // An interruption counts from its first attempt, which downtime may have put off.
    if delivery.failures == 0
        && is_ordinary(delivery.rule())
        && now - delivery.created_at > MINUTE
        && desk.guest.is_none()
    {
        desk.interruptions.retain(|at| *at != delivery.created_at);
        remember(&mut desk.interruptions, now, HOUR);
        delivery.created_at = now;
    }
    if delivery.failures == 0 {
        delivery.held_for = delivery.held_for.min(now - delivery.created_at);
    }
    usable.map_or(Step::Inbox, |channel| Step::Try(Box::new(channel)))
}

/// Tells the desk when an ordinary delivery is next tried, since later messages wait behind it. One
/// that waits only for its window stands aside, but not for a guest, whose messages keep their order.
fn note_wait(delivery: &StoredDelivery, desk: &mut Desk, now: Micros) {
    if !is_ordinary(delivery.rule()) {
        return;
    }
    let (id, mut until) = (release::id(delivery), next_attempt(delivery));
    if delivery.waits_for() == Rule::Unspecified && delivery.failures > 0 {
        until = until.min(deadline(delivery, desk));
    }
    let stands_aside = now < until
        && desk.guest.is_none()
        && !matches!(delivery.waits_for(), Rule::Unspecified | Rule::Spacing | Rule::HourlyCap);
    if stands_aside && desk.outstanding == id {
        desk.outstanding.clear();
    }
    desk.put_off.retain(|it| it.delivery != id);
    if now < until || desk.outstanding != id {
        desk.put_off.push(PutOff { delivery: id.to_owned(), until, stands_aside });
    }
}

/// The snooze, blackout or window that keeps the delivery back now. Its strictest lane decides.
fn hold(delivery: &StoredDelivery, desk: &Desk, view: &View, now: Micros) -> Option<(Rule, Until)> {
    let judge = Judge { paced: false, ..Judge::new(desk, view) };
    let late_after = judge.limits().late_after;
    let is_wanted_now =
        delivery.rule() == Rule::Released && now <= delivery.created_at + late_after;
    if desk.recipient.is_some() && (is_wanted_now || delivery.rule() == Rule::Shadow) {
        return None;
    }
    let returning = delivery.rule() == Rule::Return || desk.returned_at > delivery.created_at;
    let lanes =
        || delivery.lanes.iter().map(|lane| Lane { returning, tail: Vec::new(), ..lane.clone() });
    let hold_of = |judge: Judge<'_>, lane: &Lane| match judge.verdict(lane, now) {
        Verdict::Go(_) => None,
        Verdict::Hold(rule, _) => Some((rule, judge.earliest(lane, now))),
    };
    let closed = lanes().find_map(|lane| hold_of(judge, &lane));
    let stood_aside = is_ordinary(delivery.rule()) && desk.outstanding != release::id(delivery);
    if closed.is_some() || !stood_aside || delivery.failures > 0 {
        return closed;
    }

    // Its interruption is still to come, and must keep its distance from those that overtook it.
    let mut others = Desk {
        outstanding: String::new(),
        put_off: Vec::new(),
        standby_told_at: 0,
        ..desk.clone()
    };
    others.interruptions.retain(|at| *at != delivery.created_at);
    let judge = Judge::new(&others, view);
    if !lanes().all(|lane| rides_along(judge.verdict(&lane, now))) {
        return None;
    }
    lanes().filter_map(|lane| hold_of(judge, &lane)).min_by_key(|(_, until)| until.instant())
}

/// In a cycle from `skip` places after the current channel, the first that is not gone and has not
/// asked for a long wait. If all have asked, the one whose wait ends first.
fn usable_channel<'a>(
    delivery: &StoredDelivery,
    desk: &'a Desk,
    skip: usize,
    now: Micros,
) -> Option<&'a Channel> {
    let channels = &desk.recipient.as_ref()?.channels;
    let named = delivery.lanes.first().map_or("", |lane| &lane.channel);
    let current = if delivery.channel.is_empty() { named } else { &delivery.channel };
    let place = channels.iter().position(|channel| channel.name == current).unwrap_or(0);
    let cycle = channels.iter().cycle().skip(place + skip).take(channels.len());
    let there = cycle.filter(|channel| {
        desk.gone_channels.is_empty() || !desk.gone_channels.contains(&fingerprint(channel))
    });
    there.min_by_key(|channel| asked_until(delivery, channel, patience(delivery), now))
}

/// The longest wait for a channel that the delivery prefers to trying another.
fn patience(delivery: &StoredDelivery) -> Micros {
    if delivery.rule() == Rule::Critical { 0 } else { LONG_WAIT }
}

/// The end of a wait of over `least` that `channel`, as it is set up now, asked for; 0 once it is over.
fn asked_until(delivery: &StoredDelivery, channel: &Channel, least: Micros, now: Micros) -> Micros {
    let waits = delivery.failed_attempts.iter().filter(|failed| {
        now.max(failed.at + least) < failed.retry_at && failed.fingerprint == fingerprint(channel)
    });
    waits.map(|failed| failed.retry_at).max().unwrap_or(0)
}

pub fn fingerprint(channel: &Channel) -> String {
    id::derived("", &[&String::from_utf8_lossy(&channel.encode_to_vec())])
}

/// Takes in what came of an attempt on `channel`.
pub fn note_outcome(
    delivery: &mut StoredDelivery,
    desk: &mut Desk,
    channel: &Channel,
    outcome: &Outcome,
    now: Micros,
) {
    match outcome {
        Outcome::Confirmed => {
            delivery.channel.clone_from(&channel.name);
            release::finish(desk, delivery, State::Delivered, now);
        }
        Outcome::Failed(setback) => note_failure(delivery, desk, channel, setback, now),
        Outcome::Advanced(progress) => note_progress(delivery, progress, now),
        Outcome::Deferred => defer(delivery, now),
        Outcome::Paused(until) => postpone(delivery, *until),
    }
    if matches!(outcome, Outcome::Failed(_) | Outcome::Paused(_)) {
        note_wait(delivery, desk, now);
    }
}

/// Puts a delivery off because its destination is busy, for longer the longer it has waited.
fn defer(delivery: &mut StoredDelivery, now: Micros) {
    delivery.claimed_until = 0;
    delivery.next_attempt = now + ((now - delivery.created_at) / 4).clamp(SECOND, MINUTE);
}

/// Puts a delivery off because its destination has asked to be left alone, which is no failure.
fn postpone(delivery: &mut StoredDelivery, until: Micros) {
    (delivery.claimed_until, delivery.waits_until) = (0, until);
}

/// A channel has confirmed a part, and the next follows at once.
fn note_progress(delivery: &mut StoredDelivery, progress: &Progress, now: Micros) {
    delivery.progress.retain(|earlier| earlier.channel != progress.channel);
    delivery.progress.push(progress.clone());
    delivery.channel.clone_from(&progress.channel);
    delivery.failures_here = 0;
    (delivery.claimed_until, delivery.next_attempt) = (0, now);
}

/// Whether the delivery tries another channel rather than `wait` for one that is rate-limited.
pub fn can_go_round(delivery: &StoredDelivery, desk: &Desk, wait: Micros) -> bool {
    wait > patience(delivery) && desk.recipient.as_ref().is_some_and(|it| it.channels.len() > 1)
}

fn note_failure(
    delivery: &mut StoredDelivery,
    desk: &mut Desk,
    channel: &Channel,
    setback: &Setback,
    now: Micros,
) {
    let limits = desk.limits.unwrap_or_default();
    delivery.claimed_until = 0;
    delivery.failures += 1;
    delivery.failures_here =
        if delivery.channel == channel.name { delivery.failures_here + 1 } else { 1 };
    delivery.channel.clone_from(&channel.name);
    // A wait that is not over must not be forgotten.
    if delivery.failed_attempts.len() >= KEPT_FAILURES
        && let Some(oldest) = delivery.failed_attempts.iter().position(|it| it.retry_at <= now)
    {
        delivery.failed_attempts.remove(oldest);
    }
    delivery.failed_attempts.push(FailedAttempt {
        at: now,
        channel: channel.name.clone(),
        error: setback.error.clone(),
        retry_at: setback.retry_after.map_or(0, |wait| now + wait),
        fingerprint: setback.retry_after.map(|_| fingerprint(channel)).unwrap_or_default(),
    });
    if setback.gone && !desk.gone_channels.contains(&fingerprint(channel)) {
        desk.gone_channels.push(fingerprint(channel));
    }

    let critical = delivery.rule() == Rule::Critical;
    let mut pause =
        doubled(limits.retry_after, delivery.failures - 1, limits.max_retry_after).max(1);
    if (critical
        || setback.gone
        || setback.permanent
        || delivery.failures_here >= limits.next_channel_after)
        && let Some(next) = usable_channel(delivery, desk, 1, now)
    {
        // A critical message goes round its channels once without pausing.
        let channels = desk.recipient.as_ref().map_or(0, |recipient| recipient.channels.len());
        if critical && next.name != channel.name && (delivery.failures as usize) < channels {
            pause = 0;
        }
        // Waiting would not mend this channel, and the next has not been tried.
        if setback.permanent
            && (delivery.failures as usize) < channels * limits.next_channel_after.max(1) as usize
            && delivery.failed_attempts.iter().all(|failed| failed.channel != next.name)
        {
            pause = 0;
        }
        delivery.channel.clone_from(&next.name);
        delivery.failures_here = 0;
    }
    delivery.next_attempt = now + pause;
    delivery.waits_until = usable_channel(delivery, desk, 0, now)
        .map_or(0, |next| asked_until(delivery, next, 0, now));
}
