//! What becomes of one message as it arrives, and again when its own time comes.

use daybeat_anchor::silence;
use daybeat_proto::{
    records::v1::{Class, Desk, Lane, StoredMessage},
    v1::{ReplyRoute, Rule, State, Submission, Urgency},
};
use daybeat_runtime::{
    INBOX, Result,
    input::{MAX_LABEL, MAX_TEXT, check_id, check_size, excerpt, invalid},
};
use tonic::Status;

use super::{
    oncall,
    rules::is_reply_time,
    time::{Micros, micros},
    view::View,
};

const MAX_REASON: usize = 2048;
const MAX_ATTACHMENTS: usize = 20;
const MAX_LINK: usize = 2048;
/// Each channel and thread with something held takes room in the person's record.
const MAX_LANES: usize = 500;
/// Past this many, each thread of a storm would be an interruption of its own.
const MAX_CRITICAL_LANES: usize = 32;
/// From this many lanes on, reminders that are held past their time stop getting one each.
const CROWDED: usize = 32;

/// Checks all that needs no look-up, and spells defaults out so that equal messages compare equal.
pub fn check(submission: &mut Submission) -> Result<()> {
    let is_person = submission.guest.is_none() && oncall::rotation(&submission.to).is_none();
    if !is_person && !submission.channel.is_empty() {
        return Err(invalid("channel", "names a channel of a person; leave it out"));
    }
    check_size("text", &submission.text, MAX_TEXT)?;
    check_size("reason", &submission.reason, MAX_REASON)?;
    for (field, label) in [
        ("idempotency_key", &submission.idempotency_key),
        ("collapse_key", &submission.collapse_key),
        ("topic", &submission.topic),
        ("channel", &submission.channel),
        ("thread", &submission.thread),
        ("subject", &submission.subject),
    ] {
        check_size(field, label, MAX_LABEL)?;
    }
    match Urgency::try_from(submission.urgency) {
        Err(_) => return Err(invalid("urgency", "must be ROUTINE, SAME_DAY or CRITICAL")),
        Ok(Urgency::Unspecified) => submission.set_urgency(Urgency::Routine),
        Ok(Urgency::Critical) if submission.reason.trim().is_empty() => {
            return Err(invalid(
                "reason",
                "a critical message needs a reason; say why it cannot wait",
            ));
        }
        Ok(_) => {}
    }
    if let Some(approval) = &submission.approval {
        check_id("approval.agent", &approval.agent)?;
        submission.needs_decision = true;
    }
    if submission.attachments.len() > MAX_ATTACHMENTS {
        return Err(invalid(
            "attachments",
            format_args!("a message carries at most {MAX_ATTACHMENTS} links"),
        ));
    }
    for (index, link) in submission.attachments.iter().enumerate() {
        check_size(format_args!("attachments[{index}]"), link, MAX_LINK)?;
        let is_web = link.starts_with("https://") || link.starts_with("http://");
        if !is_web || link.contains(|letter: char| letter.is_whitespace() || letter.is_control()) {
            return Err(invalid(
                format_args!("attachments[{index}]"),
                "must be an http or https URL with no spaces",
            ));
        }
    }
    if submission.expires_at.is_some() && micros(submission.expires_at) <= start(submission) {
        return Err(invalid(
            "expires_at",
            "must be later than not_before, or the message could never go",
        ));
    }
    Ok(())
}

pub fn key_in_use(agent: &str, kind: &str, id: &str) -> Status {
    Status::already_exists(format!(
        "idempotency_key: {agent} has used this key for a different {kind}, {id}; use a new key for new content"
    ))
}

pub fn check_known(to: &str, desk: &Desk, view: &View) -> Result<()> {
    match view {
        View::Missing => {
            Err(Status::not_found(format!("to: there is no person {to:?}; add them first")))
        }
        _ if desk.erasing => Err(Status::failed_precondition(format!(
            "to: {to} is being erased; if that was cut short, an admin can erase them again"
        ))),
        View::Known(outlook) if !outlook.guest_problem.is_empty() => {
            Err(Status::invalid_argument(&outlook.guest_problem))
        }
        View::Known(_) | View::Unreachable => Ok(()),
    }
}

pub fn check_recipient(submission: &Submission, desk: &Desk, view: &View) -> Result<()> {
    let Submission { to, channel, .. } = submission;
    check_known(to, desk, view)?;
    let Some(recipient) = &desk.recipient else { return Ok(()) };
    let names = || recipient.channels.iter().map(|channel| channel.name.as_str()).chain([INBOX]);
    if channel.is_empty() || names().any(|name| name == channel) {
        return Ok(());
    }
    let known = names().collect::<Vec<_>>().join(", ");
    Err(invalid("channel", format_args!("{to} has no channel {channel:?}; use one of {known}")))
}

