//! Carries out the policy's decisions on one desk, within one commit.

use daybeat_proto::{
    records::v1::{Class, Desk, Lane, Losses, StoredDelivery, StoredMessage},
    v1::{Rule, State, Urgency},
};
use daybeat_runtime::{Result, Timer, id, topic};

use super::{DELIVERIES, MESSAGES, Txn, alarms, lanes};
use crate::policy::{
    admit::{self, Placement, submission},
    attempt, observe, release,
    time::{Micros, instant, micros},
    view::View,
};

/// Catching up stops at this many steps or writes, and goes on in the next commit. What is left of a
/// commit's room is for the change itself and for releases.
const CATCH_UP_STEPS: usize = 128;
const CATCH_UP_WRITES: usize = 200;
const RELEASE_WRITES: usize = 420;

pub struct Clerk<'t, 'env> {
    pub txn: &'t mut Txn<'env>,
    pub person: &'t str,
    pub view: &'t View,
    pub now: Micros,
    /// False while alarms are due or lanes unsifted. No digest goes until then, or it would be partial.
    pub caught_up: bool,
    /// The deliveries made in this commit.
    pub made: Vec<StoredDelivery>,
}

impl<'t, 'env> Clerk<'t, 'env> {
    pub async fn open(txn: &'t mut Txn<'env>, person: &'t str, view: &'t View) -> Result<Self> {
        let now = txn.now.as_microsecond();
        observe::observe(&mut txn.record, view, now);
        let mut clerk = Self { txn, person, view, now, caught_up: false, made: Vec::new() };
        clerk.release(false);
        clerk.catch_up().await?;
        Ok(clerk)
    }

    /// Sends what may go and sets the desk's timer. Returns the rule of each delivery that was made.
    pub fn close(mut self) -> Vec<Rule> {
        self.release(self.caught_up);
        let (look, urgent) = release::next_look(&self.txn.record, self.view, self.now);
        let due = look.into_iter().chain(alarms::next(&self.txn.record)).min();
        self.txn.timer = due.map(|at| Timer { at: instant(at), urgent });
        self.made.iter().filter(|_| !self.txn.is_discarded()).map(StoredDelivery::rule).collect()
    }

    pub fn desk(&mut self) -> &mut Desk {
        &mut self.txn.record
    }

    pub async fn catch_up(&mut self) -> Result<()> {
        self.caught_up = false;
        for step in 0..CATCH_UP_STEPS {
            if self.txn.size() > CATCH_UP_WRITES {
                break;
            }
            if let Some(index) = self.txn.record.lanes.iter().position(|lane| lane.unsifted > 0) {
                // Boxed, since every change to a desk would carry their room.
                Box::pin(self.sift_page(index)).await?;
            } else if let Some(id) = alarms::take_due(self.txn, self.person, self.now).await? {
                if step > 0 {
                    // SQLite's reads never wait, so a critical message would stand behind every desk's batch.
                    tokio::task::yield_now().await;
                }
                Box::pin(self.ring(&id)).await?;
            } else {
                self.caught_up = true;
                break;
            }
        }
        Ok(())
    }

    pub fn release(&mut self, digests: bool) {
        while self.txn.size() < RELEASE_WRITES
            && let Some(delivery) =
                release::take_next(&mut self.txn.record, self.view, self.now, digests)
        {
            self.store_new(delivery);
        }
    }

    /// Puts a message that is in no lane where `placement` says. The caller stores its row.
    pub async fn place(
        &mut self,
        id: &str,
        message: &mut StoredMessage,
        placement: Placement,
    ) -> Result<()> {
        if message.shadow.is_some()
            && let Some((lane, rule)) = crate::shadow::overrule(self, id, message, &placement)
        {
            return self.deliver_now(id, message, lane, rule).await;
        }
        let like = match placement {
            Placement::End(state, rule) => {
                self.end(id, message, state, rule);
                return Ok(());
            }
            Placement::Muted => {
                self.deliver_alone(id, message, Lane::default(), Rule::Muted);
                return Ok(());
            }
            Placement::Lane(like) => like,
        };
        let (start, expires_at) =
            (admit::start(submission(message)), micros(submission(message).expires_at));
        let alarm = if like.class() == Class::Scheduled { start } else { expires_at };
        if alarm != 0 {
            alarms::set(self.txn, self.person, alarm, id).await?;
        }

        let shared = admit::lane_to_join(&self.txn.record, self.view, &like, self.now);
        let desk_lanes = &mut self.txn.record.lanes;
        let index = shared.unwrap_or_else(|| {
            desk_lanes.push(Lane { id: id::fresh("dlv", instant(self.now)), ..like });
            desk_lanes.len() - 1
        });
        desk_lanes[index].expires |= expires_at != 0;
        message.lane.clone_from(&desk_lanes[index].id);
        message.page = lanes::append(self.txn, index, id);
        Ok(())
    }

