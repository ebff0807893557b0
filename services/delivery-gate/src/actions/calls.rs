//! Taking a call in, showing it, and taking it back.

use std::collections::{HashMap, hash_map::Entry};

use daybeat_proto::{
    Json,
    records::v1::{Limits, StoredAction, StoredTool},
    v1::{Action, ActionPage, Actions, Rule, State, Timing, ToolCall},
};
use daybeat_runtime::{
    Caller, Result, id,
    input::{MAX_LABEL, MAX_TEXT, check_id, check_size, invalid, page_size},
    personal,
    status::no_such,
};
use serde_json::Value;
use tonic::Status;

use super::docket::{self, Txn};
use crate::{
    gate::Gate,
    ledger::{ACTIONS, SHADOWS},
    policy::{
        actions::{self, Window, call},
        admit,
        arguments::{self, Moment},
        explain::zone_of,
        grants, oncall,
    },
    shadow,
};

impl Gate {
    pub async fn take_call(&self, caller: &Caller, mut asked: ToolCall) -> Result<Action> {
        let sender = self.speaker(caller, &mut asked.agent, "call tools").await?;
        check_id("tool", &asked.tool)?;
        grants::require(caller, ("tools", &sender.tools), "call", &asked.tool)?;
        check_size("idempotency_key", &asked.idempotency_key, MAX_LABEL)?;
        if oncall::rotation(&asked.to).is_some() {
            return Err(invalid("to", "an action touches a person or a guest, not a rotation"));
        }
        if !asked.to.is_empty() || asked.guest.is_some() {
            grants::address(caller, &sender, &mut asked.to, asked.guest.as_mut())?;
        }
        let mut given = arguments::object("arguments", asked.arguments.as_ref(), MAX_TEXT)?;
        given.sort_all_objects();
        asked.arguments = Some(Json::from(&given));

        let id = id::of_key("act", &asked.agent, &asked.idempotency_key, self.runtime.now());
        // A repeat is answered even if its tool has changed since.
        if let Some(first) = self.runtime.get(ACTIONS, &id).await? {
            check_repeat(&id, &first, &asked)?;
            return self.describe_action(&id, first).await;
        }

        let unknown = || Status::not_found(format!("tool: there is no tool {:?}", asked.tool));
        let tool = self.stored_tool(&asked.tool).await?.ok_or_else(unknown)?;
        let window = &self.window(&asked.to, asked.guest.as_ref()).await?;
        let action = &self.admit_call(asked, given, &tool, window, sender.shadow)?;
        if let Some(guest) = &call(action).guest {
            self.at_desk_of(&window.person, Some(guest), |_| Box::pin(async { Ok(()) })).await?;
            self.nudge_docket(&window.person).await?;
        }

        let (id, limits) = (id.as_str(), &self.limits_of(window, Some(&tool)).await);
        let key = docket::key_of(call(action));
        let taken =
            self.dockets.update(&key, |txn| Box::pin(take(txn, id, action, window, limits)));
        let (mut action, is_new) = taken.await?;
        if is_new {
            metrics::counter!("daybeat_actions_total", "rule" => action.rule().name()).increment(1);
            if action.state() == State::Sending {
                action = self.run_at_once(id, action, tool, *limits).await;
            }
        }
        Ok(actions::describe(id, action, window, self.now()))
    }

    fn admit_call(
        &self,
        asked: ToolCall,
        mut given: Value,
        stored: &StoredTool,
        window: &Window,
        in_shadow: bool,
    ) -> Result<StoredAction> {
        let tool = stored.tool.clone().unwrap_or_default();
        let rule = match tool.timing() {
            Timing::Anytime => Rule::Anytime,
            _ if asked.to.is_empty() => {
                let problem = "is a daylight tool; name the person that it touches, or a guest";
                return Err(invalid("to", format_args!("{} {problem}", tool.id)));
            }
            _ if in_shadow => Rule::Shadow,
            _ => Rule::Open,
        };
        if !asked.to.is_empty() {
            admit::check_known(&asked.to, &window.desk, &window.view)?;
        }
        let schema = tool.schema.and_then(|schema| schema.parse().ok()).unwrap_or_default();
        let zone = zone_of(&window.desk);
        let moment = Moment { now: self.runtime.now(), zone: zone.tz() };
        arguments::conform("arguments", &mut given, &schema, &moment)?;
        Ok(StoredAction {
            call: Some(asked),
            arguments: Some(Json::from(&given)),
            rule: rule.into(),
            ..StoredAction::default()
        })
    }

