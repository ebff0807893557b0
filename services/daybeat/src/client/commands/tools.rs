//! `tool`.

use anyhow::Result;
use clap::{Args, Subcommand};
use daybeat_proto::{
    Json,
    v1::{Timing, Tool, Webhook},
};
use daybeat_runtime::status::found;

use crate::client::{
    Action,
    api::{Api, by_id},
    edit, input,
    output::{Out, PLAIN, STRONG, Table, words},
    pages::{Limit, Paged, follow},
};

#[derive(Args)]
pub struct Tools {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the tools (the default)
    #[command(alias = "ls")]
    List(Limit),
    /// Show a tool and its arguments
    Show { tool: String },
    /// Add a tool, or replace the one of that id
    Add {
        tool: String,
        /// Where its calls are posted
        #[arg(long, value_name = "URL")]
        webhook: String,
        /// Their signing secret, best given as env:NAME or file:PATH on the server; "" for none
        /// [default: the one it has]
        #[arg(long, value_name = "SECRET")]
        webhook_secret: Option<String>,
        /// daylight (waits for the window of whom it touches) or anytime
        #[arg(long, default_value = "daylight")]
        timing: Timing,
        /// What it does, for the model
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// A JSON Schema of its arguments
        #[arg(long, value_name = "JSON", value_parser = input::json)]
        schema: Option<Json>,
    },
    /// Remove a tool; its held calls fail when their time comes
    #[command(alias = "rm")]
    Remove { tool: String },
}

impl Action for Tools {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        match self.command.unwrap_or(Command::List(Limit::default())) {
            Command::List(limit) => list(api, limit.or(100, out), out).await,
            Command::Show { tool } => {
                let tool = api.gate().get_tool(by_id(&tool)).await?.into_inner();
                out.show(&tool, |out| describe(&tool, out))
            }
            Command::Add { tool, webhook, webhook_secret, timing, description, schema } => {
                // Dropping the old secret would turn signing off without a word.
                let secret = match webhook_secret {
                    Some(secret) => secret,
                    None => {
                        let old = found(api.gate().get_tool(by_id(&tool)).await)?;
                        old.and_then(|old| old.webhook).unwrap_or_default().secret
                    }
                };
                let tool = Tool {
                    id: tool,
                    webhook: Some(Webhook { url: webhook, secret }),
                    timing: timing.into(),
                    description: description.unwrap_or_default(),
                    schema,
                    from_config: false,
                };
                let tool = api.gate().put_tool(tool).await?.into_inner();
                out.show(&tool, |out| {
                    describe(&tool, out);
                    edit::mention_config(tool.from_config, &tool.id, out);
                })
            }
            Command::Remove { tool } => {
                let Tool { id, from_config, .. } =
                    api.gate().get_tool(by_id(&tool)).await?.into_inner();
                let reply = api.gate().delete_tool(by_id(&id)).await?.into_inner();
                out.show(&reply, |out| {
                    out.line(format!("Removed {id}."));
                    edit::mention_config(from_config, &id, out);
                })
            }
        }
    }
}

async fn list(api: &Api, limit: usize, out: &mut Out) -> Result<()> {
    let tools = follow(limit, async |page| api.gate().list_tools(page).await).await?;
    out.show(&tools, |out| {
        if tools.tools.is_empty() {
            out.line("There are no tools.");
            return out.hint("An admin adds one with `daybeat tool add NAME --webhook URL`.");
        }
        let mut table = Table::new(&["TOOL", "TIMING", "DESCRIPTION"]);
        for tool in &tools.tools {
            table.row(PLAIN, &[&tool.id, &words(tool.timing().name()), &tool.description]);
        }
        table.print(out);
        tools.mention_rest(out);
    })
}

fn describe(tool: &Tool, out: &mut Out) {
    out.styled(STRONG, format!("{}, {}", tool.id, words(tool.timing().name())));
    out.fields("description", tool.description.lines());
    out.field("posted to", tool.webhook.as_ref().map_or("", |webhook| &webhook.url));
    out.field("arguments", tool.schema.as_ref().map_or("", |schema| &schema.text));
}