    /// Ends a message under `rule`, if it is held.
    pub async fn withdraw(&mut self, id: &str, rule: Rule) -> Result<()> {
        let Some(mut message) = self.take_out(id).await? else { return Ok(()) };
        self.end(id, &mut message, State::Withdrawn, rule);
        self.txn.put(MESSAGES, id, &message);
        Ok(())
    }

    /// Sends a message now, at the person's wish, if it is held.
    pub async fn release_early(&mut self, id: &str) -> Result<()> {
        let Some(mut message) = self.take_out(id).await? else { return Ok(()) };
        let mut lane = admit::lane_for(&message, &self.txn.record, self.view, self.now, false);
        if submission(&message).urgency() != Urgency::Critical {
            lane.set_class(Class::Requested);
        }
        self.deliver_now(id, &mut message, lane, Rule::Released).await?;
        self.txn.put(MESSAGES, id, &message);
        Ok(())
    }

    /// The message, if it is held, taken out of its lane and rid of its alarm.
    async fn take_out(&mut self, id: &str) -> Result<Option<StoredMessage>> {
        let Some(mut message) = self.txn.get(MESSAGES, id).await? else { return Ok(None) };
        if !self.take_held(id, &mut message).await? {
            return Ok(None);
        }
        for at in admit::alarms_ahead(submission(&message), self.now) {
            alarms::unset(self.txn, self.person, at, id).await?;
        }
        Ok(Some(message))
    }

    async fn deliver_now(
        &mut self,
        id: &str,
        message: &mut StoredMessage,
        mut lane: Lane,
        rule: Rule,
    ) -> Result<()> {
        if let expires_at @ 1.. = micros(submission(message).expires_at) {
            lane.expires = true;
            alarms::set(self.txn, self.person, expires_at, id).await?;
        }
        self.deliver_alone(id, message, lane, rule);
        Ok(())
    }

    fn deliver_alone(&mut self, id: &str, message: &mut StoredMessage, like: Lane, rule: Rule) {
        let lane = Lane {
            id: id::fresh("dlv", instant(self.now)),
            count: 1,
            tail: vec![id.to_owned()],
            ..like
        };
        (message.lane, message.page) = (lane.id.clone(), 0);
        let delivery =
            release::deliver(&mut self.txn.record, self.view, vec![lane], rule, self.now);
        self.store_new(delivery);
    }

    /// Takes a message out of its lane, and returns whether it was held.
    async fn take_held(&mut self, id: &str, message: &mut StoredMessage) -> Result<bool> {
        let Some(index) = self.txn.record.lanes.iter().position(|lane| lane.id == message.lane)
        else {
            return Ok(false);
        };
        let mut lane = self.txn.record.lanes.remove(index);
        lanes::remove(self.txn, &mut lane, message.page, id).await?;
        if lane.count > 0 {
            self.txn.record.lanes.insert(index, lane);
        }
        message.lane.clear();
        Ok(true)
    }

    fn end(&mut self, id: &str, message: &mut StoredMessage, state: State, rule: Rule) {
        let hands_over = message.paging.as_ref().is_some_and(|paging| paging.hands_over);
        let (state, rule) = match state {
            State::Expired if hands_over => (State::Withdrawn, Rule::HandedOver),
            _ => (state, rule),
        };
        message.set_ended_as(state);
        message.set_ended_by(rule);
        message.ended_at = self.now;
        message.lane.clear();
        if state == State::Expired {
            message.ended_at = micros(submission(message).expires_at).max(message.created_at);
            let lost = Losses {
                expired: 1,
                expired_lines: vec![admit::first_line(message)],
                ..Losses::default()
            };
            release::add_losses(self.desk(), lost);
            self.txn.publish(topic::MESSAGE_EXPIRED, id);
        }
    }

    /// A message's start or expiry has come, unless it has ended meanwhile.
    async fn ring(&mut self, id: &str) -> Result<()> {
        let Some(mut message) = self.txn.get::<StoredMessage>(MESSAGES, id).await? else {
            return Ok(());
        };
        let expired = admit::has_expired(submission(&message), self.now);
        let class =
            self.txn.record.lanes.iter().find(|lane| lane.id == message.lane).map(Lane::class);
        if class == Some(Class::Scheduled) || (class.is_some() && expired) {
            self.take_held(id, &mut message).await?;
            let placement = admit::place(&message, &self.txn.record, self.view, self.now, false);
            self.place(id, &mut message, placement).await?;
            self.release(false);
        } else if expired && !message.lane.is_empty() && self.take_unsent(id, &message).await? {
            self.end(id, &mut message, State::Expired, Rule::Expired);
        } else {
            return Ok(());
        }
        self.txn.put(MESSAGES, id, &message);
        Ok(())
    }

