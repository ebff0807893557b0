//! Tells the gate what an agent's commits have decided: its grants and its messages.

use daybeat_proto::{
    records::v1::OutgoingMessage,
    v1::{ById, Message, Turn},
};
use daybeat_runtime::{
    Caller, Result,
    id::row_key,
    status::{is_refusal, no_such, unless_gone},
    telemetry,
};
use tonic::Code;
use tracing::Instrument;

use crate::{
    Core,
    policy::{Dossier, notebook::Receipt, plan::Step, settings::grants},
    store::TURNS,
};

/// Messages handed over between two commits.
const BATCH: usize = 50;

impl Core {
    /// Makes the gate and the rosters agree with the agent's settings, and finishes its removal.
    /// Returns the agent as it then is.
    pub async fn publish(&self, mut dossier: Dossier) -> Result<Option<Dossier>> {
        let id = &dossier.settings.id.clone();
        // Another change may overtake this one on its way, so it goes on until it has told the latest.
        loop {
            let (told, record) = (&grants(&dossier.settings), &dossier.record);
            let removed = record.removed;
            if !record.listed_under.is_empty() && (removed || record.listed_under != told.owner) {
                self.strike_off(&record.listed_under, id).await?;
            }
            if removed {
                self.gate.delete_sender(Caller::Service.request(ById { id: id.clone() })).await?;
            } else {
                let sender = self.gate.put_sender(Caller::Service.request(told.clone()));
                tokio::try_join!(sender, self.enlist(&told.owner, id))?;
            }
            // The owner's events reach the agent only from now on, so the owner is read again.
            let situation = self.any_situation(&told.owner, record.generation).await?;
            let settle = |latest: &mut Dossier| Ok(latest.note_published(told, removed));
            match unless_gone(self.transact(id, &situation, settle).await)? {
                Some((true, latest)) => return Ok((!removed).then_some(latest)),
                Some((false, latest)) => dossier = latest,
                None if removed => return Ok(None),
                // It was deleted meanwhile, so what has just been told is to be taken back.
                None => {
                    dossier.record.removed = true;
                    dossier.record.listed_under.clone_from(&told.owner);
                }
            }
        }
    }

    pub async fn flush(&self, dossier: &Dossier) -> Result<Step> {
        let mut receipts = Vec::new();
        for outgoing in dossier.notebook.outbox.iter().take(BATCH) {
            let span = tracing::info_span!("hand_over", agent = dossier.settings.id);
            telemetry::continue_trace(&span, &outgoing.traceparent);
            let verdict = self.hand_over(dossier, outgoing).instrument(span).await?;
            receipts.push(Receipt { outgoing: outgoing.clone(), verdict });
        }
        let (id, receipts) = (&dossier.settings.id, &receipts);
        let (step, _) = self
            .transact_with(id, &dossier.situation, &|txn, latest| {
                Box::pin(async move {
                    if latest.record.epoch != dossier.record.epoch {
                        return Err(no_such("agent", id));
                    }
                    for receipt in receipts {
                        latest.take_receipt(receipt);
                        let key = row_key(&latest.record.epoch, receipt.outgoing.entry);
                        if receipt.outgoing.entry > 0
                            && let Some(mut turn) = txn.get::<Turn>(TURNS, &key).await?
                        {
                            receipt.note_in(&mut turn);
                            txn.put(TURNS, &key, &turn);
                        }
                    }
                    Ok(latest.plan())
                })
            })
            .await?;
        Ok(step)
    }

    /// The outer error is one that may pass, and the message stays in the outbox.
    async fn hand_over(
        &self,
        dossier: &Dossier,
        outgoing: &OutgoingMessage,
    ) -> Result<Result<Message, String>> {
        let verdict = match outgoing.submission.clone() {
            Some(mut submission) => {
                submission.late |= dossier.has_become_late(outgoing);
                self.gate.send_message(Caller::Service.request(submission)).await
            }
            None => {
                let id = outgoing.withdraw.clone();
                self.gate.withdraw_message(Caller::Service.request(ById { id })).await
            }
        };
        match verdict {
            Ok(message) => Ok(Ok(message.into_inner())),
            Err(error) => match error.code() {
                // Its key is known: it was submitted before a crash, or by another of the owner's agents.
                Code::AlreadyExists => Ok(Ok(Message::default())),
                // A message that has gone cannot be withdrawn.
                Code::Aborted | Code::NotFound if outgoing.submission.is_none() => {
                    Ok(Ok(Message::default()))
                }
                _ if is_refusal(&error) => {
                    tracing::warn!(error = error.message(), "the gate refused an agent's message");
                    Ok(Err(error.message().to_owned()))
                }
                _ => Err(error),
            },
        }
    }
}
