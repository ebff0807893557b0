//! Listing all that the gate holds about a person.

use daybeat_proto::{
    records::v1::{StoredDelivery, StoredMessage},
    v1::{ActionPage, AuditEntry, Delivery, PersonalData, PersonalPage},
};
use daybeat_runtime::{
    Caller, Result,
    personal::{self, item},
};

use super::PAGE;
use crate::{
    gate::Gate,
    ledger::{AUDIT, DELIVERIES, MESSAGES},
    policy::{admit::submission, observe, story::Found},
};

#[derive(Clone, Copy)]
enum Shown {
    Desk,
    Messages,
    Deliveries,
    Actions,
    Audit,
}

impl Gate {
    pub async fn export(&self, page: &PersonalPage) -> Result<PersonalData> {
        use Shown::*;
        let person = &personal::recipient_id("id", &page.id)?;
        let parts = [Desk, Messages, Deliveries, Actions, Audit];
        let step = personal::Step::among(&parts, &page.page_token)?;
        let (items, next) = match step.part {
            Desk => {
                let desk = self.desks.get(person).await?;
                let items = desk.iter().flat_map(|desk| {
                    let guest = desk.guest.iter().map(|guest| item("guest", guest));
                    guest.chain([item("preferences", &observe::preferences(desk, self.now()))])
                });
                (items.collect(), String::new())
            }
            Messages => {
                let theirs = |message: &StoredMessage| submission(message).to == *person;
                let (rows, next) = self.runtime.scan(MESSAGES, step.token, PAGE, theirs).await?;
                let found = rows.into_iter().map(|(id, row)| Found::new(id, row)).collect();
                let messages = self.read(person, found).await?.messages();
                (messages.iter().map(|message| item("message", message)).collect(), next)
            }
            Deliveries => {
                let theirs = |delivery: &StoredDelivery| delivery.to == *person;
                let (rows, next) =
                    self.runtime.scan(DELIVERIES, step.token, PAGE / 10, theirs).await?;
                let mut items = Vec::new();
                for (_, stored) in rows {
                    // Its messages are items of their own, and each names it.
                    let shown = self.delivery_page(&stored, "", 1, "").await?;
                    let (text, messages, next_page_token) = Default::default();
                    let shown = Delivery { text, messages, next_page_token, ..shown };
                    items.push(item("delivery", &shown));
                }
                (items, next)
            }
            Actions => {
                let (to, page_token) = (person.clone(), step.token.to_owned());
                let asked =
                    ActionPage { to, page_token, page_size: PAGE as u32, ..Default::default() };
                let page = self.page_of_actions(&Caller::Service, &asked).await?;
                (page.actions.iter().map(|it| item("action", it)).collect(), page.next_page_token)
            }
            Audit => {
                let theirs = |entry: &AuditEntry| entry.to == *person;
                let (rows, next) = self.runtime.scan(AUDIT, step.token, PAGE, theirs).await?;
                (rows.iter().map(|(_, entry)| item("audit", entry)).collect(), next)
            }
        };
        Ok(PersonalData { items, next_page_token: step.then(&next) })
    }
}