    /// Takes an expired message out of a delivery that is between attempts.
    async fn take_unsent(&mut self, id: &str, message: &StoredMessage) -> Result<bool> {
        let Some(mut delivery) =
            self.delivery(&message.lane).await?.filter(|found| found.state() == State::Sending)
        else {
            return Ok(false);
        };
        if self.now < delivery.claimed_until {
            // The attempt under way may yet deliver it.
            delivery.expiring_at = delivery.claimed_until;
            alarms::set(self.txn, self.person, delivery.expiring_at, id).await?;
            self.store(&delivery, self.now);
            return Ok(false);
        }
        let Some(lane) = delivery.lanes.iter_mut().find(|lane| lane.id == message.lane) else {
            return Ok(false);
        };
        lanes::remove(self.txn, lane, message.page, id).await?;
        if release::total(&delivery) == 0 {
            release::finish(&mut self.txn.record, &mut delivery, State::Expired, self.now);
        }
        self.store(&delivery, self.now);
        Ok(true)
    }

    async fn sift_page(&mut self, index: usize) -> Result<()> {
        self.txn.record.lanes[index].unsifted -= 1;
        let lane = self.txn.record.lanes[index].clone();
        let ids = lanes::read_page(self.txn, &lane, lane.unsifted).await?;
        let messages = self.txn.get_many::<StoredMessage>(MESSAGES, &ids).await?;
        for (id, message) in ids.iter().zip(messages) {
            if let Some(mut message) = message
                && let Some(placement) = admit::sift(&message, lane.class(), &self.txn.record)
            {
                self.take_held(id, &mut message).await?;
                self.place(id, &mut message, placement).await?;
                self.txn.put(MESSAGES, id, &message);
            }
        }
        Ok(())
    }

    /// The delivery that took `lane`.
    pub async fn delivery(&mut self, lane: &str) -> Result<Option<StoredDelivery>> {
        match self.txn.get::<StoredDelivery>(DELIVERIES, lane).await? {
            Some(link) if !link.merged_into.is_empty() => {
                self.txn.get(DELIVERIES, &link.merged_into).await
            }
            found => Ok(found),
        }
    }

    fn store_new(&mut self, mut delivery: StoredDelivery) {
        self.person.clone_into(&mut delivery.to);
        for lane in delivery.lanes.iter().skip(1) {
            let merged_into = release::id(&delivery).to_owned();
            self.txn.put(
                DELIVERIES,
                &lane.id,
                &StoredDelivery { merged_into, created_at: self.now, ..StoredDelivery::default() },
            );
        }
        self.store(&delivery, self.now);
        self.made.push(delivery);
    }

    /// Stores a delivery, to be looked at again at `look` unless it is finished.
    pub fn store(&mut self, delivery: &StoredDelivery, look: Micros) {
        let id = release::id(delivery);
        let timer = Timer { at: instant(look), urgent: attempt::is_urgent(delivery) };
        self.txn.put_timed(
            DELIVERIES,
            id,
            delivery,
            (delivery.state() == State::Sending).then_some(timer),
        );
        match delivery.state() {
            State::Delivered => self.txn.publish(topic::DELIVERY_DELIVERED, id),
            State::Failed => self.txn.publish(topic::DELIVERY_FAILED, id),
            _ => {}
        }
    }

    /// Stores a change to a delivery that leaves its state as it was.
    pub fn amend(&mut self, delivery: &StoredDelivery) {
        if delivery.state() == State::Sending {
            self.store(delivery, self.now);
        } else {
            self.txn.put(DELIVERIES, release::id(delivery), delivery);
        }
    }

    /// Has each ordinary delivery looked at now, if it waits for something that may have changed.
    pub async fn nudge_outstanding(&mut self) -> Result<()> {
        let (now, desk) = (self.now, &self.txn.record);
        let put_off = desk.put_off.iter().map(|it| &it.delivery);
        let others = put_off.filter(|id| **id != desk.outstanding);
        let ids: Vec<_> =
            others.chain([&desk.outstanding]).filter(|id| !id.is_empty()).cloned().collect();
        for id in ids {
            if let Some(delivery) = self.delivery(&id).await?
                && (delivery.waits_for() != Rule::Unspecified || now < delivery.waits_until)
            {
                self.store(&delivery, now);
            }
        }
        // Their windows may have opened, and then they go first.
        self.desk().put_off.iter_mut().filter(|it| it.stands_aside).for_each(|it| it.until = now);
        Ok(())
    }

    pub async fn give_up(&mut self, delivery: &mut StoredDelivery) -> Result<()> {
        let mut ids = Vec::new();
        for lane in &delivery.lanes {
            ids.extend(lanes::read_page(self.txn, lane, 0).await?);
        }
        ids.truncate(release::LOSS_LINES);
        let messages = self.txn.get_many::<StoredMessage>(MESSAGES, &ids).await?;
        let failed_lines = messages.iter().flatten().map(admit::first_line).collect();
        release::finish(&mut self.txn.record, delivery, State::Failed, self.now);
        release::add_losses(
            self.desk(),
            Losses { failed: release::total(delivery), failed_lines, ..Losses::default() },
        );
        Ok(())
    }
}
