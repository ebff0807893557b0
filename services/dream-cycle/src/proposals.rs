//! Anticipation: a proposal becomes a task that awaits approval, and what the person does with that
//! task becomes its label.

use daybeat_proto::{
    When,
    marks::approval_key,
    records::v1::TasteRecord,
    v1::{Dreamer, PersonPage, Proposal, ProposalState, State, Task, TaskId, TaskState},
};
use daybeat_runtime::{Caller, Result, Timer, Txn, id::row_key, input::one_line, status::found};
use jiff::Timestamp;

use crate::{
    Core,
    events::News,
    policy::proposals::{
        Action, RECHECK, action_for, appraised, end_of_patience, give_answer, known_id, model_of,
        take_in, task_for, task_key, unanswered,
    },
    store::{PROPOSALS, poke, unless_refused},
};

fn count(state: ProposalState) {
    metrics::counter!("daybeat_proposals_total", "state" => state.name()).increment(1);
}

/// Gives a stored proposal its answer.
pub fn settle(txn: &mut Txn<'_, TasteRecord>, proposal: &mut Proposal, state: ProposalState) {
    give_answer(&mut txn.record, proposal, state, txn.now);
    txn.put(PROPOSALS, &row_key(&proposal.person, proposal.id), proposal);
    count(state);
}

/// What following an open proposal came to.
enum Progress {
    /// It has this task, and is to be looked at again then.
    Waiting(u32, Timestamp),
    Over(u32, ProposalState),
}

impl Core {
    pub async fn fetch_proposals(&self, agent: &str) -> Result<()> {
        let Some(dreamer) = self.dreamer(agent, None).await? else { return Ok(()) };
        let taste = self.tastes.get(&dreamer.owner).await?.unwrap_or_default();
        let fetched = |turn: &str| known_id(&taste, agent, turn).is_some();
        // The older ones were fetched before the last known, even if their keys have been pushed out.
        let new = dreamer.proposals.iter().rev().take_while(|note| !fetched(&note.turn));
        for note in new.collect::<Vec<_>>().into_iter().rev() {
            if self.runtime.now() < note.at.instant() + RECHECK {
                let proposal = Proposal {
                    agent: agent.to_owned(),
                    text: one_line(&note.text),
                    observations: note.observations.clone(),
                    idempotency_key: note.turn.clone(),
                    ..Proposal::default()
                };
                self.propose(proposal, &dreamer).await?;
            }
        }
        Ok(())
    }

    pub async fn propose(&self, given: Proposal, dreamer: &Dreamer) -> Result<Proposal> {
        // The mind hears of the task's fate, and keeps the diary.
        self.enrol(&given.agent, true).await?;
        let person = &dreamer.owner;
        let labelled = self.tastes.get(person).await?.unwrap_or_default().labelled;
        let history: Vec<(_, Proposal)> = self.rows(PROPOSALS, person, labelled).await?;
        let model = &model_of(history.iter().map(|(_, proposal)| proposal));
        let new = appraised(given, person, model);
        let (new, below) = (&new, dreamer.settings.clone().unwrap_or_default().withhold_below());

        let stored = self.tastes.update(person, |txn| {
            Box::pin(async move {
                if let Some(id) = known_id(&txn.record, &new.agent, &new.idempotency_key) {
                    let first = txn.get(PROPOSALS, &row_key(person, id)).await?;
                    return Ok((first.unwrap_or_default(), false));
                }
                let deleted = txn.record.deleted;
                let proposal = take_in(&mut txn.record, new, model, below, txn.now)?;
                if proposal.state() == ProposalState::Offered {
                    poke(&mut txn.record.pokes, &mut txn.timer, txn.now);
                }
                for id in deleted + 1..=txn.record.deleted {
                    txn.delete(PROPOSALS, &row_key(person, id));
                }
                txn.put(PROPOSALS, &row_key(person, proposal.id), &proposal);
                Ok((proposal, true))
            })
        });
        let (proposal, is_new): (Proposal, _) = stored.await?;
        if is_new {
            count(proposal.state());
        }
        self.tell_mind(&new.agent, News::Other).await?;
        Ok(proposal)
    }

