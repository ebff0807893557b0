//! Which proposals are put to a person, and what becomes of each.

use daybeat_proto::{
    When,
    marks::{PROPOSAL_OBSERVATION_BYTES, PROPOSAL_OBSERVATIONS},
    records::{
        keep_last,
        v1::{ProposalKey, TasteRecord},
    },
    stamp,
    v1::{Origin, Proposal, ProposalState, Task, TaskState},
};
use daybeat_runtime::{
    Result,
    id::{self, row_key},
};
use jiff::{SignedDuration, Timestamp};
use tonic::Status;

use super::{
    acceptance::{Example, Label, Model},
    words::short_line,
};

const KEPT: u32 = 5000;
/// The model learns from this many of the latest answers, so it forgets an old taste.
const LEARNT_FROM: usize = 300;
const KEPT_KEYS: usize = 200;
const MAX_OPEN: usize = 200;
/// One whose question has not reached the person in this time is out of date.
const LAPSES_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);
pub const RECHECK: SignedDuration = SignedDuration::from_hours(6);

pub fn label_of(proposal: &Proposal) -> Option<Label> {
    match proposal.state() {
        ProposalState::Accepted => Some(Label::Accepted),
        ProposalState::Rejected => Some(Label::Rejected),
        ProposalState::Ignored => Some(Label::Ignored),
        _ => None,
    }
}

fn example(proposal: &Proposal) -> Example<'_> {
    Example { text: &proposal.text, observations: &proposal.observations }
}

/// `history` is oldest first.
pub fn model_of<'a>(history: impl Iterator<Item = &'a Proposal>) -> Model {
    Model::trained_on(history.filter_map(|it| Some((example(it), label_of(it)?))))
}

/// What is kept of a proposal to `person`, with its chance.
pub fn appraised(mut given: Proposal, person: &str, model: &Model) -> Proposal {
    keep_last(&mut given.observations, PROPOSAL_OBSERVATIONS);
    let seen = given.observations.iter();
    let mut new = Proposal {
        observations: seen.map(|seen| short_line(seen, PROPOSAL_OBSERVATION_BYTES)).collect(),
        agent: given.agent,
        text: given.text,
        idempotency_key: given.idempotency_key,
        person: person.to_owned(),
        ..Proposal::default()
    };
    new.chance = model.chance(example(&new));
    new
}

/// The proposal that an agent made under this idempotency key.
pub fn known_id(taste: &TasteRecord, agent: &str, key: &str) -> Option<u32> {
    let key = row_key(agent, key);
    taste.keys.iter().find(|known| known.key == key).map(|known| known.id)
}

/// Numbers a new proposal, and offers it or, with a chance `below` that many percent, withholds it.
pub fn take_in(
    taste: &mut TasteRecord,
    new: &Proposal,
    model: &Model,
    below: u32,
    now: Timestamp,
) -> Result<Proposal> {
    if taste.open.len() >= MAX_OPEN {
        let problem = format!("{MAX_OPEN} proposals await an answer from {}", new.person);
        return Err(Status::resource_exhausted(problem));
    }
    taste.last_id += 1;
    taste.deleted = taste.deleted.max(taste.last_id.saturating_sub(KEPT));
    let mut proposal = Proposal { id: taste.last_id, created_at: stamp(now), ..new.clone() };
    if !new.idempotency_key.is_empty() {
        let key = row_key(&new.agent, &new.idempotency_key);
        taste.keys.insert(0, ProposalKey { key, id: proposal.id });
        taste.keys.truncate(KEPT_KEYS);
    }
    if model.withholds(new.chance, below, &mut taste.withheld) {
        proposal.set_state(ProposalState::Withheld);
    } else {
        proposal.set_state(ProposalState::Offered);
        taste.open.push(proposal.id);
    }
    Ok(proposal)
}

pub fn give_answer(
    taste: &mut TasteRecord,
    proposal: &mut Proposal,
    state: ProposalState,
    now: Timestamp,
) {
    proposal.set_state(state);
    taste.labelled.retain(|id| *id != proposal.id);
    if label_of(proposal).is_some() {
        proposal.answered_at = stamp(now);
        taste.labelled.push(proposal.id);
        keep_last(&mut taste.labelled, LEARNT_FROM);
    }
}

/// Differs for the task that asks and the one that an acceptance adds later.
pub fn task_key(proposal: &Proposal, asks: bool) -> String {
    let Proposal { person, id, created_at, .. } = proposal;
    id::derived("proposal", &[person, &format!("{id}/{asks}/{}", created_at.instant())])
}

pub fn task_for(proposal: &Proposal, asks: bool) -> Task {
    Task {
        agent: proposal.agent.clone(),
        title: proposal.text.clone(),
        details: proposal.observations.join("\n"),
        origin: if asks { Origin::Agent } else { Origin::Person }.into(),
        needs_confirmation: asks,
        idempotency_key: task_key(proposal, asks),
        ..Task::default()
    }
}

/// What makes a proposal and the task that asks about it agree.
#[derive(Debug, PartialEq)]
pub enum Action {
    Approve,
    Reject,
    /// They have accepted, and no task is left to approve.
    AddTask,
    Await,
    Conclude(ProposalState),
}

/// What a proposal comes to once nobody can be asked any more.
pub fn unanswered(state: ProposalState) -> ProposalState {
    if state == ProposalState::Offered { ProposalState::Lapsed } else { state }
}

/// `task` is unspecified if there is none.
pub fn action_for(proposal: ProposalState, task: TaskState) -> Action {
    use ProposalState::{Accepted, Offered, Rejected};
    use TaskState::{AwaitingApproval, Cancelled, Unspecified};
    match (proposal, task) {
        (Accepted, AwaitingApproval) => Action::Approve,
        (Accepted, Unspecified | TaskState::Rejected | Cancelled) => Action::AddTask,
        (Rejected, AwaitingApproval) => Action::Reject,
        (Offered, AwaitingApproval) => Action::Await,
        (Offered, TaskState::Rejected) => Action::Conclude(Rejected),
        (Offered, Unspecified | Cancelled) => Action::Conclude(unanswered(proposal)),
        (Offered, _) => Action::Conclude(Accepted),
        _ => Action::Conclude(proposal),
    }
}

/// Only a question that was `delivered` to the person can be ignored by them.
pub fn end_of_patience(
    proposal: &Proposal,
    delivered: Option<Timestamp>,
    patience: SignedDuration,
) -> (Timestamp, ProposalState) {
    match delivered {
        Some(at) => (at + patience, ProposalState::Ignored),
        None => (proposal.created_at.instant() + LAPSES_AFTER, ProposalState::Lapsed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_yes_always_leads_to_work_and_nothing_else_does() {
        for proposal in ProposalState::all() {
            for task in TaskState::all() {
                let starts_work =
                    matches!(action_for(proposal, task), Action::Approve | Action::AddTask);
                let never_ran = matches!(
                    task.name(),
                    "UNSPECIFIED" | "AWAITING_APPROVAL" | "REJECTED" | "CANCELLED"
                );
                let expected = proposal == ProposalState::Accepted && never_ran;
                assert_eq!(starts_work, expected, "{proposal:?} {task:?}");
            }
        }
    }
}
