//! Makes the calls that a mind's commits have decided on.

use daybeat_proto::records::v1::MindRecord;
use daybeat_runtime::{Caller, Result};
use tonic::Code;

use crate::{
    Core,
    policy::{Psyche, Situation},
    store::{Book, unless_refused},
};

impl Core {
    /// Returns the version that heartbeat now has, if it had an older one.
    pub async fn tell_heartbeat(&self, mind: &MindRecord) -> Result<Option<u64>> {
        let Some(recalled) = mind.recollection.as_ref().filter(|it| it.version > mind.told) else {
            return Ok(None);
        };
        self.heartbeat.put_recollection(Caller::Service.request(recalled.clone())).await?;
        Ok(Some(recalled.version))
    }

    pub async fn run_errands(&self, mind: &mut MindRecord, situation: &Situation) -> Result<()> {
        let told = self.tell_heartbeat(mind).await?;
        let mut done = Vec::new();
        for errand in mind.errands.clone() {
            if let Some(submission) = errand.submission {
                let sent = self.gate.send_message(Caller::Service.request(submission)).await;
                // Then it was sent before a crash.
                let is_known = sent.as_ref().is_err_and(|it| it.code() == Code::AlreadyExists);
                if !is_known
                    && unless_refused(sent)?.is_none()
                    && let Some(diary) = self.diaries(mind, vec![errand.diary]).await?.pop()
                {
                    *mind = self
                        .step(mind, situation, Book::Shut, |it| it.diary_refused(&diary))
                        .await?;
                }
            }
            let task = match errand.task {
                Some(task) => {
                    unless_refused(self.heartbeat.add_task(Caller::Service.request(task)).await)?
                }
                None => None,
            };
            done.push((errand.number, errand.habit, task));
        }
        if told.is_none() && done.is_empty() {
            return Ok(());
        }
        let note = |psyche: &mut Psyche<'_>| {
            psyche.record.told = told.unwrap_or(psyche.record.told);
            for (number, habit, task) in &done {
                psyche.record.errands.retain(|errand| errand.number != *number);
                psyche.offer_made(*habit, task.as_ref());
            }
        };
        *mind = self.step(mind, situation, Book::Shut, note).await?;
        Ok(())
    }
}
