//! Runs a script on the real services, and keeps its journal.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    rc::Rc,
    sync::{Arc, Mutex},
};

use daybeat_calendar::{Zone, format_duration};
use daybeat_gateway::{
    Services,
    config::{self, Plan, Source, field_and_problem},
};
use daybeat_proto::v1::{
    Activity, ById, Guest, Observation, OutlookRequest, PersonPage, Reminder, SeenRequest,
    SnoozeRequest, Submission,
};
use daybeat_runtime::{
    Caller, Result, Runtime, input::excerpt, simulation::Simulation, status::found, topic,
};
use jiff::{SignedDuration, Timestamp};
use tonic::Request;

use super::{
    answers::Answers,
    cast::Cast,
    journal::{Hold, Item, Journal, Recipient, Sleeper},
    progress::Progress,
    scenario::Scenario,
    script::{Act, Script, Step, numbered},
    stand_in::StandIn,
};
use crate::serve::assemble;

/// Time moves by this much at most between two reports of progress.
const STRIDE: SignedDuration = SignedDuration::from_hours(1);
/// An outlook's calendar reaches further than this.
const LOOK_AGAIN: SignedDuration = SignedDuration::from_hours(7 * 24);

/// By the id of the message.
type Holds = Arc<Mutex<HashMap<String, Hold>>>;

pub struct Stage {
    simulation: Simulation<(Runtime, Services)>,
    services: Services,
    stand_in: Rc<RefCell<StandIn>>,
    holds: Holds,
    recipients: BTreeMap<String, Recipient>,
    /// By their ids as recipients, in the order in which they appeared.
    guests: Vec<(String, Guest)>,
    actions: Vec<(String, Option<Hold>)>,
}

fn admin<T>(message: T) -> Request<T> {
    Caller::Admin.request(message)
}

/// Every service, and a follower that notes why each message was first held.
fn boot(runtime: &Runtime, holds: &Holds) -> (Runtime, Services) {
    let services = assemble(runtime);
    let (gate, holds) = (services.gate.clone(), holds.clone());
    runtime.subscribe("journal", &[topic::MESSAGE_HELD], move |event| {
        let (gate, holds) = (gate.clone(), holds.clone());
        async move {
            let message = gate.get_message(admin(ById { id: event.key })).await?.into_inner();
            let hold = Hold::of(message.state(), message.rule(), message.deliver_at);
            holds.lock().expect("no holder panics").extend(hold.map(|hold| (message.id, hold)));
            Ok(())
        }
    });
    (runtime.clone(), services)
}

impl Stage {
    pub async fn set(
        source: &mut Source<'_>,
        scenario: &Scenario,
        plan: Plan,
        answers: Answers,
    ) -> Result<Self> {
        let holds = Holds::default();
        let noted = holds.clone();
        let simulation =
            Simulation::alone(scenario.seed, scenario.start, move |runtime| boot(runtime, &noted));
        let (runtime, services) = simulation.any().await;
        let clock = runtime.clock().clone();
        let stand_in = Rc::new(RefCell::new(StandIn { clock, answers, ..StandIn::default() }));
        let player = stand_in.clone();
        simulation.answer_with(move |call| player.borrow_mut().answer(&call));
        config::install(source, &plan, &runtime, &services).await?;
        let (recipients, guests, actions) = Default::default();
        Ok(Self { simulation, services, stand_in, holds, recipients, guests, actions })
    }

    pub async fn play(
        mut self,
        source: &mut Source<'_>,
        scenario: &Scenario,
        cast: &Cast,
        script: &Script,
    ) -> Result<Journal> {
        for person in &cast.people {
            let (id, original) = (person.id.clone(), person.original.clone());
            let recipient = Recipient::new(id.clone(), id.clone(), original, person.zone.clone());
            self.recipients.insert(id, recipient);
        }
        let mut progress = Progress::new(scenario.start..scenario.end);
        let (mut now, mut next_look) = (scenario.start, scenario.start);
        let mut moments = script.moments.iter().peekable();
        loop {
            if now >= next_look {
                for id in self.recipients.keys().cloned().collect::<Vec<_>>() {
                    self.observe(&id).await?;
                }
                next_look = now + LOOK_AGAIN;
            }
            while let Some(moment) = moments.next_if(|moment| moment.at <= now) {
                let step = &script.steps[moment.step];
                if let Err(refusal) = self.perform(step, moment.number, now).await {
                    let (field, problem) = field_and_problem(&refusal);
                    let field = if field == "at" { "due" } else { field };
                    let path = format!("{}.{field}", step.path);
                    source.blame(&[], path.trim_end_matches('.'), problem);
                    source.finish()?;
                }
                self.simulation.advance(now).await?;
            }
            if now == scenario.end {
                return self.gather(scenario, cast).await;
            }
            now = moments.peek().map_or(scenario.end, |moment| moment.at).min(now + STRIDE);
            self.simulation.advance(now).await?;
            progress.reach(now);
        }
    }

