//! Wakes for agents that cannot be called, and their answers.

use std::{collections::HashMap, sync::Arc, time::Duration};

use daybeat_proto::{
    When,
    v1::{PullRequest, Turn, TurnOutcome, Wake, WakeAnswer},
};
use daybeat_runtime::{Caller, Result, access::Access, input::check_size, status::no_such};
use futures::{Stream, stream};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tonic::Status;

use crate::{
    Core,
    policy::{
        Dossier,
        limits::Cost,
        offers::shows_free_offer,
        turn::{Ending, Report},
    },
    targets::{MAX_ANSWER, estimate_tokens},
};

const DEFAULT_WAIT: Duration = Duration::from_secs(25);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// What another replica commits rings no bell here.
const POLL: Duration = Duration::from_secs(1);
/// How far back in the log a repeated answer looks for its turn.
const RECENT_ENTRIES: usize = 32;

/// Tells those who wait in this process that their agent has an offer, or is gone.
#[derive(Default)]
pub struct Bells(Mutex<HashMap<String, Arc<Notify>>>);

struct Listening<'a> {
    bells: &'a Bells,
    agent: &'a str,
    bell: Arc<Notify>,
}

impl Bells {
    pub fn ring(&self, agent: &str) {
        if let Some(bell) = self.0.lock().get(agent) {
            bell.notify_waiters();
        }
    }

    fn listen<'a>(&'a self, agent: &'a str) -> Listening<'a> {
        let bell = self.0.lock().entry(agent.to_owned()).or_default().clone();
        Listening { bells: self, agent, bell }
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        let mut bells = self.bells.0.lock();
        // Letting go under the lock keeps the count true for whoever leaves next.
        if Arc::strong_count(&std::mem::take(&mut self.bell)) == 2 {
            bells.remove(self.agent);
        }
    }
}

impl Core {
    async fn admit_puller(&self, caller: &Caller, id: &str) -> Result<()> {
        let situation = self.admit(caller, id, Access::Act, "pull this agent's wakes").await?;
        if !self.read(id, &situation).await?.pulls() {
            return Err(Status::failed_precondition(format!("{id} does not have a pull target")));
        }
        Ok(())
    }

    pub async fn pull(&self, caller: &Caller, request: PullRequest) -> Result<Option<Wake>> {
        self.admit_puller(caller, &request.id).await?;
        let wait =
            request.wait.map_or(DEFAULT_WAIT, |wait| wait.get().unsigned_abs().min(LONGEST_WAIT));
        self.next_wake(&request.id, tokio::time::sleep(wait)).await
    }

    pub async fn wakes(
        self: Arc<Self>,
        caller: &Caller,
        id: String,
    ) -> Result<impl Stream<Item = Result<Wake>> + use<>> {
        self.admit_puller(caller, &id).await?;
        Ok(stream::try_unfold((self, id), |(core, id)| async move {
            let wake = core.next_wake(&id, std::future::pending()).await?;
            Ok(wake.map(|wake| (wake, (core, id))))
        }))
    }

    /// `None` once `patience` runs out or the process stops.
    async fn next_wake(
        &self,
        id: &str,
        patience: impl Future<Output = ()>,
    ) -> Result<Option<Wake>> {
        let (listening, mut patience) = (self.bells.listen(id), std::pin::pin!(patience));
        let has_replicas = !self.runtime.store().is_exclusive();
        loop {
            // It hears every ring from here on.
            let rung = listening.bell.notified();
            if let Some(wake) = self.take_wake(id).await? {
                return Ok(Some(wake));
            }
            tokio::select! {
                () = rung => {}
                () = tokio::time::sleep(POLL), if has_replicas => {}
                () = &mut patience => return Ok(None),
                () = self.runtime.stopping() => return Ok(None),
            }
        }
    }

    /// The prompt is written as the wake is taken, so that its anchor is true.
    async fn take_wake(&self, id: &str) -> Result<Option<Wake>> {
        let record = self.agents.get(id).await?.filter(|record| !record.removed);
        let record = record.ok_or_else(|| no_such("agent", id))?;
        if !shows_free_offer(&record, self.runtime.now()) {
            return Ok(None);
        }
        let situation = self.situation(&record.owner, record.generation).await?;
        let changed = self.change(id, &situation, |dossier| Ok(dossier.take_offer())).await?;
        let Some(claim) = changed.dossier.record.claim.as_ref().filter(|_| changed.result) else {
            return Ok(None);
        };
        let wake = self.compose(&changed.dossier, &claim.intent.clone().unwrap_or_default()).await;
        Ok(Some(Wake { attempt: wake.attempt + claim.times_taken - 1, ..wake }))
    }

    pub async fn answer(&self, caller: &Caller, answer: WakeAnswer) -> Result<Turn> {
        let situation =
            self.admit(caller, &answer.agent, Access::Act, "answer for this agent").await?;
        check_size("answer", &answer.answer, MAX_ANSWER)?;
        let tokens = if answer.tokens > 0 {
            answer.tokens.into()
        } else {
            estimate_tokens(&[&answer.answer])
        };
        let cost = Cost { calls: 0, tokens };
        let end = |dossier: &mut Dossier| {
            let claim = dossier.record.claim.as_ref();
            let claim = claim
                .filter(|claim| claim.intent.as_ref().is_some_and(|intent| intent.id == answer.id));
            let Some(taken_at) = claim.and_then(|claim| claim.taken_at.when()) else {
                return Ok(None);
            };
            let took = Some(dossier.now.duration_since(taken_at));
            Ok(Some(dossier.end(&Report {
                cost,
                took,
                ..Ending::Answered(answer.answer.clone()).into()
            })))
        };
        let changed = self.change(&answer.agent, &situation, end).await?;
        if let Some(turn) = changed.result {
            self.charge_fleet(0, cost).await;
            return Ok(turn);
        }
        let record = &changed.dossier.record;
        let recent = self.turns(&record.epoch, record.entries, RECENT_ENTRIES).await?;
        match recent.into_iter().find(|turn| !turn.id.is_empty() && turn.id == answer.id) {
            Some(turn) if turn.took.is_some() => Ok(turn),
            Some(turn) if turn.outcome() != TurnOutcome::Pending => {
                Err(Status::failed_precondition(
                    "this wake was given up before the answer came; send what it has to say as a message",
                ))
            }
            _ => Err(Status::not_found(format!("{} has pulled no such wake", answer.agent))),
        }
    }
}
