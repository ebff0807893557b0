//! Fetching all that it takes to describe a person's messages.

use std::collections::HashMap;

use daybeat_proto::{
    records::v1::{Desk, StoredDelivery},
    v1::Message,
};
use daybeat_runtime::{Result, status::no_such};

use crate::{
    gate::Gate,
    ledger::{DELIVERIES, MESSAGES},
    policy::{
        admit::submission,
        observe,
        story::{Found, Reading, held_in},
        time::DAY,
        view::View,
    },
};

/// A message can move between reading it and reading its lane. It moves at most three times.
const MAX_MOVES: usize = 5;
/// Each longer outlook may end inside a further hold: not_before, then a snooze, then time off.
const MAX_EXTENSIONS: usize = 3;

impl Gate {
    pub async fn find(&self, id: &str) -> Result<Found> {
        let message = if id.len() <= 64 { self.runtime.get(MESSAGES, id).await? } else { None };
        Ok(Found::new(id.to_owned(), message.ok_or_else(|| no_such("message", id))?))
    }

    pub async fn delivery_of(&self, lane: &str) -> Result<Option<StoredDelivery>> {
        match self.runtime.get::<StoredDelivery>(DELIVERIES, lane).await? {
            Some(link) if !link.merged_into.is_empty() => {
                self.runtime.get(DELIVERIES, &link.merged_into).await
            }
            found => Ok(found),
        }
    }

    pub async fn describe_one(&self, found: Found) -> Result<Message> {
        if found.is_page() {
            return Box::pin(self.describe_page(&found)).await;
        }
        let id = found.id.clone();
        self.read_one(found).await?.messages().pop().ok_or_else(|| no_such("message", &id))
    }

    pub async fn read_one(&self, found: Found) -> Result<Reading> {
        self.read(&submission(&found.message).to.clone(), vec![found]).await
    }

    /// Reads without queueing at the desk, so that a long list delays no critical message.
    pub async fn read(&self, person: &str, mut found: Vec<Found>) -> Result<Reading> {
        let mut deliveries = HashMap::new();
        let mut desk = Desk::default();
        for moves in 1..=MAX_MOVES {
            desk = match found.first().and_then(|found| found.unstored.clone()) {
                Some(unstored) => *unstored,
                None => self.desks.get(person).await?.unwrap_or_default(),
            };
            let mut moved = Vec::new();
            for (index, Found { message, .. }) in found.iter().enumerate() {
                if message.lane.is_empty()
                    || held_in(&desk, message).is_some()
                    || deliveries.contains_key(&message.lane)
                {
                    continue;
                }
                match self.delivery_of(&message.lane).await? {
                    Some(delivery) => drop(deliveries.insert(message.lane.clone(), delivery)),
                    None => moved.push(index),
                }
            }
            if moved.is_empty() {
                break;
            }
            // An empty change waits for the commit that is under way.
            self.desks.edit(person, |_| ()).await?;
            for index in moved.into_iter().rev() {
                match self.runtime.get(MESSAGES, &found[index].id).await? {
                    Some(message) if moves < MAX_MOVES => found[index].message = message,
                    // Its delivery has aged out of the history.
                    _ => drop(found.remove(index)),
                }
            }
        }

        let mut reading = Reading {
            person: person.to_owned(),
            desk,
            view: View::Unreachable,
            now: 0,
            found,
            deliveries,
        };
        let mut also_from = Vec::new();
        for _ in 0..=MAX_EXTENSIONS {
            reading.view = self.view(person, reading.desk.guest.clone(), &also_from).await;
            reading.now = self.now();
            observe::observe(&mut reading.desk, &reading.view, reading.now);
            let asked = also_from.len();
            also_from.extend(reading.uncovered());
            also_from.sort_unstable();
            also_from.dedup_by(|later, earlier| *later - *earlier < DAY);
            if also_from.len() == asked {
                break;
            }
        }
        Ok(reading)
    }
}
