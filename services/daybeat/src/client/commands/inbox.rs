//! `inbox`: a person's deliveries, as they read them.

use anyhow::Result;
use clap::Args;
use daybeat_proto::v1::{Delivery, DeliveryPage, Page, State};

use super::messages::{page_of, style_of};
use super::whom::Whom;
use crate::client::{
    Action,
    api::Api,
    output::{Clock, Out, counted, if_so, joined, words},
    pages::{self, Limit, Paged},
};

#[derive(Args)]
pub struct Inbox {
    #[command(flatten)]
    whom: Whom,
    /// List every message of this one delivery
    #[arg(long, value_name = "ID", conflicts_with = "Whom")]
    delivery: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

impl Action for Inbox {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        if let Some(id) = &self.delivery {
            let delivery = whole(api, id, self.limit.or(usize::MAX, out)).await?;
            return out.show(&delivery, |out| list_messages(&delivery, api, out));
        }
        let person = api.person(self.whom.named()).await?;
        let fetch = async |page| api.gate().get_inbox(page_of(&person, "", page)).await;
        let mut inbox = pages::follow(self.limit.or(10, out), fetch).await?;
        for delivery in &mut inbox.deliveries {
            if out.is_json() && !delivery.next_page_token.is_empty() {
                delivery.messages = whole(api, &delivery.id, usize::MAX).await?.messages;
                delivery.next_page_token.clear();
            }
        }
        out.show(&inbox, |out| {
            if inbox.deliveries.is_empty() {
                out.line(format!("Nothing has been delivered to {person} yet."));
                out.hint(format!("See what is waiting with `daybeat queue {person}`."));
            }
            let clock = api.clock(&inbox.time_zone);
            inbox.mention_rest(out);
            // The newest comes last, where the prompt is.
            for delivery in inbox.deliveries.iter().rev() {
                out.gap();
                heading(delivery, &clock, out);
                out.quote(&delivery.text);
                if !delivery.next_page_token.is_empty() {
                    out.hint(format!("Read all with `daybeat inbox --delivery {}`.", delivery.id));
                }
            }
        })
    }
}

async fn whole(api: &Api, id: &str, limit: usize) -> Result<Delivery> {
    pages::follow(limit, async |Page { page_size, page_token }| {
        api.gate().get_delivery(DeliveryPage { id: id.to_owned(), page_size, page_token }).await
    })
    .await
}

fn heading(delivery: &Delivery, clock: &Clock, out: &mut Out) {
    let state = match delivery.state() {
        State::Delivered => format!("delivered to {}", delivery.channel),
        state => words(state.name()),
    };
    let contents = match delivery.messages.as_slice() {
        [only] if delivery.total == 1 => only.id.clone(),
        _ => format!("{} in {}", counted(delivery.total, "message"), delivery.id),
    };
    let at = clock.at(delivery.finished_at.or(delivery.created_at));
    out.styled(style_of(delivery.state()), format!("{at}  {state}  {contents}"));
    if delivery.state() != State::Delivered && delivery.failed_attempts > 0 {
        let failures = counted(delivery.failed_attempts, "failed attempt");
        let next = format!("the next is {}", clock.at(delivery.next_attempt));
        let attempts = joined([failures, if_so(delivery.next_attempt.is_some(), next)]);
        out.warn(format!("{attempts}: {}", delivery.last_error));
    }
}

fn list_messages(delivery: &Delivery, api: &Api, out: &mut Out) {
    let clock = api.clock(delivery.messages.first().map_or("", |first| &first.time_zone));
    heading(delivery, &clock, out);
    for message in &delivery.messages {
        out.gap();
        out.line(format!("{}  {}  {}", clock.at(message.created_at), message.agent, message.id));
        out.quote(&message.text);
    }
    delivery.mention_rest(out);
}
