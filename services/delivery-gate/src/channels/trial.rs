//! Texts that go straight to a channel and are stored nowhere: a test of it, or a secret.

use daybeat_proto::{
    records::v1::{Desk, Lane, StoredDelivery, StoredMessage},
    v1::{Channel, ChannelResult, Rule, Submission, Urgency},
};
use daybeat_runtime::{Result, access::DAYBEAT, id, status::no_such};
use futures::future::join_all;
use tonic::Status;

use super::{Parcel, kind, send};
use crate::{
    gate::Gate,
    policy::{admit, attempt, digest, observe, story::Found, view::View},
};

impl Gate {
    /// `name` is that of one channel, or empty for all.
    pub async fn try_channels(&self, person: &str, name: &str) -> Result<Vec<ChannelResult>> {
        let desk = self.fresh_desk(person, name).await?;
        let channels = desk.recipient.iter().flat_map(|recipient| &recipient.channels);
        let chosen = channels.filter(|channel| name.is_empty() || channel.name == name);
        let test = |channel: &Channel| {
            let name = &channel.name;
            digest::language_of(&desk).pick(
                format!("This is a test. Daybeat can reach you on {name}."),
                format!("这是一条测试消息。Daybeat 可以通过 {name} 联系到你。"),
            )
        };
        let tries = chosen.map(|channel| self.try_one(person, channel, &desk, test(channel)));
        join_all(tries).await.into_iter().collect()
    }

    /// Tries the person's channels in order, until one takes `text`.
    pub async fn confide(&self, person: &str, text: &str) -> Result<Vec<ChannelResult>> {
        let (desk, mut results) = (self.fresh_desk(person, "").await?, Vec::new());
        for channel in desk.recipient.iter().flat_map(|recipient| &recipient.channels) {
            let result = self.try_one(person, channel, &desk, text.to_owned()).await?;
            let is_taken = result.error.is_empty();
            results.push(result);
            if is_taken {
                break;
            }
        }
        Ok(results)
    }

    /// An empty desk for a person who exists, and who has the channel `name` unless that is empty.
    async fn fresh_desk(&self, person: &str, name: &str) -> Result<Desk> {
        let (view, mut desk) = (self.view(person, None, &[]).await, Desk::default());
        match view {
            View::Known(_) => observe::observe(&mut desk, &view, self.now()),
            View::Missing => return Err(no_such("person", person)),
            View::Unreachable => {
                return Err(Status::unavailable("presence-tracker does not answer"));
            }
        }
        let asked = Submission { to: person.into(), channel: name.into(), ..Submission::default() };
        admit::check_recipient(&asked, &desk, &view)?;
        Ok(desk)
    }

    async fn try_one(
        &self,
        person: &str,
        channel: &Channel,
        desk: &Desk,
        text: String,
    ) -> Result<ChannelResult> {
        let (name, now) = (&channel.name, self.now());
        let submission = Submission {
            agent: DAYBEAT.into(),
            to: person.into(),
            urgency: Urgency::Routine.into(),
            text,
            ..Submission::default()
        };
        let message = StoredMessage {
            submission: Some(submission),
            created_at: now,
            ..StoredMessage::default()
        };
        let lane = Lane { id: id::fresh("dlv", self.runtime.now()), count: 1, ..Lane::default() };
        let delivery = StoredDelivery {
            to: person.into(),
            lanes: vec![lane],
            rule: Rule::Requested.into(),
            ..StoredDelivery::default()
        };
        let members = [Found::new(id::fresh("msg", self.runtime.now()), message)];

        let parcel = Parcel { delivery: &delivery, members: &members, desk, now, signer: None };
        let error = if self.pacer.respite(channel).await? > now
            || !self.pacer.take_turn(channel, true).await
        {
            "its rate limit is used up; try again later".to_owned()
        } else {
            send(channel, &parcel).await.err().map(|setback| setback.error).unwrap_or_default()
        };
        if error.is_empty() {
            // One that was gone may be back under the same reference.
            let revived = self.at_desk(person, |clerk| {
                clerk.desk().gone_channels.retain(|gone| *gone != attempt::fingerprint(channel));
                Box::pin(clerk.nudge_outstanding())
            });
            revived.await?;
        }
        Ok(ChannelResult { channel: name.clone(), kind: kind(channel).into(), error })
    }
}
