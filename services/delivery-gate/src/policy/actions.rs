//! When an action may run, and what follows an attempt.

use daybeat_proto::{
    records::v1::{Desk, Lane, Limits, StoredAction},
    v1::{Action, Rule, Shadow, State, ToolCall},
};

use super::{
    attempt::CLAIM_MARGIN,
    explain::Explainer,
    release::PRESENCE_RETRY,
    rules::{Judge, Until, Verdict, doubled},
    shadow,
    time::{DAY, Micros, SECOND, stamp},
    view::View,
};

/// A person's window as actions see it: a routine message's, with no pacing, standby or return.
pub struct Window {
    pub person: String,
    pub desk: Desk,
    pub view: View,
}

impl Window {
    pub fn explainer(&self, now: Micros) -> Explainer<'_> {
        let mut explainer = Explainer::new(&self.person, &self.desk, &self.view, now);
        explainer.judge = Judge { paced: false, ..explainer.judge };
        explainer
    }

    /// What holds actions now, and until when.
    pub fn hold(&self, now: Micros) -> Option<(Rule, Until)> {
        let (judge, lane) = (self.explainer(now).judge, Lane::default());
        match judge.verdict(&lane, now) {
            Verdict::Go(_) => None,
            Verdict::Hold(rule, _) => Some((rule, judge.earliest(&lane, now))),
        }
    }

    /// When to look again at actions that wait `until`. New holidays send no event, hence daily.
    pub fn next_look(&self, until: Until, now: Micros) -> Micros {
        match until.instant() {
            Some(at) if at > now => at.min(now + DAY),
            _ if matches!(self.view, View::Missing) => now + DAY,
            _ => now + PRESENCE_RETRY,
        }
    }

    pub fn foresee(&self, now: Micros) -> Shadow {
        let (verdict, until) = match self.hold(now) {
            Some((rule, until)) => (Verdict::Hold(rule, until), until),
            None => (Verdict::Go(Rule::Open), Until::At(now)),
        };
        shadow::of(verdict, &Lane::default(), until, &self.explainer(now))
    }
}

pub fn call(action: &StoredAction) -> &ToolCall {
    static EMPTY: std::sync::LazyLock<ToolCall> = std::sync::LazyLock::new(ToolCall::default);
    action.call.as_ref().unwrap_or(&EMPTY)
}

pub fn is_open(action: &StoredAction) -> bool {
    matches!(action.state(), State::Held | State::Sending)
}

pub fn claim(action: &mut StoredAction, limits: &Limits, now: Micros) {
    action.set_state(State::Sending);
    action.claimed_until = now + limits.attempt_timeout + CLAIM_MARGIN;
    if action.first_attempt == 0 {
        action.first_attempt = now;
    } else if action.failures > 0 {
        // The time by which its window put this attempt off does not count towards giving up.
        action.first_attempt += (now - action.next_attempt).max(0);
        action.next_attempt = now;
    }
}

#[derive(Default)]
pub struct Answer {
    pub text: String,
    pub truncated: bool,
}

pub enum Outcome {
    Confirmed(Answer),
    /// Trying again would change nothing.
    Refused(String, Answer),
    Failed {
        error: String,
        retry_after: Micros,
    },
    /// The destination had no free slot, so nothing was tried.
    Deferred,
}

pub fn note_outcome(action: &mut StoredAction, outcome: &Outcome, limits: &Limits, now: Micros) {
    action.claimed_until = 0;
    if let Outcome::Refused(error, _) | Outcome::Failed { error, .. } = outcome {
        action.failures += 1;
        action.last_error.clone_from(error);
    }
    if let Outcome::Confirmed(answer) | Outcome::Refused(_, answer) = outcome {
        (action.result, action.result_truncated) = (answer.text.clone(), answer.truncated);
    }
    let deadline = action.first_attempt + limits.give_up_after;
    match outcome {
        Outcome::Confirmed(_) => end(action, State::Delivered, now),
        Outcome::Deferred => action.next_attempt = now + SECOND,
        Outcome::Failed { retry_after, .. } if now < deadline => {
            let pause = doubled(limits.retry_after, action.failures - 1, limits.max_retry_after);
            action.next_attempt = (now + pause.max(1)).min(deadline).max(now + retry_after);
        }
        Outcome::Failed { .. } | Outcome::Refused(..) => end(action, State::Failed, now),
    }
}

pub fn end(action: &mut StoredAction, state: State, now: Micros) {
    action.set_state(state);
    (action.finished_at, action.next_attempt) = (now, 0);
}

/// The action as callers see it. `window` is that of whom it touches.
pub fn describe(id: &str, stored: StoredAction, window: &Window, now: Micros) -> Action {
    let explainer = window.explainer(now);
    let (failures, error) = (stored.failures, &stored.last_error);
    let failed = format!("{failures} failed attempt{}", if failures == 1 { "" } else { "s" });
    let why = match stored.rule() {
        Rule::Anytime => "its tool runs at any time",
        Rule::Shadow => "its agent is in shadow mode",
        _ => "the window is open",
    };
    let (mut rule, mut deliver_at) = (stored.rule(), None);
    let explanation = match (stored.state(), window.hold(now)) {
        (State::Held, Some((hold, until))) => {
            rule = hold;
            deliver_at = if let Until::At(at) = until { stamp(at) } else { None };
            explainer.held(hold, &Lane::default(), until)
        }
        (State::Delivered, _) => format!("done at {}: {why}", explainer.time(stored.finished_at)),
        (State::Failed, _) => {
            format!("given up at {} after {failed} ({error})", explainer.time(stored.finished_at))
        }
        (State::Withdrawn, _) => {
            rule = Rule::Withdrawn;
            match failures {
                0 => "withdrawn before it ran".to_owned(),
                _ => format!("withdrawn after {failed}, which the tool may have received"),
            }
        }
        _ if failures > 0 && now < stored.next_attempt => {
            let next = explainer.time(stored.next_attempt);
            format!("it is tried again at {next}, after {failed} ({error})")
        }
        _ => format!("running now: {why}"),
    };
    let call = stored.call.unwrap_or_default();
    Action {
        id: id.to_owned(),
        state: stored.state,
        rule: rule.into(),
        explanation,
        deliver_at,
        agent: call.agent,
        tool: call.tool,
        arguments: stored.arguments,
        to: call.to,
        guest: call.guest,
        idempotency_key: call.idempotency_key,
        created_at: stamp(stored.created_at),
        finished_at: stamp(stored.finished_at),
        result: stored.result,
        result_truncated: stored.result_truncated,
        failed_attempts: failures,
        in_reply: stored.in_reply,
        shadow: stored.shadow,
    }
}