    async fn perform(&mut self, step: &Step, number: usize, now: Timestamp) -> Result<()> {
        let Services { presence, gate, heartbeat, .. } = &self.services;
        let id = step.subject.clone();
        let deed = match &step.act {
            Act::Activity(activity) => {
                let text = numbered(&activity.text, number);
                let deed = match excerpt(&text, 80).as_str() {
                    "" => "is active".to_owned(),
                    said => format!("writes “{said}”"),
                };
                presence.report_activity(admin(Activity { text, ..activity.clone() })).await?;
                self.observe(&id).await?;
                deed
            }
            Act::Seen => {
                gate.mark_seen(admin(SeenRequest { id, ..SeenRequest::default() })).await?;
                "presses “seen”".to_owned()
            }
            Act::Snooze(length) => {
                gate.snooze(admin(SnoozeRequest { id, until: Some((now + *length).into()) }))
                    .await?;
                format!("snoozes for {}", format_duration(*length))
            }
            Act::Reminder(reminder) => {
                let text = numbered(&reminder.text, number);
                let reminder = Reminder { text, ..reminder.clone() };
                return heartbeat.set_reminder(admin(reminder)).await.map(drop);
            }
            Act::Message(message, life) => {
                let text = numbered(&message.text, number);
                let expires_at = life.map(|life| (now + life).into());
                let message = Submission { text, expires_at, ..(**message).clone() };
                let message = gate.send_message(admin(message)).await?.into_inner();
                return self.meet(message.to, message.guest).await;
            }
            Act::Action(call) => {
                let action = gate.call_tool(admin(call.clone())).await?.into_inner();
                let hold = Hold::of(action.state(), action.rule(), action.deliver_at);
                self.actions.push((action.id, hold));
                return self.meet(action.to, action.guest).await;
            }
            Act::Observation(seen) => {
                let seen = Observation { text: numbered(&seen.text, number), ..seen.clone() };
                return heartbeat.observe(admin(seen)).await.map(drop);
            }
            Act::Probe => {
                *self.stand_in.borrow_mut().probes.entry(id).or_default() += 1;
                return Ok(());
            }
        };
        if let Some(person) = self.recipients.get_mut(&step.subject) {
            person.deeds.push((now, deed));
        }
        Ok(())
    }

    /// Opens a page of the journal for a guest who has none.
    async fn meet(&mut self, id: String, guest: Option<Guest>) -> Result<()> {
        let Some(guest) = guest.filter(|_| !self.recipients.contains_key(&id)) else {
            return Ok(());
        };
        let name = guest.address.clone();
        self.recipients
            .insert(id.clone(), Recipient::new(id.clone(), name.clone(), name, Zone::utc()));
        self.guests.push((id.clone(), guest));
        self.observe(&id).await
    }

    async fn observe(&mut self, id: &str) -> Result<()> {
        let guest = self.guests.iter().find(|(other, _)| other == id).map(|(_, it)| it.clone());
        let request = OutlookRequest { person: id.to_owned(), guest, ..OutlookRequest::default() };
        let outlook = self.services.presence.get_outlook(Caller::Service.request(request)).await?;
        let outlook = outlook.into_inner();
        if let Some(recipient) = self.recipients.get_mut(id) {
            recipient.observe(&outlook, self.simulation.now());
            if let Ok(zone) = Zone::parse(&outlook.recipient.unwrap_or_default().time_zone) {
                recipient.zone = zone;
            }
        }
        Ok(())
    }

    async fn gather(mut self, scenario: &Scenario, cast: &Cast) -> Result<Journal> {
        let StandIn { mut deliveries, mut calls, .. } = self.stand_in.take();
        let holds = std::mem::take(&mut *self.holds.lock().expect("no holder panics"));
        let gate = &self.services.gate;
        for (id, hold) in self.actions {
            let action = gate.get_action(admin(ById { id })).await?.into_inner();
            if let Some(recipient) = self.recipients.get_mut(&action.to) {
                recipient.items.push(Item::of_action(action, hold));
            }
        }
        for agent in cast.agents.iter().filter(|agent| agent.is_woken) {
            if let Some(owner) = self.recipients.get_mut(&agent.person) {
                let calls = calls.remove(&agent.id).unwrap_or_default();
                owner.agents.push(Sleeper { id: agent.id.clone(), calls });
            }
        }

        let ids = cast.people.iter().map(|person| &person.id);
        let ids = ids.chain(self.guests.iter().map(|(id, _)| id));
        let mut recipients: Vec<_> = ids.filter_map(|id| self.recipients.remove(id)).collect();
        for recipient in &mut recipients {
            let mut page =
                PersonPage { id: recipient.id.clone(), page_size: 1000, ..Default::default() };
            let mut newest_first = Vec::new();
            loop {
                // A guest whom only an action touched has no list.
                let Some(listed) = found(gate.list_messages(admin(page.clone())).await)? else {
                    break;
                };
                newest_first.extend(listed.messages.into_iter().map(|message| {
                    let hold = holds.get(&message.id).copied();
                    Item::of_message(message, hold)
                }));
                page.page_token = listed.next_page_token;
                if page.page_token.is_empty() {
                    break;
                }
            }
            recipient.items.extend(newest_first.into_iter().rev());
            recipient.items.sort_by_key(|item| item.sent_at);
            recipient.deliveries = deliveries.remove(&recipient.id).unwrap_or_default();
            recipient.tiers.retain(|(from, _)| *from <= scenario.end);
        }
        let during = scenario.start..=scenario.end;
        Ok(Journal { during, fixed_timer: scenario.fixed_timer, recipients })
    }
}
