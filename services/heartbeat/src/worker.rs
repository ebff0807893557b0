//! What an agent's alarm sets off: the steps that its plan asks for, until it can rest.

use std::sync::Arc;

use daybeat_proto::v1::Tier;
use daybeat_runtime::{Result, Table, status::unless_gone};
use futures::{FutureExt, future::join_all};
use jiff::SignedDuration;

use crate::{
    Core,
    policy::{Dossier, Situation, plan::Step, terms::endpoint_concurrency},
    seats::Seat,
    store::alarms,
    targets::{self, Callee},
};

/// A slot is only a waiting task, and a hung agent holds one, so there are plenty.
const SLOTS: usize = 8192;

pub fn register(core: &Arc<Core>, tiers: &[Tier]) {
    for lane in [Tier::Online, Tier::Away, Tier::Standby].map(alarms) {
        if tiers.is_empty() || tiers.iter().any(|tier| alarms(*tier) == lane) {
            let worker = core.clone();
            core.runtime.on_timer(lane, SLOTS, move |id| {
                let core = worker.clone();
                async move { unless_gone(core.beat(lane, &id).await).map(drop) }
            });
        }
    }
}

enum Move {
    Do(Step),
    /// A turn is due, and needs a seat at this endpoint first.
    Queue(u64),
    /// A turn has been claimed.
    Call,
}

/// Plans, and claims the turn that is due if `seat` is the one that it needs.
fn next_move(dossier: &mut Dossier, lane: Table, span: SignedDuration, seat: Option<u64>) -> Move {
    // Only the handler of the agent's own lane may find its claim abandoned, or make one.
    let is_mine = |dossier: &Dossier| alarms(dossier.record.lane()) == lane;
    if dossier.record.epoch.is_empty() || !is_mine(dossier) {
        return Move::Do(Step::Rest);
    }
    dossier.recover(span);
    match dossier.plan() {
        _ if !is_mine(dossier) => Move::Do(Step::Rest),
        Step::Turn(intent) => match Callee::of(&dossier.settings, intent.kind()).endpoint() {
            Some(endpoint) if seat != Some(endpoint) => Move::Queue(endpoint),
            _ => {
                dossier.begin(*intent, span);
                Move::Call
            }
        },
        step => Move::Do(step),
    }
}

impl Core {
    async fn beat(&self, lane: Table, id: &str) -> Result<()> {
        let span = self.runtime.claim_span();
        let mut seat: Option<Seat<'_>> = None;
        while self.runtime.stopping().now_or_never().is_none() {
            let Some(situation) = self.situation_of(id).await? else { break };
            let seated = seat.as_ref().map(Seat::endpoint);
            let (next, dossier) = self
                .transact(id, &situation, |dossier| Ok(next_move(dossier, lane, span, seated)))
                .await?;
            // Boxed, so that an agent that only waits for a seat holds little memory.
            let step = match next {
                Move::Call => Box::pin(self.take_turn(dossier, seat.take())).await?,
                _ if seat.is_some() => {
                    Seat::leave(seat.take()).await;
                    Step::Reconsider
                }
                Move::Do(step) => Box::pin(self.perform(step, dossier)).await?,
                Move::Queue(endpoint) => {
                    drop(dossier);
                    seat =
                        self.seats.take(endpoint, endpoint_concurrency(&situation.fleet)).await?;
                    if seat.is_none() {
                        return self.come_back_later(id, &situation).await;
                    }
                    Step::Reconsider
                }
            };
            if matches!(step, Step::Rest) {
                break;
            }
        }
        Seat::leave(seat).await;
        Ok(())
    }

    /// Does a step that is not a turn, and returns the one after it.
    async fn perform(&self, step: Step, dossier: Dossier) -> Result<Step> {
        match step {
            Step::Rest | Step::Reconsider | Step::Turn(_) => Ok(step),
            Step::Publish => self.publish(dossier).await.map(|_| Step::Reconsider),
            Step::Flush => self.flush(&dossier).await,
            Step::AskSleep => self.ask_sleep(&dossier).await,
            Step::Probe => self.look(&dossier).await,
        }
    }

    async fn look(&self, dossier: &Dossier) -> Result<Step> {
        let looks = dossier.due_probes().into_iter().map(|(key, probe)| async move {
            (key, targets::look_at(probe, dossier.terms.timeout.unsigned_abs()).await)
        });
        let looks = tokio::select! {
            looks = join_all(looks) => looks,
            () = self.runtime.stopping() => return Ok(Step::Rest),
        };
        let record = |dossier: &mut Dossier| {
            dossier.record_looks(&looks);
            Ok(())
        };
        Ok(self.change(&dossier.settings.id, &dossier.situation, record).await?.step)
    }

    async fn come_back_later(&self, id: &str, situation: &Arc<Situation>) -> Result<()> {
        metrics::counter!("daybeat_wakes_deferred_total").increment(1);
        let postpone = |dossier: &mut Dossier| {
            dossier.make_way();
            Ok(())
        };
        self.transact(id, situation, postpone).await.map(drop)
    }
}
