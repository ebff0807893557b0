//! Carries out a turn that has been claimed: decide, call, and store the outcome.

use std::time::{Duration, Instant};

use daybeat_proto::{records::v1::TurnIntent, v1::TurnReason};
use daybeat_runtime::Result;
use jiff::SignedDuration;
use tonic::Code;
use tracing::{Instrument, Span, field::Empty};

use crate::{
    Core,
    policy::{
        Dossier,
        checks::has_decide_stage,
        limits::Cost,
        plan::Step,
        turn::{Ending, Outcome, Report},
    },
    seats::Seat,
    targets::Callee,
};

/// How long a turn may go on after the process is asked to stop.
const GRACE: Duration = Duration::from_secs(4);
/// An answer cannot be had again, so storing it is worth a few tries.
const STORE_TRIES: u32 = 5;

impl Core {
    pub async fn take_turn(&self, dossier: Dossier, seat: Option<Seat<'_>>) -> Result<Step> {
        let claim = dossier.record.claim.clone().unwrap_or_default();
        let intent = claim.intent.unwrap_or_default();
        let span = tracing::info_span!(
            "turn",
            agent = dossier.settings.id,
            turn = intent.id,
            kind = intent.kind().name(),
            reason = intent.reason().name(),
            attempt = intent.attempt,
            outcome = Empty,
            tokens = Empty,
        );
        self.run(&dossier, &intent, claim.entry, seat).instrument(span).await
    }

    async fn run(
        &self,
        dossier: &Dossier,
        intent: &TurnIntent,
        entry: u64,
        seat: Option<Seat<'_>>,
    ) -> Result<Step> {
        let decides = has_decide_stage(intent);
        let calls = dossier.calls_for(decides);
        let reserved = self.reserve(&dossier.situation.fleet, calls, intent.spending()).await?;
        let stopped = async {
            self.runtime.stopping().await;
            tokio::time::sleep(GRACE).await;
        };
        let outcome = match reserved {
            None => Outcome::Ended(Ending::Held(TurnReason::FleetBudget).into()),
            Some(_) => tokio::select! {
                outcome = self.decide_and_call(dossier, intent, decides) => outcome,
                () = self.keep_claim(dossier, entry, seat.as_ref()) => return Ok(Step::Rest),
                () = stopped => Outcome::Ended(Ending::Interrupted.into()),
            },
        };
        // Side by side, so that they can share a flush to disk.
        let (step, (), ()) = tokio::join!(
            self.store_outcome(dossier, entry, &outcome),
            self.charge_fleet(reserved.unwrap_or_default(), outcome.cost()),
            Seat::leave(seat)
        );
        step
    }

    async fn decide_and_call(
        &self,
        dossier: &Dossier,
        intent: &TurnIntent,
        decides: bool,
    ) -> Outcome {
        let callee = Callee::of(&dossier.settings, intent.kind());
        let wake = self.compose(dossier, intent).await;
        let mut report = Report::from(Ending::Interrupted);
        if decides && let Some(why) = crate::stages::objection(dossier, &wake, &mut report).await {
            return Outcome::Ended(Report { ending: Ending::Declined(why), ..report });
        }
        let started = Instant::now();
        let timeout = dossier.terms.timeout.unsigned_abs();
        let Some(reply) = callee.wake(&wake, self.runtime.now(), timeout).await else {
            return Outcome::Offered(report.cost);
        };
        report.took = SignedDuration::try_from(self.runtime.clock().measure(started)).ok();
        report.cost += Cost { calls: 0, tokens: reply.tokens };
        report.ending = reply.text.map_or_else(Ending::Failed, Ending::Answered);
        Outcome::Ended(report)
    }

    /// Shows other replicas that the turn is alive. It returns only if one of them has taken over.
    async fn keep_claim(&self, dossier: &Dossier, entry: u64, seat: Option<&Seat<'_>>) {
        let span = self.runtime.claim_span();
        if span.is_zero() {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(span.unsigned_abs() / 4).await;
            let renew = |dossier: &mut Dossier| {
                let ours = holds(dossier, entry);
                if ours {
                    dossier.renew(span);
                }
                Ok(ours)
            };
            match self.transact(&dossier.settings.id, &dossier.situation, renew).await {
                Ok((true, _)) => {}
                Err(error) if error.code() != Code::NotFound => {
                    tracing::warn!(error = error.message(), "cannot renew the turn's claim");
                }
                _ => return,
            }
            if let Some(seat) = seat {
                seat.renew().await.ok();
            }
        }
    }

    /// Returns the next step.
    async fn store_outcome(&self, before: &Dossier, entry: u64, outcome: &Outcome) -> Result<Step> {
        let id = &before.settings.id;
        let store = |dossier: &mut Dossier| {
            if !holds(dossier, entry) || dossier.record.epoch != before.record.epoch {
                return Ok(());
            }
            match outcome {
                Outcome::Offered(cost) => dossier.offer(*cost),
                Outcome::Ended(report) => {
                    let turn = dossier.end(report);
                    Span::current()
                        .record("outcome", turn.outcome().name())
                        .record("tokens", turn.tokens);
                }
            }
            Ok(())
        };
        let mut tries = 1;
        let changed = loop {
            match self.change(id, &before.situation, store).await {
                Err(error) if error.code() == Code::Unavailable && tries < STORE_TRIES => {
                    tries += 1
                }
                stored => break stored?,
            }
            self.runtime.clock().pause(Duration::from_secs(1)).await;
        };
        Ok(changed.step)
    }
}

fn holds(dossier: &Dossier, entry: u64) -> bool {
    dossier.record.claim.as_ref().is_some_and(|claim| claim.entry == entry && !claim.offered)
}
