//! What callers can ask of a desk: to withdraw or release a message, to snooze and to mute.

use daybeat_proto::{
    records::v1::Desk,
    v1::{Message, Preferences, Rule, State},
};
use daybeat_runtime::{Result, status::no_such};
use tonic::Status;

use crate::{
    gate::Gate,
    policy::{admit::submission, observe, story::Found, view::View},
};

#[derive(Clone, Copy)]
pub enum Wish {
    Withdraw,
    Release,
}

impl Gate {
    /// Asking twice is no error, so that a caller can retry.
    pub async fn grant(&self, wish: Wish, found: &Found) -> Result<Message> {
        let id = &found.id;
        let granted = self.at_desk(&submission(&found.message).to, |clerk| match wish {
            Wish::Withdraw => Box::pin(clerk.withdraw(id, Rule::Withdrawn)),
            Wish::Release => Box::pin(clerk.release_early(id)),
        });
        granted.await?;
        let message = self.describe_one(self.find(id).await?).await?;
        match (wish, message.state()) {
            (Wish::Withdraw, State::Withdrawn)
            | (Wish::Release, State::Sending | State::Delivered) => Ok(message),
            _ => Err(Status::aborted(format!("the message is not held: {}", message.explanation))),
        }
    }

    pub async fn prefer(
        &self,
        person: &str,
        change: &(dyn Fn(&mut Desk) -> Result<()> + Sync),
    ) -> Result<Preferences> {
        let changed = self.at_desk(person, |clerk| {
            Box::pin(async move {
                if matches!(clerk.view, View::Missing) {
                    return Err(no_such("person", person));
                }
                change(clerk.desk())?;
                clerk.catch_up().await?;
                clerk.nudge_outstanding().await?;
                Ok(observe::preferences(&clerk.txn.record, clerk.now))
            })
        });
        let preferences = changed.await?;
        self.nudge_docket(person).await?;
        Ok(preferences)
    }
}
