//! `audit` and `shadow`: looking back at what agents have sent.

use anyhow::{Context, Result};
use clap::Args;
use daybeat_proto::{
    Duration, Timestamp,
    v1::{AuditEntry, AuditRequest, Page, ShadowRequest, ShadowSummary},
};

use crate::client::{
    Action,
    api::Api,
    input,
    output::{Clock, Out, PLAIN, STRONG, Table, counted, if_so, joined},
    pages::{LARGEST_PAGE, Limit, Paged, follow},
};

#[derive(Args)]
struct Span {
    /// Only this far back, such as 24h or 7d [default: all of history]
    #[arg(long, value_name = "LENGTH", value_parser = input::duration)]
    last: Option<Duration>,
}

impl Span {
    fn since(&self, api: &Api) -> Result<Option<Timestamp>> {
        let now = api.server.now.unwrap_or_default().get();
        let since = self.last.map(|last| now.checked_sub(last.get()).map(Timestamp::from));
        since.transpose().ok().context("--last is longer than any history")
    }
}

#[derive(Args)]
pub struct Audit {
    /// Only this agent's [default: the whole team's]
    agent: Option<String>,
    #[command(flatten)]
    span: Span,
    /// Print all of it as CSV
    #[arg(long, conflicts_with_all = ["json", "limit"])]
    csv: bool,
    #[command(flatten)]
    limit: Limit,
}

impl Action for Audit {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let (agent, since) = (self.agent.unwrap_or_default(), self.span.since(api)?);
        let fetch = async |Page { page_size, page_token }| {
            let (agent, csv) = (agent.clone(), self.csv);
            let asked =
                AuditRequest { agent, since, csv, page_size, page_token, ..Default::default() };
            api.gate().get_audit(asked).await
        };
        if self.csv {
            let mut next = Some(String::new());
            while let Some(page_token) = next {
                let page =
                    fetch(Page { page_size: LARGEST_PAGE as u32, page_token }).await?.into_inner();
                if !page.csv.is_empty() {
                    out.text(&page.csv);
                    out.flush()?;
                }
                next = Some(page.next_page_token).filter(|token| !token.is_empty());
            }
            return Ok(());
        }
        let audit = follow(self.limit.or(100, out), fetch).await?;
        out.show(&audit, |out| {
            if audit.entries.is_empty() {
                return out.line("There were no critical messages.");
            }
            let clock = api.clock("");
            let mut table = Table::new(&["WHEN", "AGENT", "TO", "MESSAGE", "REASON: TEXT"]);
            for AuditEntry { at, agent, to, rotation, reason, first_line, message } in
                &audit.entries
            {
                let to = joined([to, &if_so(!rotation.is_empty(), format!("for {rotation}"))]);
                table.row(
                    PLAIN,
                    &[&clock.at(*at), agent, &to, message, &format!("{reason}: {first_line}")],
                );
            }
            table.print(out);
            audit.mention_rest(out);
        })
    }
}

#[derive(Args)]
pub struct Shadow {
    /// Whose [default: the token's agent, or the only one]
    agent: Option<String>,
    #[command(flatten)]
    span: Span,
}

impl Action for Shadow {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let (id, since) = (api.agent(self.agent).await?, self.span.since(api)?);
        let request = ShadowRequest { id: id.clone(), since };
        let summary = api.gate().get_shadow_summary(request).await?.into_inner();
        out.show(&summary, |out| sum_up(&id, &summary, out))
    }
}

fn sum_up(agent: &str, summary: &ShadowSummary, out: &mut Out) {
    if summary.messages + summary.actions == 0 {
        out.line(format!("{agent} sent nothing in shadow mode."));
        return out.hint(format!(
            "Turn it on with shadow = true in the config file, or else with \
             `daybeat agent set {agent} --set shadow=true`."
        ));
    }
    let sent = [counted(summary.messages, "message"), counted(summary.actions, "action")];
    out.styled(
        STRONG,
        format!("{agent} sent {} at once. The gate would have:", sent.join(" and ")),
    );
    let length =
        |wait: Option<Duration>| wait.map(|wait| Clock::length(wait.get())).unwrap_or_default();
    out.field("made", counted(summary.deliveries, "notification"));
    out.field("held", summary.held.to_string());
    out.field("mean wait", length(summary.mean_wait));
    out.field("longest wait", length(summary.longest_wait));
    out.gap();
    let mut table = Table::new(&["RULE", "COUNT"]);
    for each in &summary.rules {
        table.row(PLAIN, &[each.rule().name(), &each.count.to_string()]);
    }
    table.print(out);
    if let Some(id) = summary.latest_held.iter().find(|id| id.starts_with("msg_")) {
        out.hint(format!("See the latest with `daybeat why {id}`."));
    }
}
