//! How a desk takes in news: presence-tracker's latest answer, and what the person tells the gate.

use daybeat_proto::{
    records::v1::{Class, Desk, Lane, LastWord, StoredMessage},
    v1::Preferences,
};
use daybeat_runtime::{
    Result,
    input::{MAX_LABEL, check_size, invalid},
};

use super::{
    admit::submission,
    time::{Micros, micros, stamp},
    view::{self, OutlookExt, View},
};

const MAX_MUTED: usize = 200;
/// Agents whose latest message the desk remembers. Others' are found along the person's whole chain.
const LAST_WORDS: usize = 16;

/// Whether the desk has already seen a newer answer than `view`.
pub fn is_stale(desk: &Desk, view: &View) -> bool {
    view.outlook().is_some_and(|outlook| outlook.version < desk.outlook_version)
}

pub fn observe(desk: &mut Desk, view: &View, now: Micros) {
    // A clock that jumped ahead and back must not leave the person spaced out for a year.
    let histories =
        [&mut desk.interruptions, &mut desk.unanswered, &mut desk.criticals, &mut desk.replies];
    for at in histories.into_iter().flatten() {
        *at = now.min(*at);
    }
    let outlook = match view {
        _ if desk.erasing => return desk.recipient = None,
        View::Known(outlook) => outlook,
        View::Unreachable => return,
        View::Missing => {
            // Somebody who never had a desk must not get one for this.
            if desk.missing_since == 0 && *desk != Desk::default() {
                desk.missing_since = now;
            }
            return desk.recipient = None;
        }
    };
    desk.missing_since = 0;
    desk.outlook_version = outlook.version;
    desk.limits = outlook.policy.as_ref().map(view::limits);
    if desk.recipient != outlook.recipient {
        desk.recipient.clone_from(&outlook.recipient);
        desk.gone_channels.clear();
    }

    if desk.activity_count != outlook.activity_count {
        desk.activity_count = outlook.activity_count;
        let acted_at = micros(outlook.last_activity);
        desk.unanswered.retain(|at| *at > acted_at);
        (desk.cancel_through, desk.cancel_until) = (desk.accepted, acted_at);
        desk.lanes.iter_mut().filter(|lane| lane.cancel_on_activity).for_each(start_sift);
    }

    let has_returned = desk.returned_at < micros(outlook.returned_at);
    desk.returned_at = micros(outlook.returned_at);
    let online = outlook.is_online(now);
    for lane in &mut desk.lanes {
        lane.returning = online && (lane.returning || has_returned);
    }
}

/// Whether the desk's person was removed before `horizon`, and has not been added again.
pub fn is_abandoned(desk: &Desk, horizon: Micros) -> bool {
    (1..horizon).contains(&desk.missing_since) && desk.guest.is_none() && !desk.erasing
}

fn start_sift(lane: &mut Lane) {
    lane.unsifted = lane.pages + 1;
}

/// Numbers a new message and puts it at the head of the person's history.
pub fn note_arrival(desk: &mut Desk, id: &str, message: &mut StoredMessage) {
    desk.accepted += 1;
    message.number = desk.accepted;
    message.previous_from_agent = head(desk, &submission(message).agent).to_owned();
    message.previous = std::mem::replace(&mut desk.last_message, id.to_owned());

    let agent = &submission(message).agent;
    desk.last_words.retain(|word| word.agent != *agent);
    desk.last_words.push(LastWord { agent: agent.clone(), message: id.to_owned() });
    if desk.last_words.len() > LAST_WORDS {
        desk.last_words.remove(0);
    }
}

/// Where a walk through the messages of `agent`, or of anyone if it is empty, begins.
pub fn head<'a>(desk: &'a Desk, agent: &str) -> &'a str {
    match desk.last_words.iter().find(|word| word.agent == agent) {
        Some(word) => &word.message,
        None if agent.is_empty() || desk.last_words.len() == LAST_WORDS => &desk.last_message,
        None => "",
    }
}

pub fn mute(desk: &mut Desk, topic: &str) -> Result<()> {
    check_size("topic", topic, MAX_LABEL)?;
    if topic.is_empty() {
        return Err(invalid("topic", "is required"));
    }
    if desk.muted_topics.iter().any(|muted| muted == topic) {
        return Ok(());
    }
    if desk.muted_topics.len() >= MAX_MUTED {
        return Err(invalid(
            "topic",
            format_args!("{MAX_MUTED} topics are muted already, which is the limit"),
        ));
    }
    desk.muted_topics.push(topic.to_owned());
    let can_be_muted =
        |lane: &&mut Lane| !matches!(lane.class(), Class::Critical | Class::Scheduled);
    desk.lanes.iter_mut().filter(can_be_muted).for_each(start_sift);
    Ok(())
}

pub fn preferences(desk: &Desk, now: Micros) -> Preferences {
    Preferences {
        snoozed_until: stamp(desk.snoozed_until).filter(|_| now < desk.snoozed_until),
        muted_topics: desk.muted_topics.clone(),
        unanswered: desk.unanswered.len() as u32,
    }
}