/// Refuses a message that was just added to `desk` and must wait, if too much is waiting.
pub fn check_room(submission: &Submission, desk: &Desk) -> Result<()> {
    let to = &submission.to;
    let critical = submission.urgency() == Urgency::Critical;
    if let Some(limit) =
        desk.limits.map(|limits| limits.max_held).filter(|limit| !critical && held(desk) > *limit)
    {
        return Err(Status::resource_exhausted(format!(
            "{limit} messages are already held for {to}, which is the limit; withdraw some, or use a collapse_key"
        )));
    }
    if desk.guest.is_some() && desk.lanes.len() > MAX_LANES {
        return Err(Status::resource_exhausted(format!(
            "{MAX_LANES} messages are already held for this guest, which is the limit"
        )));
    }
    if !critical && desk.lanes.len() > MAX_LANES {
        return Err(Status::resource_exhausted(format!(
            "messages are already held for {to} on {MAX_LANES} channels and threads, which is the limit"
        )));
    }
    Ok(())
}

pub fn held(desk: &Desk) -> u32 {
    desk.lanes.iter().map(|lane| lane.count).sum()
}

/// The instant before which a message is not even judged; 0 if there is none.
pub fn start(submission: &Submission) -> Micros {
    micros(submission.not_before).max(micros(submission.requested_at))
}

/// The instants after `now` for which a message may have an alarm.
pub fn alarms_ahead(submission: &Submission, now: Micros) -> impl Iterator<Item = Micros> + use<> {
    [start(submission), micros(submission.expires_at)].into_iter().filter(move |at| *at > now)
}

pub fn submission(message: &StoredMessage) -> &Submission {
    static EMPTY: std::sync::LazyLock<Submission> = std::sync::LazyLock::new(Submission::default);
    message.submission.as_ref().unwrap_or(&EMPTY)
}

pub fn has_expired(submission: &Submission, now: Micros) -> bool {
    submission.expires_at.is_some() && micros(submission.expires_at) <= now
}

pub fn is_muted(submission: &Submission, desk: &Desk) -> bool {
    submission.urgency() != Urgency::Critical && desk.muted_topics.contains(&submission.topic)
}

/// How a digest names a message that never arrived.
pub fn first_line(message: &StoredMessage) -> String {
    let Submission { agent, text, .. } = submission(message);
    format!("{agent}: {}", excerpt(text, 100))
}

pub enum Placement {
    End(State, Rule),
    /// To the inbox only.
    Muted,
    /// In a lane like this one.
    Lane(Lane),
}

/// `arriving` is false when a scheduled message's time has come.
pub fn place(
    message: &StoredMessage,
    desk: &Desk,
    view: &View,
    now: Micros,
    arriving: bool,
) -> Placement {
    let submission = submission(message);
    if arriving && silence::strip(&submission.text).is_none() {
        return Placement::End(State::Dropped, Rule::Silent);
    }
    if has_expired(submission, now) {
        return Placement::End(State::Expired, Rule::Expired);
    }
    if now < start(submission) {
        let cancel_on_activity = submission.cancel_on_activity;
        return Placement::Lane(Lane {
            class: Class::Scheduled.into(),
            cancel_on_activity,
            opened_at: now,
            ..Lane::default()
        });
    }
    if is_muted(submission, desk) {
        return Placement::Muted;
    }
    let mut lane = lane_for(message, desk, view, now, arriving);
    if !lane.thread.is_empty() && must_leave_thread(desk, &lane, arriving) {
        lane.thread.clear();
    }
    Placement::Lane(lane)
}

/// Whether a lane's thread would be one too many, and its message cannot be refused: it is critical, or
/// was taken when it was scheduled.
fn must_leave_thread(desk: &Desk, like: &Lane, arriving: bool) -> bool {
    let peers = || desk.lanes.iter().filter(|lane| lane.class == like.class);
    let is_full = match like.class() {
        Class::Critical => peers().count() >= MAX_CRITICAL_LANES,
        _ => !arriving && desk.lanes.len() >= MAX_LANES,
    };
    is_full
        && desk.guest.is_none()
        && !peers().any(|lane| (&lane.channel, &lane.thread) == (&like.channel, &like.thread))
}

