//! The events that heartbeat hears, and what each sets off.

use std::sync::Arc;

use daybeat_proto::v1::{DeliveryPage, Event};
use daybeat_runtime::{
    Caller, Result,
    status::{is_passing, unless_gone},
    topic,
};

use crate::Core;

const TOPICS: &[&str] = &[
    topic::PERSON_ACTIVE,
    topic::PERSON_CHANGED,
    topic::TEAM_CHANGED,
    topic::FLEET_CHANGED,
    topic::MESSAGE_EXPIRED,
    topic::DELIVERY_FAILED,
    topic::PAGE_UNANSWERED,
    topic::ACTION_FINISHED,
];

pub fn register(core: &Arc<Core>) {
    let listener = core.clone();
    core.runtime.subscribe("heartbeat", TOPICS, move |event| {
        let core = listener.clone();
        async move { unless_gone(core.on_event(event).await).map(drop) }
    });
}

/// For an event that concerns several agents. Only an error that may pass brings the event again, since
/// any other would keep it from the rest for good.
pub fn pass_over_failure(agent: &str, result: Result<()>) -> Result<()> {
    match unless_gone(result) {
        Err(error) if is_passing(&error) => return Err(error),
        Err(error) => tracing::warn!(agent, error = error.message(), "an event passed an agent by"),
        Ok(_) => {}
    }
    Ok(())
}

impl Core {
    async fn on_event(&self, Event { topic, key, .. }: Event) -> Result<()> {
        match topic.as_str() {
            topic::PERSON_ACTIVE | topic::PERSON_CHANGED => {
                self.replan_all(self.agents_of(&key).await?).await
            }
            topic::MESSAGE_EXPIRED => {
                self.tell_sender(key, "expired before it could be delivered").await
            }
            topic::PAGE_UNANSWERED => self.tell_sender(key, "was acknowledged by nobody").await,
            topic::DELIVERY_FAILED => {
                let page = DeliveryPage { id: key, page_size: 1000, ..DeliveryPage::default() };
                let delivery = self.gate.get_delivery(Caller::Service.request(page)).await?;
                let fate = "could not be delivered; it stands only in their inbox";
                self.tell_senders(delivery.into_inner().messages, fate).await
            }
            topic::ACTION_FINISHED => self.tell_caller(key).await,
            _ => self.start_walk().await,
        }
    }
}
