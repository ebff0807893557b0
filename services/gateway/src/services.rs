//! The services behind the gateway.

use std::sync::Arc;

use daybeat_proto::v1::{
    Agent, Calendar, Page, Person, Rotation, Tool, delivery_gate_server::DeliveryGate,
    dream_cycle_server::DreamCycle, heartbeat_server::Heartbeat,
    presence_tracker_server::PresenceTracker,
};
use daybeat_runtime::{Caller, Result};
use futures::{Stream, TryStreamExt, stream};
use tonic::{Request, Status};

use crate::Api;

/// Each is in this process or in another; a caller cannot tell.
#[derive(Clone)]
pub struct Services {
    pub presence: Arc<dyn PresenceTracker>,
    pub gate: Arc<dyn DeliveryGate>,
    pub heartbeat: Arc<dyn Heartbeat>,
    pub dreams: Arc<dyn DreamCycle>,
}

impl Services {
    pub(crate) fn offer_to(&self, api: &mut Api) {
        api.offer(&self.presence);
        api.offer(&self.gate);
        api.offer(&self.heartbeat);
        api.offer(&self.dreams);
    }

    pub(crate) fn people(&self) -> impl Stream<Item = Result<Person>> + Unpin {
        every(Caller::Admin, |page| async {
            let page = self.presence.list_people(page).await?.into_inner();
            Ok((page.people, page.next_page_token))
        })
    }

    pub(crate) fn calendars(&self) -> impl Stream<Item = Result<Calendar>> + Unpin {
        every(Caller::Admin, |page| async {
            let page = self.presence.list_calendars(page).await?.into_inner();
            Ok((page.calendars, page.next_page_token))
        })
    }

    pub(crate) fn rotations(&self) -> impl Stream<Item = Result<Rotation>> + Unpin {
        every(Caller::Admin, |page| async {
            let page = self.presence.list_rotations(page).await?.into_inner();
            Ok((page.rotations, page.next_page_token))
        })
    }

    pub(crate) fn tools(&self, caller: Caller) -> impl Stream<Item = Result<Tool>> + Unpin {
        every(caller, |page| async {
            let page = self.gate.list_tools(page).await?.into_inner();
            Ok((page.tools, page.next_page_token))
        })
    }

    pub(crate) fn agents(&self, caller: Caller) -> impl Stream<Item = Result<Agent>> + Unpin {
        every(caller, |page| async {
            let page = self.heartbeat.list_agents(page).await?.into_inner();
            Ok((page.agents, page.next_page_token))
        })
    }
}

/// A whole list, of which one page at a time is in memory.
fn every<T, F>(
    caller: Caller,
    list: impl Fn(Request<Page>) -> F,
) -> impl Stream<Item = Result<T>> + Unpin
where
    F: Future<Output = Result<(Vec<T>, String)>>,
{
    let pages = stream::try_unfold(Some(String::new()), move |page_token| {
        let page = page_token.map(|page_token| Page { page_size: 200, page_token });
        let call = page.map(|page| list(caller.clone().request(page)));
        async move {
            let Some(call) = call else { return Ok::<_, Status>(None) };
            let (items, next) = call.await?;
            let next = Some(next).filter(|token| !token.is_empty());
            Ok(Some((stream::iter(items.into_iter().map(Ok)), next)))
        }
    });
    Box::pin(pages.try_flatten())
}