/// The lane that a message belongs in once it may be judged, at `at`.
pub fn lane_for(
    message: &StoredMessage,
    desk: &Desk,
    view: &View,
    at: Micros,
    arriving: bool,
) -> Lane {
    let submission = submission(message);
    let limits = desk.limits.unwrap_or_default();
    let is_reply = match view.outlook() {
        Some(outlook) => {
            (submission.reply && is_reply_time(outlook, &limits, at))
                || (arriving && outlook.online_with.contains(&submission.agent))
        }
        // The lane is judged again once the person's activity is known.
        None => submission.reply,
    };
    let class = match submission.urgency() {
        Urgency::Critical => Class::Critical,
        _ if is_reply => Class::Reply,
        _ if submission.requested_at.is_some() => Class::Requested,
        Urgency::SameDay => Class::SameDay,
        _ if submission.reply => Class::SameDay,
        _ => Class::Routine,
    };
    let asked_at = reply_route(submission, desk, view).filter(|_| is_reply || submission.reply);
    let (channel, thread) = asked_at
        .map_or((&submission.channel, &submission.thread), |route| (&route.channel, &route.thread));
    Lane {
        class: class.into(),
        channel: channel.clone(),
        thread: thread.clone(),
        cancel_on_activity: submission.cancel_on_activity,
        needs_decision: submission.needs_decision,
        waking_hours: class == Class::Routine && message.waking_hours,
        on_time_until: if class == Class::Requested {
            on_time_until(message, limits.late_after)
        } else {
            0
        },
        opened_at: at,
        ..Lane::default()
    }
}

/// Where the person last wrote to the sender, unless the message names a place or that channel is gone.
fn reply_route<'a>(submission: &Submission, desk: &Desk, view: &'a View) -> Option<&'a ReplyRoute> {
    if !submission.channel.is_empty() || !submission.thread.is_empty() {
        return None;
    }
    let mut routes = view.outlook()?.reply_routes.iter();
    let route = routes.find(|route| route.agent.is_empty() || route.agent == submission.agent)?;
    let channels = &desk.recipient.as_ref()?.channels;
    (route.channel.is_empty() || channels.iter().any(|channel| channel.name == route.channel))
        .then_some(route)
}

/// From when a requested message is late. A job's output is on time however long the job took.
pub fn on_time_until(message: &StoredMessage, late_after: Micros) -> Micros {
    let submission = submission(message);
    if submission.late { 0 } else { start(submission).max(message.created_at) + late_after.max(1) }
}

/// The lane that a message bound for one like `like` can share.
pub fn lane_to_join(desk: &Desk, view: &View, like: &Lane, now: Micros) -> Option<usize> {
    // A guest's messages are never merged, so each has a lane of its own.
    if desk.guest.is_some() {
        return None;
    }
    let held_until = match view {
        _ if desk.lanes.len() < CROWDED => now,
        View::Known(_) => now.max(desk.snoozed_until),
        View::Unreachable | View::Missing => Micros::MAX,
    };
    let traits =
        |lane: &Lane| (lane.class, lane.cancel_on_activity, lane.needs_decision, lane.waking_hours);
    desk.lanes.iter().position(|lane| {
        traits(lane) == traits(like)
            && (&lane.channel, &lane.thread) == (&like.channel, &like.thread)
            && (lane.on_time_until == like.on_time_until
                || lane.on_time_until.max(like.on_time_until) <= held_until)
    })
}

/// Whether two lanes lead to one place, with the person's channels as they are now.
pub fn same_route(desk: &Desk, one: &Lane, other: &Lane) -> bool {
    let is_first = |lane: &Lane| {
        let first = desk.recipient.as_ref().and_then(|recipient| recipient.channels.first());
        lane.channel.is_empty() || lane.channel == first.map_or(INBOX, |channel| &channel.name)
    };
    one.thread == other.thread && (one.channel == other.channel || is_first(one) && is_first(other))
}

/// Whether the lane goes to the inbox of someone who is notified elsewhere.
pub fn notifies_nobody(desk: &Desk, lane: &Lane) -> bool {
    lane.channel == INBOX && desk.recipient.as_ref().is_some_and(|it| !it.channels.is_empty())
}

/// What activity or a mute does to a held message that was there before it.
pub fn sift(message: &StoredMessage, class: Class, desk: &Desk) -> Option<Placement> {
    let submission = submission(message);
    if submission.cancel_on_activity
        && message.number <= desk.cancel_through
        && message.created_at <= desk.cancel_until
    {
        return Some(Placement::End(State::Withdrawn, Rule::Activity));
    }
    (class != Class::Scheduled && is_muted(submission, desk)).then_some(Placement::Muted)
}
