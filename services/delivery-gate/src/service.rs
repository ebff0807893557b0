//! The gRPC face of the gate: who may make each call.

use daybeat_proto::{
    records::v1::StoredDelivery,
    v1::{
        Action, ActionPage, Actions, Audit, AuditRequest, ById, ChannelResults, ChannelTest,
        Delivery, DeliveryPage, Erasure, HeldCounts, Inbox, Link, LinkRequest, Message, Messages,
        Nothing, Page, PersonIds, PersonPage, PersonSince, PersonalData, PersonalPage, Preferences,
        Queue, Secret, SeenRequest, Sender, ShadowRequest, ShadowSummary, SnoozeRequest, Story,
        Submission, Tool, ToolCall, Tools, TopicRequest, delivery_gate_server::DeliveryGate,
    },
};
use daybeat_runtime::{
    Caller, Result,
    input::{MAX_LABEL, check_id, check_size},
    personal,
    status::no_such,
};
use tonic::{Request, Response, Status};

use crate::{
    gate::Gate,
    ledger::DELIVERIES,
    policy::{admit::submission, observe, story::Found, time::micros},
    seen,
    wishes::Wish,
};

type Reply<T> = Result<Response<T>>;

#[tonic::async_trait]
#[deny(clippy::missing_trait_methods, reason = "a call left out would answer UNIMPLEMENTED")]
impl DeliveryGate for Gate {
    async fn send_message(&self, request: Request<Submission>) -> Reply<Message> {
        let (caller, submission) = Caller::of(request)?;
        self.submit(&caller, submission).await.map(Response::new)
    }

    async fn get_message(&self, request: Request<ById>) -> Reply<Message> {
        let (_, found) = self.visible(request).await?;
        self.describe_one(found).await.map(Response::new)
    }

    async fn explain_message(&self, request: Request<ById>) -> Reply<Story> {
        let (_, found) = self.visible(request).await?;
        if found.is_page() {
            return self.page_story(&found).await.map(Response::new);
        }
        let id = found.id.clone();
        self.read_one(found)
            .await?
            .story()
            .map(Response::new)
            .ok_or_else(|| no_such("message", &id))
    }

    async fn withdraw_message(&self, request: Request<ById>) -> Reply<Message> {
        let (caller, found) = self.visible(request).await?;
        let asked = submission(&found.message);
        let own_reminder = asked.requested_at.is_some() && caller.is_person(&asked.to);
        caller.require(
            caller.is_admin() || caller.is_agent(&asked.agent) || own_reminder,
            "withdraw this message",
        )?;
        if found.is_page() {
            return self.withdraw_page(&found).await.map(Response::new);
        }
        self.grant(Wish::Withdraw, &found).await.map(Response::new)
    }

    async fn release_message(&self, request: Request<ById>) -> Reply<Message> {
        let (caller, found) = self.visible(request).await?;
        caller.require(
            caller.is_admin() || caller.is_person(&submission(&found.message).to),
            "release a message; its recipient can",
        )?;
        if found.is_page() {
            return Err(Status::failed_precondition("it is to a rotation; release its copy"));
        }
        self.grant(Wish::Release, &found).await.map(Response::new)
    }

    async fn acknowledge_message(&self, request: Request<ById>) -> Reply<Message> {
        let (caller, found) = self.visible(request).await?;
        self.acknowledge(&caller, found).await.map(Response::new)
    }

    async fn list_messages(&self, request: Request<PersonPage>) -> Reply<Messages> {
        self.history(&own_share(request)?).await.map(Response::new)
    }

    async fn get_queue(&self, request: Request<PersonPage>) -> Reply<Queue> {
        self.queue(&own_share(request)?).await.map(Response::new)
    }

    async fn get_inbox(&self, request: Request<PersonPage>) -> Reply<Inbox> {
        let (caller, mut page) = Caller::of(request)?;
        check_page(&mut page)?;
        caller
            .require(caller.reads_everything() || caller.is_person(&page.id), "read this inbox")?;
        self.inbox(&page).await.map(Response::new)
    }

