//! Who gets a message to a rotation, and when it moves on.
//!
//! A critical one goes down the line until somebody acknowledges it. Any other waits on the desk of
//! whoever is on call, and follows the hand-overs until it has gone.

use daybeat_anchor::Language;
use daybeat_proto::{
    records::v1::{Closure, KnownLine, Leg, StoredEscalation, StoredMessage},
    v1::{Message, Paging, Rule, State, Submission, Urgency},
};
use daybeat_runtime::{access::ON_CALL, id};

use super::{
    admit::{self, submission},
    release::PRESENCE_RETRY,
    time::{MINUTE, Micros, SECOND, micros, stamp},
};

/// A held message is looked at this often, in case somebody else is covering by then.
const RECHECK: Micros = 5 * MINUTE;

pub fn rotation(recipient: &str) -> Option<&str> {
    recipient.strip_prefix(ON_CALL)
}

pub enum Line {
    Fresh(KnownLine),
    /// Presence-tracker did not answer. This is its last answer, if there was one.
    Stale(Option<KnownLine>),
    /// There is no such rotation.
    Missing,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    /// A leg was added, and its copy is to be submitted.
    Place,
    /// The last copy is to be taken back, since its person is no longer on call.
    HandOver,
    Look(Micros),
    Done,
}

pub fn close(state: &mut StoredEscalation, closure: Closure, at: Micros) -> Next {
    state.set_closure(closure);
    (state.closed_at, state.next_at) = (at, 0);
    Next::Done
}

/// `last` is the last leg's copy, unless there is none or its person has gone.
pub fn advance(
    state: &mut StoredEscalation,
    asked: &Submission,
    line: &Line,
    last: Option<&Message>,
    now: Micros,
) -> Next {
    let last = last.filter(|copy| copy.rule() != Rule::HandedOver);
    let critical = asked.urgency() == Urgency::Critical;
    let has_ended = |copy: &Message| match copy.state() {
        State::Held | State::Sending => false,
        State::Delivered | State::Failed => !critical,
        _ => true,
    };
    if last.is_some_and(has_ended) {
        return close(state, Closure::Settled, now);
    }
    if admit::has_expired(asked, now) {
        return close(state, Closure::Expired, micros(asked.expires_at));
    }
    let next = match last {
        _ if critical => escalate(state, asked, line, last.is_some(), now),
        Some(copy) => watch(state, line, copy, now),
        None => assign(state, line, now),
    };
    match next {
        Next::Look(at) if asked.expires_at.is_some() => {
            Next::Look(at.min(micros(asked.expires_at)))
        }
        next => next,
    }
}

fn escalate(
    state: &mut StoredEscalation,
    asked: &Submission,
    line: &Line,
    is_out: bool,
    now: Micros,
) -> Next {
    let due = if is_out { state.next_at } else { admit::start(asked) };
    if now < due {
        return Next::Look(due);
    }
    let known = match line {
        _ if state.legs.last().is_some_and(|leg| leg.is_fallback) => None,
        Line::Fresh(known) | Line::Stale(Some(known)) => Some(known),
        Line::Missing if !state.legs.is_empty() => None,
        Line::Missing | Line::Stale(None) => return wait_for(line, now),
    };
    let Some((known, place)) = known.and_then(|known| Some((known, unpaged(known, &state.legs)?)))
    else {
        return close(state, Closure::Unanswered, now);
    };
    let is_fallback = place + 1 == known.people.len();
    state.legs.push(Leg { is_fallback, ..leg(&known.people[place], now) });
    state.next_at = now + known.escalate_after;
    Next::Place
}

/// The first place in the line that has not had its turn. Somebody who stands twice is paged twice.
fn unpaged(line: &KnownLine, legs: &[Leg]) -> Option<usize> {
    let mut paged: Vec<_> = legs.iter().map(|leg| &leg.person).collect();
    line.people.iter().position(|person| {
        let turn = paged.iter().position(|other| *other == person);
        turn.map(|turn| paged.swap_remove(turn)).is_none()
    })
}