    async fn describe_action(&self, id: &str, action: StoredAction) -> Result<Action> {
        let window = self.window(&call(&action).to, None).await?;
        Ok(actions::describe(id, action, &window, self.now()))
    }

    /// Someone else's action reads as absent.
    async fn visible_action(&self, caller: &Caller, id: &str) -> Result<StoredAction> {
        let found = if id.len() <= 64 { self.runtime.get(ACTIONS, id).await? } else { None };
        found.filter(|action| sees(caller, action)).ok_or_else(|| no_such("action", id))
    }

    pub async fn action(&self, caller: &Caller, id: &str) -> Result<Action> {
        self.describe_action(id, self.visible_action(caller, id).await?).await
    }

    pub async fn page_of_actions(&self, caller: &Caller, page: &ActionPage) -> Result<Actions> {
        let to =
            (!page.to.is_empty()).then(|| personal::recipient_id("to", &page.to)).transpose()?;
        let wanted = |action: &StoredAction| {
            sees(caller, action)
                && (page.agent.is_empty() || call(action).agent == page.agent)
                && to.as_ref().is_none_or(|to| call(action).to == *to)
                && (!page.open || actions::is_open(action))
        };
        let (found, next_page_token) =
            self.runtime.scan(ACTIONS, &page.page_token, page_size(page.page_size), wanted).await?;
        let (mut windows, mut actions) = (HashMap::new(), Vec::new());
        for (id, action) in found {
            let window = match windows.entry(call(&action).to.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.window(&call(&action).to, None).await?),
            };
            actions.push(actions::describe(&id, action, window, self.now()));
        }
        Ok(Actions { actions, next_page_token })
    }

    /// Asking twice is no error, so that a caller can retry.
    pub async fn withdraw_call(&self, caller: &Caller, id: &str) -> Result<Action> {
        let found = self.visible_action(caller, id).await?;
        caller.require(caller.is_admin() || caller.agent().is_some(), "withdraw this action")?;
        let key = docket::key_of(call(&found));
        let withdrawn = self.dockets.update(&key, |txn| {
            Box::pin(async move {
                let action = txn.get::<StoredAction>(ACTIONS, id).await?;
                let mut action = action.ok_or_else(|| no_such("action", id))?;
                if action.state() == State::Held {
                    docket::dequeue(txn, &action);
                }
                if actions::is_open(&action) && action.claimed_until == 0 {
                    actions::end(&mut action, State::Withdrawn, txn.now.as_microsecond());
                    docket::store(txn, id, &action);
                }
                Ok(action)
            })
        });
        let action = self.describe_action(id, withdrawn.await?).await?;
        match action.state() {
            State::Withdrawn => Ok(action),
            _ => Err(Status::aborted(format!("the action is not held: {}", action.explanation))),
        }
    }
}

fn sees(caller: &Caller, action: &StoredAction) -> bool {
    let ToolCall { agent, to, .. } = call(action);
    caller.reads_everything() || caller.is_agent(agent) || caller.is_person(to)
}

fn check_repeat(id: &str, first: &StoredAction, asked: &ToolCall) -> Result<()> {
    if call(first) == asked { Ok(()) } else { Err(admit::key_in_use(&asked.agent, "action", id)) }
}

/// The stored action, and whether it is new.
async fn take(
    txn: &mut Txn<'_>,
    id: &str,
    action: &StoredAction,
    window: &Window,
    limits: &Limits,
) -> Result<(StoredAction, bool)> {
    let (asked, now) = (call(action), txn.now.as_microsecond());
    if let Some(first) = txn.get(ACTIONS, id).await? {
        check_repeat(id, &first, asked)?;
        return Ok((first, false));
    }
    let mut action = StoredAction { created_at: now, ..action.clone() };
    if action.rule() == Rule::Open && window.hold(now).is_some() {
        if txn.record.waiting >= limits.max_held {
            return Err(Status::resource_exhausted(format!(
                "{} actions are already held for {}, which is the limit; withdraw some",
                limits.max_held, asked.to
            )));
        }
        docket::enqueue(txn, id, &mut action);
    } else {
        actions::claim(&mut action, limits, now);
    }
    if action.rule() == Rule::Shadow {
        let foreseen = action.shadow.insert(window.foresee(now));
        txn.put(SHADOWS, id, &shadow::entry(&asked.agent, &asked.to, foreseen, true, now));
    }
    // Another docket may be taking the same key. This condition stays on the write that follows.
    txn.create(ACTIONS, id, &action);
    docket::store(txn, id, &action);
    Ok((action, true))
}
