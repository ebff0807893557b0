//! Each rotation's line, and a copy of it that is kept current for when presence-tracker is down.

use std::sync::Arc;

use daybeat_proto::{records::v1::KnownLine, v1::ById};
use daybeat_runtime::{Caller, Result, Timer};
use tonic::{Code, Status};

use crate::{
    gate::{Gate, PRESENCE_DEADLINE},
    policy::{
        oncall::Line,
        time::{HOUR, SECOND, instant, length, micros},
    },
};

impl Gate {
    pub(super) async fn line(&self, rotation: &str) -> Result<Line> {
        let asked =
            self.presence.get_on_call(Caller::Service.request(ById { id: rotation.into() }));
        Ok(match tokio::time::timeout(PRESENCE_DEADLINE, asked).await {
            Ok(Ok(answer)) => {
                let answer = answer.into_inner();
                let (until, escalate_after) = (micros(answer.until), length(answer.escalate_after));
                Line::Fresh(KnownLine { people: answer.people, until, escalate_after })
            }
            Ok(Err(error)) if error.code() == Code::NotFound => Line::Missing,
            Ok(Err(_)) | Err(_) => Line::Stale(self.lines.get(rotation).await?),
        })
    }

    pub(super) async fn learn_line(self: Arc<Self>, rotation: String) -> Result<()> {
        let line = self.line(&rotation).await?;
        if matches!(line, Line::Stale(_)) {
            return Err(Status::unavailable("presence-tracker does not answer"));
        }
        let learnt = self.lines.edit(&rotation, |txn| {
            if let Line::Fresh(known) = &line {
                let now = txn.now.as_microsecond();
                // Time off changes a line too, and sends no event for it.
                let until = if known.until == 0 { now + HOUR } else { known.until };
                txn.record.clone_from(known);
                txn.timer = Some(Timer::at(instant(until.clamp(now + SECOND, now + HOUR))));
            } else {
                txn.delete_record();
            }
        });
        learnt.await
    }
}
