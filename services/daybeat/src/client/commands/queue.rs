//! `queue`: what is held for a person, grouped by when it goes.

use anyhow::Result;
use clap::Args;
use daybeat_proto::v1::{self, Message, Rule};
use daybeat_runtime::input::excerpt;

use super::{
    messages::{page_of, urgency},
    preferences,
    whom::Whom,
};
use crate::client::{
    Action,
    api::Api,
    output::{Clock, Out, PLAIN, STRONG, Table, WAITING, counted, words},
    pages::{self, Limit, Paged},
};

#[derive(Args)]
pub struct Queue {
    #[command(flatten)]
    whom: Whom,
    /// Only this agent's messages
    #[arg(long, short)]
    agent: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

impl Action for Queue {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let person = api.person_or_owner(self.whom.named(), self.agent.as_deref()).await?;
        let agent = self.agent.unwrap_or_default();
        let fetch = async |page| api.gate().get_queue(page_of(&person, &agent, page)).await;
        let queue = pages::follow(self.limit.or(50, out), fetch).await?;
        out.show(&queue, |out| list(&person, &queue, &api.clock(&queue.time_zone), out))
    }
}

fn list(person: &str, queue: &v1::Queue, clock: &Clock, out: &mut Out) {
    let held = match queue.held {
        0 => "Nothing".to_owned(),
        held => counted(held, "message"),
    };
    out.styled(STRONG, format!("{held} held for {person}. It is {}.", clock.present()));
    preferences::describe(queue.preferences.as_ref(), clock, out);
    if queue.held == 0 {
        return out.hint(format!("See what has gone out with `daybeat inbox {person}`."));
    }
    if queue.messages.is_empty() {
        return out.hint("All of that is from other agents.");
    }

    let fate = |message: &Message| (message.deliver_at.is_none(), message.deliver_at, message.rule);
    let mut messages: Vec<_> = queue.messages.iter().collect();
    messages.sort_by_key(|message| (fate(message), message.created_at));
    for group in messages.chunk_by(|one, next| fate(one) == fate(next)) {
        let heading = match group[0].deliver_at {
            None => group[0].explanation.clone(),
            at if group[0].rule() == Rule::NotBefore => {
                format!("until {}: scheduled", clock.at(at))
            }
            at => format!("until {}: {}", clock.at(at), words(group[0].rule().name())),
        };
        out.gap();
        out.styled(WAITING, heading);
        let mut table = Table::default();
        for message in group {
            let kind = message.requested_at.map_or(urgency(message.urgency()), |_| "requested");
            let text = excerpt(&message.text, 100);
            table.row(PLAIN, &["", &message.id, &message.agent, kind, &text]);
        }
        table.print(out);
    }
    out.gap();
    queue.mention_rest(out);
    out.hint("`daybeat why`, `release` and `withdraw` take a message's id.");
}