    /// The timer of a person's taste.
    pub async fn follow_proposals(&self, person: &str) -> Result<()> {
        let Some(taste) = self.tastes.get(person).await? else { return Ok(()) };
        let mut followed = Vec::new();
        for (_, proposal) in self.rows::<_, Proposal>(PROPOSALS, person, taste.open.clone()).await?
        {
            followed.push((self.follow(&proposal).await?, proposal));
        }
        let (taste, followed) = (&taste, &followed);
        let stored = self.tastes.update(person, |txn| {
            Box::pin(async move {
                let gone = |id: &u32| {
                    taste.open.contains(id) && followed.iter().all(|(_, it)| it.id != *id)
                };
                txn.record.open.retain(|id| !gone(id));
                let mut alarms = Vec::new();
                for (progress, seen) in followed {
                    let key = row_key(person, seen.id);
                    // The person may have answered it meanwhile, and then it is followed afresh.
                    let Some(mut proposal) = txn.get::<Proposal>(PROPOSALS, &key).await? else {
                        continue;
                    };
                    let (Progress::Waiting(task, _) | Progress::Over(task, _)) = *progress;
                    let is_as_seen = proposal.state == seen.state;
                    if proposal.task != task {
                        proposal.task = task;
                        txn.put(PROPOSALS, &key, &proposal);
                    }
                    match *progress {
                        _ if !is_as_seen => alarms.push(txn.now),
                        Progress::Waiting(_, again) => alarms.push(again),
                        Progress::Over(_, state) => {
                            txn.record.open.retain(|id| *id != proposal.id);
                            if state != proposal.state() {
                                settle(txn, &mut proposal, state);
                            }
                        }
                    }
                }
                alarms.extend((txn.record.pokes != taste.pokes && txn.exists()).then_some(txn.now));
                txn.timer = alarms.into_iter().min().map(Timer::at);
                Ok(())
            })
        });
        stored.await
    }

    /// Makes the proposal's task agree with the person's answer, or finds their answer in it.
    async fn follow(&self, proposal: &Proposal) -> Result<Progress> {
        let state = proposal.state();
        let dreamer = self.dreamer(&proposal.agent, None).await?;
        let Some(dreamer) = dreamer.filter(|dreamer| dreamer.owner == proposal.person) else {
            return Ok(Progress::Over(proposal.task, unanswered(state)));
        };
        let by_id = |id| Caller::Service.request(TaskId { agent: proposal.agent.clone(), id });
        let asking = match proposal.task {
            0 if state == ProposalState::Offered => self.add_task_for(proposal, true).await?,
            0 => None,
            id => found(self.heartbeat.get_task(by_id(id)).await)?,
        };
        // Another task with its title or, if the agent was made anew, with its number is not the one.
        let asking = asking.filter(|task| task.idempotency_key == task_key(proposal, true));
        let (id, task_state) =
            asking.map_or((0, TaskState::Unspecified), |task| (task.id, task.state()));

        let verdict = match action_for(state, task_state) {
            Action::Conclude(verdict) => verdict,
            Action::Approve => {
                unless_refused(self.heartbeat.approve_task(by_id(id)).await)?;
                state
            }
            Action::Reject => {
                unless_refused(self.heartbeat.reject_task(by_id(id)).await)?;
                state
            }
            Action::AddTask => {
                let task = self.add_task_for(proposal, false).await?;
                return Ok(Progress::Over(task.map_or(id, |task| task.id), state));
            }
            Action::Await => {
                let (until, then) = self.patience_for(proposal, id, &dreamer).await?;
                let now = self.runtime.now();
                if now < until {
                    return Ok(Progress::Waiting(id, until.min(now + RECHECK)));
                }
                match unless_refused(self.heartbeat.reject_task(by_id(id)).await)? {
                    Some(_) => then,
                    None => return Ok(Progress::Waiting(id, now)),
                }
            }
        };
        Ok(Progress::Over(id, verdict))
    }

    async fn add_task_for(&self, proposal: &Proposal, asks: bool) -> Result<Option<Task>> {
        let request = Caller::Service.request(task_for(proposal, asks));
        unless_refused(self.heartbeat.add_task(request).await)
    }

    /// Until when an answer is awaited, and what it means if none comes.
    async fn patience_for(
        &self,
        proposal: &Proposal,
        task: u32,
        dreamer: &Dreamer,
    ) -> Result<(Timestamp, ProposalState)> {
        let patience =
            dreamer.settings.as_ref().and_then(|it| it.ignored_after).unwrap_or_default().get();
        // Before then it cannot be over, so the gate is not asked.
        let soonest = proposal.created_at.instant() + patience;
        if self.runtime.now() < soonest {
            return Ok((soonest, ProposalState::Lapsed));
        }
        Ok(end_of_patience(proposal, self.first_delivery(proposal, task).await?, patience))
    }

    /// When a question about the proposal's task first reached the person.
    async fn first_delivery(&self, proposal: &Proposal, task: u32) -> Result<Option<Timestamp>> {
        let (asks, mut delivered) = (approval_key(task), None);
        // Every agent's messages are listed, so that any older one ends the search.
        let mut page =
            PersonPage { id: proposal.person.clone(), page_size: 100, ..PersonPage::default() };
        loop {
            let listed = self.gate.list_messages(Caller::Service.request(page.clone())).await;
            let listed = found(listed)?.unwrap_or_default();
            let arrived = (listed.messages.iter())
                .filter(|it| it.agent == proposal.agent && it.collapse_key == asks)
                .filter(|it| it.state() == State::Delivered);
            delivered = arrived.filter_map(|message| message.finished_at).chain(delivered).min();
            let is_past =
                listed.messages.last().is_some_and(|it| it.created_at < proposal.created_at);
            if is_past || listed.next_page_token.is_empty() {
                return Ok(delivered.when());
            }
            page.page_token = listed.next_page_token;
        }
    }
}