    async fn get_delivery(&self, request: Request<DeliveryPage>) -> Reply<Delivery> {
        let (caller, DeliveryPage { id, page_size, page_token }) = Caller::of(request)?;
        check_size("id", &id, 64)?;
        let stored = self.runtime.get::<StoredDelivery>(DELIVERIES, &id).await?;
        let stored =
            stored.filter(|stored| stored.merged_into.is_empty() && caller.sees(&stored.to));
        let stored = stored.ok_or_else(|| no_such("delivery", &id))?;
        self.delivery_page(&stored, caller.agent().unwrap_or_default(), page_size, &page_token)
            .await
            .map(Response::new)
    }

    async fn snooze(&self, request: Request<SnoozeRequest>) -> Reply<Preferences> {
        let (caller, SnoozeRequest { id, until }) = Caller::of(request)?;
        check_own(&caller, &id)?;
        self.prefer(&id, &|desk| {
            desk.snoozed_until = micros(until);
            Ok(())
        })
        .await
        .map(Response::new)
    }

    async fn mute(&self, request: Request<TopicRequest>) -> Reply<Preferences> {
        let (caller, TopicRequest { id, topic }) = Caller::of(request)?;
        check_own(&caller, &id)?;
        self.prefer(&id, &|desk| observe::mute(desk, &topic)).await.map(Response::new)
    }

    async fn unmute(&self, request: Request<TopicRequest>) -> Reply<Preferences> {
        let (caller, TopicRequest { id, topic }) = Caller::of(request)?;
        check_own(&caller, &id)?;
        self.prefer(&id, &|desk| {
            desk.muted_topics.retain(|muted| *muted != topic);
            Ok(())
        })
        .await
        .map(Response::new)
    }

    async fn mark_seen(&self, request: Request<SeenRequest>) -> Reply<Preferences> {
        let (caller, SeenRequest { id, delivery }) = Caller::of(request)?;
        check_own(&caller, &id)?;
        check_size("delivery", &delivery, 64)?;
        self.at_desk(&id, |clerk| Box::pin(seen::mark(clerk, &delivery))).await.map(Response::new)
    }

    async fn test_channels(&self, request: Request<ChannelTest>) -> Reply<ChannelResults> {
        let (caller, ChannelTest { id, channel }) = Caller::of(request)?;
        check_own(&caller, &id)?;
        check_size("channel", &channel, MAX_LABEL)?;
        Ok(Response::new(ChannelResults { results: self.try_channels(&id, &channel).await? }))
    }

    async fn open_link(&self, request: Request<LinkRequest>) -> Reply<Link> {
        let (caller, LinkRequest { token, spend }) = Caller::of(request)?;
        caller.require_service()?;
        self.follow(&token, spend).await.map(Response::new)
    }

    async fn send_secret(&self, request: Request<Secret>) -> Reply<ChannelResults> {
        let (caller, Secret { id, text }) = Caller::of(request)?;
        caller.require_service()?;
        Ok(Response::new(ChannelResults { results: self.confide(&id, &text).await? }))
    }

    async fn get_held_counts(&self, request: Request<PersonIds>) -> Reply<HeldCounts> {
        let (caller, PersonIds { ids }) = Caller::of(request)?;
        caller.require(ids.iter().all(|id| caller.sees(id)), "read this person's messages")?;
        Ok(Response::new(HeldCounts { held: self.held_counts(&ids).await? }))
    }

    async fn list_recent_deliveries(&self, request: Request<PersonSince>) -> Reply<Inbox> {
        let (caller, PersonSince { id, since }) = Caller::of(request)?;
        caller.require(caller.reads_everything() || caller.is_person(&id), "read this inbox")?;
        self.recent_deliveries(&id, micros(since)).await.map(Response::new)
    }

    async fn get_sender(&self, request: Request<ById>) -> Reply<Sender> {
        let (caller, ById { id }) = Caller::of(request)?;
        self.visible_sender(&caller, &id).await.map(Response::new)
    }

    async fn put_tool(&self, request: Request<Tool>) -> Reply<Tool> {
        let (caller, tool) = Caller::of(request)?;
        self.save_tool(&caller, tool).await.map(Response::new)
    }

    async fn get_tool(&self, request: Request<ById>) -> Reply<Tool> {
        let (caller, ById { id }) = Caller::of(request)?;
        self.tool(&caller, &id).await.map(Response::new)
    }

