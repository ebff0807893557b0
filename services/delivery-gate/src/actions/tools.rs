//! The team's tools.

use daybeat_proto::{
    Json,
    records::v1::StoredTool,
    v1::{Nothing, Page, Timing, Tool, Tools},
};
use daybeat_runtime::{
    Caller, Result,
    access::EVERYONE,
    input::{check_size, invalid, is_name, page_size},
    outbound, secret,
    status::no_such,
};

use crate::{
    gate::Gate,
    ledger::TOOLS,
    policy::{arguments, grants, view},
};

const MAX_DESCRIPTION: usize = 4 * 1024;
const MAX_SCHEMA: usize = 32 * 1024;

fn tidy(tool: &mut Tool) -> Result<()> {
    // Models' APIs take no other names for functions.
    if !is_name(&tool.id) {
        return Err(invalid("id", "must be 1 to 64 ASCII letters, digits, '-' and '_'"));
    }
    check_size("description", &tool.description, MAX_DESCRIPTION)?;
    match Timing::try_from(tool.timing) {
        Err(_) => return Err(invalid("timing", "must be ANYTIME or DAYLIGHT")),
        Ok(Timing::Unspecified) => tool.set_timing(Timing::Daylight),
        Ok(_) => {}
    }
    let mut schema = arguments::object("schema", tool.schema.as_ref(), MAX_SCHEMA)?;
    if schema.get("type").is_some_and(|name| name != "object") {
        return Err(invalid("schema.type", "must be \"object\", with each argument a property"));
    }
    schema["type"] = "object".into();
    arguments::check_schema("schema", &schema)?;
    tool.schema = Some(Json::from(&schema));
    Ok(())
}

fn show(caller: &Caller, stored: StoredTool) -> Tool {
    let mut tool = stored.tool.unwrap_or_default();
    tool.webhook.take_if(|_| !caller.is_admin());
    tool.webhook.iter_mut().for_each(outbound::redact_webhook);
    tool
}

impl Gate {
    pub async fn save_tool(&self, caller: &Caller, mut tool: Tool) -> Result<Tool> {
        caller.require_admin("add or change tools")?;
        tidy(&mut tool)?;
        let team = self.presence.get_team(Caller::Service.request(Nothing {})).await?;
        let (given, limits) = (&tool, team.into_inner().policy.as_ref().map(view::limits));
        let saved = self.tools.update(&tool.id, |txn| {
            Box::pin(async move {
                let before = txn.record.tool.take().unwrap_or_default();
                let from_config = before.from_config || *caller == Caller::Config;
                let mut tool = Tool { from_config, ..given.clone() };
                let webhook = tool.webhook.as_mut();
                let webhook = webhook.ok_or_else(|| invalid("webhook", "is required"))?;
                secret::restore(webhook, &before.webhook, outbound::redact_webhook);
                outbound::check_webhook("webhook", webhook)?;
                txn.record = StoredTool { tool: Some(tool), limits };
                Ok(txn.record.clone())
            })
        });
        Ok(show(caller, saved.await?))
    }

    pub async fn stored_tool(&self, id: &str) -> Result<Option<StoredTool>> {
        if is_name(id) { self.tools.get(id).await } else { Ok(None) }
    }

    async fn tools_seen_by(&self, caller: &Caller) -> Result<Vec<String>> {
        match caller.agent() {
            Some(agent) => Ok(self.sender(agent).await?.unwrap_or_default().tools),
            None => Ok(vec![EVERYONE.to_owned()]),
        }
    }

    pub async fn tool(&self, caller: &Caller, id: &str) -> Result<Tool> {
        let is_seen = grants::covers(&self.tools_seen_by(caller).await?, id);
        let stored = self.stored_tool(id).await?.filter(|_| is_seen);
        Ok(show(caller, stored.ok_or_else(|| no_such("tool", id))?))
    }

    pub async fn page_of_tools(&self, caller: &Caller, page: &Page) -> Result<Tools> {
        let seen = self.tools_seen_by(caller).await?;
        let is_seen = |stored: &StoredTool| {
            stored.tool.as_ref().is_some_and(|tool| grants::covers(&seen, &tool.id))
        };
        let (found, next_page_token) =
            self.runtime.scan(TOOLS, &page.page_token, page_size(page.page_size), is_seen).await?;
        let tools = found.into_iter().map(|(_, stored)| show(caller, stored)).collect();
        Ok(Tools { tools, next_page_token })
    }

    pub async fn remove_tool(&self, caller: &Caller, id: &str) -> Result<Nothing> {
        caller.require_admin("remove tools")?;
        self.tool(caller, id).await?;
        self.tools.delete(id).await?;
        Ok(Nothing {})
    }
}