fn assign(state: &mut StoredEscalation, line: &Line, now: Micros) -> Next {
    let Line::Fresh(KnownLine { people, until, .. }) = line else { return wait_for(line, now) };
    // An answer from just before a hand-over, or a person who could not take it, is not tried again.
    let is_repeat = |person: &&String| {
        state.legs.last().is_some_and(|leg| leg.person == **person && now < leg.at + PRESENCE_RETRY)
    };
    match people.first().filter(|person| !(1..=now).contains(until) && !is_repeat(person)) {
        Some(person) => state.legs.push(Leg { hands_over_at: *until, ..leg(person, now) }),
        None => return Next::Look(now + SECOND),
    }
    Next::Place
}

fn watch(state: &StoredEscalation, line: &Line, copy: &Message, now: Micros) -> Next {
    let hands_over_at = state.legs.last().map_or(0, |leg| leg.hands_over_at);
    let is_relieved = (1..=now).contains(&hands_over_at)
        || matches!(line, Line::Fresh(known) if known.people.first() != Some(&copy.to));
    if is_relieved && copy.state() == State::Held {
        return Next::HandOver;
    }
    let looks =
        [hands_over_at, micros(copy.deliver_at) - SECOND].into_iter().filter(|at| *at > now);
    Next::Look(looks.fold(now + RECHECK, Micros::min))
}

/// When to offer a copy again to a person for whom too much is held. `None` if it moves on instead.
pub fn wait_for_room(leg: &Leg, asked: &Submission, line: &Line, now: Micros) -> Option<Next> {
    let is_relieved =
        matches!(line, Line::Fresh(known) if known.people.first() != Some(&leg.person));
    let ends = [leg.hands_over_at, micros(asked.expires_at)].into_iter().filter(|at| *at > now);
    (asked.urgency() != Urgency::Critical && !is_relieved)
        .then(|| Next::Look(ends.fold(now + RECHECK, Micros::min)))
}

fn wait_for(line: &Line, now: Micros) -> Next {
    Next::Look(now + if matches!(line, Line::Missing) { RECHECK } else { PRESENCE_RETRY })
}

fn leg(person: &str, at: Micros) -> Leg {
    Leg { person: person.to_owned(), at, ..Leg::default() }
}

/// The last leg's copy is on its desk. The wait for an answer starts only now.
pub fn note_placed(state: &mut StoredEscalation, now: Micros) {
    let Some(leg) = state.legs.last_mut() else { return };
    if state.next_at != 0 {
        state.next_at += now - leg.at;
    }
    (leg.placed, leg.at) = (true, now);
}

pub fn copy_id(original: &str, number: usize) -> String {
    id::derived("msg", &[ON_CALL, original, &number.to_string()])
}

/// The message that the person of leg `number` gets. It is the same at every try.
pub fn copy(id: &str, original: &StoredMessage, leg: &Leg, number: usize) -> StoredMessage {
    let asked = submission(original);
    // As an expiry, the end of the shift is checked at the moment of sending, even after downtime.
    let shift_end = stamp(leg.hands_over_at);
    let hands_over =
        shift_end.is_some() && asked.expires_at.is_none_or(|own| shift_end < Some(own));
    let paging = Paging {
        message: id.to_owned(),
        rotation: rotation(&asked.to).unwrap_or_default().to_owned(),
        passed: if asked.urgency() == Urgency::Critical { number as u32 } else { 0 },
        hands_over,
    };
    let submission = Submission {
        to: leg.person.clone(),
        idempotency_key: format!("{id}/{number}"),
        expires_at: if hands_over { shift_end } else { asked.expires_at },
        ..asked.clone()
    };
    StoredMessage { submission: Some(submission), paging: Some(paging), ..original.clone() }
}

/// Tells the reader of a copy why it came to them, and what stops it.
pub fn footnote(paging: &Paging, asked: &Submission, language: Language) -> String {
    let Paging { rotation, passed, .. } = paging;
    let (english, chinese) = match (asked.urgency(), passed) {
        (Urgency::Critical, 0) => (
            format!("On call for {rotation}. Say \"seen\" to take it."),
            format!("{rotation} 值班。回复“已读”即表示接手。"),
        ),
        (Urgency::Critical, _) => (
            format!(
                "On call for {rotation}; {passed} before you did not answer. Say \"seen\" to take it."
            ),
            format!("{rotation} 值班，此前 {passed} 人未响应。回复“已读”即表示接手。"),
        ),
        _ => (format!("On call for {rotation}."), format!("{rotation} 值班。")),
    };
    language.pick(format!("\n({english})"), format!("\n（{chinese}）"))
}