    async fn list_tools(&self, request: Request<Page>) -> Reply<Tools> {
        let (caller, page) = Caller::of(request)?;
        self.page_of_tools(&caller, &page).await.map(Response::new)
    }

    async fn delete_tool(&self, request: Request<ById>) -> Reply<Nothing> {
        let (caller, ById { id }) = Caller::of(request)?;
        self.remove_tool(&caller, &id).await.map(Response::new)
    }

    async fn call_tool(&self, request: Request<ToolCall>) -> Reply<Action> {
        let (caller, call) = Caller::of(request)?;
        self.take_call(&caller, call).await.map(Response::new)
    }

    async fn get_action(&self, request: Request<ById>) -> Reply<Action> {
        let (caller, ById { id }) = Caller::of(request)?;
        self.action(&caller, &id).await.map(Response::new)
    }

    async fn list_actions(&self, request: Request<ActionPage>) -> Reply<Actions> {
        let (caller, page) = Caller::of(request)?;
        self.page_of_actions(&caller, &page).await.map(Response::new)
    }

    async fn withdraw_action(&self, request: Request<ById>) -> Reply<Action> {
        let (caller, ById { id }) = Caller::of(request)?;
        self.withdraw_call(&caller, &id).await.map(Response::new)
    }

    async fn get_audit(&self, request: Request<AuditRequest>) -> Reply<Audit> {
        let (caller, asked) = Caller::of(request)?;
        self.audit(&caller, asked).await.map(Response::new)
    }

    async fn get_shadow_summary(&self, request: Request<ShadowRequest>) -> Reply<ShadowSummary> {
        let (caller, asked) = Caller::of(request)?;
        self.sum_up_shadow(&caller, &asked).await.map(Response::new)
    }

    async fn export_share(&self, request: Request<PersonalPage>) -> Reply<PersonalData> {
        let (caller, page) = Caller::of(request)?;
        caller.require_service()?;
        self.export(&page).await.map(Response::new)
    }

    async fn erase_share(&self, request: Request<PersonalPage>) -> Reply<Erasure> {
        let (caller, page) = Caller::of(request)?;
        caller.require_service()?;
        self.erase(&page).await.map(Response::new)
    }

    async fn put_sender(&self, request: Request<Sender>) -> Reply<Sender> {
        let (caller, sender) = Caller::of(request)?;
        caller.require_service()?;
        self.save_sender(sender).await.map(Response::new)
    }

    async fn delete_sender(&self, request: Request<ById>) -> Reply<Nothing> {
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require_service()?;
        self.senders.delete(&id).await?;
        Ok(Response::new(Nothing {}))
    }
}

impl Gate {
    /// Someone else's message reads as absent, so that a guessed key tells nothing.
    async fn visible(&self, request: Request<ById>) -> Result<(Caller, Found)> {
        let (caller, ById { id }) = Caller::of(request)?;
        let found = self.find(&id).await?;
        let Submission { agent, to, .. } = submission(&found.message);
        if caller.reads_everything()
            || caller.is_agent(agent)
            || caller.is_person(to)
            || found.is_page() && self.was_paged(&caller, &id).await?
        {
            Ok((caller, found))
        } else {
            Err(no_such("message", &id))
        }
    }
}

fn check_own(caller: &Caller, person: &str) -> Result<()> {
    check_id("id", person)?;
    caller.require(caller.is_admin() || caller.is_person(person), "act for this person")
}

fn check_page(page: &mut PersonPage) -> Result<()> {
    page.id = personal::recipient_id("id", &page.id)?;
    check_size("page_token", &page.page_token, 100)
}

/// Narrows an agent's request to its own messages.
fn own_share(request: Request<PersonPage>) -> Result<PersonPage> {
    let (caller, mut page) = Caller::of(request)?;
    check_page(&mut page)?;
    caller.require(caller.sees(&page.id), "read this person's messages")?;
    if let Some(agent) = caller.agent() {
        caller.require(
            page.agent.is_empty() || page.agent == agent,
            "read another agent's messages",
        )?;
        agent.clone_into(&mut page.agent);
    }
    Ok(page)
}
