//! The tools that reach people, and their verdicts in words that keep a model from trying again.

use daybeat_anchor::{Language, local_time};
use daybeat_calendar::Zone;
use daybeat_proto::v1::{
    Action, ActionPage, Anchoring, ById, Message, PersonPage, State, Submission, Timing, Tool,
    ToolCall,
};
use daybeat_runtime::{
    Result,
    access::ON_CALL,
    input::{excerpt, invalid},
};
use futures::TryStreamExt;

use super::{Toolbox, arguments::Arguments};

/// How many held messages and calls are named.
const LISTED: u32 = 20;

/// When a held message expires, if nothing is due to free it before then.
fn expires_first(message: &Message) -> Option<String> {
    let expiry = message.expires_at.filter(|_| message.state() == State::Held)?.get();
    let zone = Zone::or_utc(&message.time_zone);
    message.deliver_at.is_none_or(|at| at.get() >= expiry).then(|| {
        format!(
            "But it expires at {}, and is dropped then unless something frees it sooner.",
            local_time(expiry, zone.tz(), Language::En)
        )
    })
}

fn verdict(message: &Message) -> String {
    let expiry = expires_first(message).map(|it| it + " The same call would fare no better.");
    let advice = expiry.as_deref().unwrap_or(match message.state() {
        State::Held => "It is stored and will go by itself. Do not send it again.",
        State::Sending | State::Delivered => "Do not send it again.",
        _ => "It will not be delivered.",
    });
    format!("Message {}: {}. {advice}", message.id, message.explanation)
}

fn outcome(action: &Action) -> String {
    let advice = match action.state() {
        State::Held | State::Sending => {
            "It is stored and will run by itself, and you will be told the result. Do not call it again."
        }
        State::Delivered => "It has run. Do not call it again.",
        _ => "It will not run.",
    };
    let verdict =
        format!("Call {} of {}: {}. {advice}", action.id, action.tool, action.explanation);
    match &*action.result {
        "" => verdict,
        result if action.result_truncated => format!("{verdict}\n\nIts answer begins:\n{result}"),
        result => format!("{verdict}\n\nIts answer:\n{result}"),
    }
}

fn offer(tool: &Tool) -> String {
    let timing = match tool.timing() {
        Timing::Anytime => "runs at once",
        _ => "needs `to` or `guest`, and waits for their working hours",
    };
    let schema = tool.schema.as_ref().map_or("any object", |schema| &schema.text);
    format!("- {} ({timing}): {}\n  Arguments: {schema}", tool.id, tool.description)
}

impl Toolbox {
    pub async fn get_time(&self, arguments: Arguments) -> Result<String> {
        let gate = &self.services.gate;
        let id = match arguments.text("person") {
            "" => {
                let agent = self.request(ById { id: self.agent.clone() });
                gate.get_sender(agent).await?.into_inner().owner
            }
            person => person.to_owned(),
        };
        let theirs = self.anchoring(&id).await?;
        let page = PersonPage { id, page_size: LISTED, ..PersonPage::default() };
        let queue = gate.get_queue(self.request(page)).await?.into_inner();
        let held = queue.messages.iter().map(|message| {
            let Message { id, text, explanation, .. } = message;
            let expiry = expires_first(message).map(|it| format!(". {it}")).unwrap_or_default();
            format!("\n- {id} {:?}: {explanation}{expiry}", excerpt(text, 60))
        });
        let held = match held.collect::<String>() {
            lines if lines.is_empty() => lines,
            lines if queue.next_page_token.is_empty() => format!("[Your held messages]{lines}"),
            lines => format!("[Some of your held messages]{lines}"),
        };
        let parts = [theirs.anchor.trim(), theirs.history.trim(), &held];
        Ok(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"))
    }

    pub async fn send_message(&self, mut arguments: Arguments) -> Result<String> {
        for field in ["not_before", "expires_at"] {
            if arguments.has(field) {
                let theirs = self.recipients_time(&arguments).await?;
                arguments.resolve_time(field, &theirs)?;
            }
        }
        let request = self.request(arguments.read("Submission")?);
        Ok(verdict(self.services.gate.send_message(request).await?.get_ref()))
    }

    /// A rotation has no zone, so the owner's stands in.
    async fn recipients_time(&self, arguments: &Arguments) -> Result<Anchoring> {
        let to = Some(arguments.text("to")).filter(|to| !to.starts_with(ON_CALL));
        let mut theirs = self.anchoring(to.unwrap_or_default()).await?;
        if arguments.has("guest") {
            // Only the gate knows the zone that was last given for a guest.
            let mut trial = arguments.clone();
            for field in ["not_before", "expires_at", "idempotency_key"] {
                trial.take(field);
            }
            let trial = Submission { dry_run: true, ..trial.read("Submission")? };
            let verdict = self.services.gate.send_message(self.request(trial)).await?;
            theirs.time_zone = verdict.into_inner().time_zone;
        }
        Ok(theirs)
    }

    pub async fn remind(&self, arguments: Arguments) -> Result<String> {
        let request = self.request(arguments.read("Reminder")?);
        Ok(verdict(self.services.heartbeat.set_reminder(request).await?.get_ref()))
    }

    pub async fn withdraw(&self, arguments: Arguments) -> Result<String> {
        let (gate, id) = (&self.services.gate, arguments.text("id").trim());
        let request = self.request(ById { id: id.to_owned() });
        if id.starts_with("act_") {
            Ok(outcome(gate.withdraw_action(request).await?.get_ref()))
        } else {
            Ok(verdict(gate.withdraw_message(request).await?.get_ref()))
        }
    }

    pub async fn call_team_tool(&self, arguments: Arguments) -> Result<String> {
        let call: ToolCall = arguments.read("ToolCall")?;
        match (&*call.tool, &call.arguments) {
            ("", None) => self.team_tools().await,
            ("", Some(_)) => Err(invalid("tool", "is required with arguments")),
            _ => Ok(outcome(self.services.gate.call_tool(self.request(call)).await?.get_ref())),
        }
    }

    async fn team_tools(&self) -> Result<String> {
        let tools = self.services.tools(self.caller.clone());
        let mut lines: Vec<_> = tools.map_ok(|tool| offer(&tool)).try_collect().await?;
        if lines.is_empty() {
            lines.push("The team has given you no tools.".to_owned());
        }
        let open = ActionPage { open: true, page_size: LISTED, ..ActionPage::default() };
        let open = self.services.gate.list_actions(self.request(open)).await?.into_inner();
        lines.extend(open.actions.iter().map(outcome));
        Ok(lines.join("\n"))
    }
}
