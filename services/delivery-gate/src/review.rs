//! Looking at desks again, when their timer is due or their person or the team has changed.

use std::sync::Arc;

use daybeat_proto::{records::v1::Desk, v1::Event};
use daybeat_runtime::{Result, topic};
use futures::future::try_join_all;

use crate::{gate::Gate, ledger::DESKS, policy::view::View};

/// Few, since a critical message shares the processor and the next commit with all that are under way.
const DESK_SLOTS: usize = 64;

pub fn register(gate: &Arc<Gate>) {
    let this = gate.clone();
    gate.runtime.subscribe(
        "gate",
        &[topic::PERSON_CHANGED, topic::PERSON_ACTIVE, topic::TEAM_CHANGED],
        move |event| this.clone().on_event(event),
    );
    let this = gate.clone();
    gate.runtime.on_timer(DESKS, DESK_SLOTS, move |person| {
        let gate = this.clone();
        async move { gate.review_desk(&person).await }
    });
}

impl Gate {
    async fn on_event(self: Arc<Self>, event: Event) -> Result<()> {
        if event.topic == topic::PERSON_CHANGED {
            self.nudge_docket(&event.key).await?;
        }
        if event.topic != topic::TEAM_CHANGED {
            return self.judge_again(&event.key).await;
        }
        self.nudge_every_docket().await?;
        let mut cursor = 0;
        while let Some(desks) = self.runtime.next_rows::<Desk>(DESKS, &mut cursor).await? {
            let busy = desks.iter().filter(|(_, desk)| {
                !(desk.lanes.is_empty() && desk.outstanding.is_empty() && desk.put_off.is_empty())
            });
            try_join_all(busy.map(|(person, _)| self.judge_again(person))).await?;
        }
        Ok(())
    }

    async fn judge_again(&self, person: &str) -> Result<()> {
        self.at_desk(person, |clerk| {
            Box::pin(async move {
                // The event is tried again, or the desk would keep an old copy of the profile.
                if matches!(clerk.view, View::Unreachable) {
                    return Err(tonic::Status::unavailable("presence-tracker does not answer"));
                }
                clerk.nudge_outstanding().await
            })
        })
        .await
    }
}
