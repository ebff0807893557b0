//! What the gate's parts share, and the one way in which a desk is changed.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use daybeat_proto::{
    records::v1::{Desk, Docket, KnownLine, StoredEscalation, StoredSender, StoredTool},
    v1::{Guest, OutlookRequest, presence_tracker_server::PresenceTracker},
};
use daybeat_runtime::{Caller, Records, Result, Runtime};
use futures::future::BoxFuture;
use tonic::Code;

use crate::{
    channels::{Destinations, Pacer},
    ledger::{Clerk, DESKS, DOCKETS, ESCALATIONS, LINES, SENDERS, TOOLS},
    links::Keeper,
    policy::{
        guests, observe,
        time::{Micros, instant},
        view::View,
    },
};

/// A critical message waits this long at most for a presence-tracker that hangs.
pub const PRESENCE_DEADLINE: Duration = Duration::from_secs(2);
/// After this many stale answers in a row, the desk's version is the one that is wrong.
const MAX_STALE: usize = 5;

pub struct Gate {
    /// For work that outlives its call.
    pub this: Weak<Self>,
    pub runtime: Runtime,
    pub presence: Arc<dyn PresenceTracker>,
    pub escalations: Records<StoredEscalation>,
    pub lines: Records<KnownLine>,
    pub tools: Records<StoredTool>,
    pub dockets: Records<Docket>,
    pub desks: Records<Desk>,
    pub senders: Records<StoredSender>,
    pub destinations: Destinations,
    pub pacer: Pacer,
    pub link_key: Keeper,
}

impl Gate {
    pub fn new(runtime: &Runtime, presence: Arc<dyn PresenceTracker>, this: Weak<Self>) -> Self {
        Self {
            this,
            runtime: runtime.clone(),
            presence,
            escalations: Records::new(runtime, ESCALATIONS),
            lines: Records::new(runtime, LINES),
            tools: Records::new(runtime, TOOLS),
            dockets: Records::new(runtime, DOCKETS),
            desks: Records::new(runtime, DESKS),
            senders: Records::new(runtime, SENDERS),
            destinations: Destinations::new(runtime.clock()),
            pacer: Pacer::new(runtime),
            link_key: Keeper::new(runtime),
        }
    }

    pub fn now(&self) -> Micros {
        self.runtime.now().as_microsecond()
    }

    pub async fn view(&self, person: &str, guest: Option<Guest>, also_from: &[Micros]) -> View {
        let also_from = also_from.iter().map(|at| instant(*at).into()).collect();
        let request =
            Caller::Service.request(OutlookRequest { person: person.to_owned(), also_from, guest });
        match tokio::time::timeout(PRESENCE_DEADLINE, self.presence.get_outlook(request)).await {
            Ok(Ok(outlook)) => View::Known(Box::new(outlook.into_inner())),
            Ok(Err(error)) if error.code() == Code::NotFound => View::Missing,
            Ok(Err(_)) | Err(_) => {
                metrics::counter!("daybeat_presence_unreachable_total").increment(1);
                View::Unreachable
            }
        }
    }

    /// Brings the person's desk up to date, and changes nothing else.
    pub async fn review_desk(&self, person: &str) -> Result<()> {
        self.at_desk(person, |_| Box::pin(async { Ok(()) })).await
    }

    /// Brings the person's desk up to date, runs `change` on it, sends what may then go, and sets its
    /// timer, all in one commit. `change` may run more than once.
    pub async fn at_desk<'env, T, F>(&'env self, person: &'env str, change: F) -> Result<T>
    where
        T: Send,
        F: for<'c, 't> Fn(&'c mut Clerk<'t, 'env>) -> BoxFuture<'c, Result<T>> + Send + Sync + 'env,
    {
        self.at_desk_of(person, None, change).await
    }

    /// The same, for a call that may have `named` a guest. The desk then keeps their details.
    pub async fn at_desk_of<'env, T, F>(
        &'env self,
        person: &'env str,
        named: Option<&'env Guest>,
        change: F,
    ) -> Result<T>
    where
        T: Send,
        F: for<'c, 't> Fn(&'c mut Clerk<'t, 'env>) -> BoxFuture<'c, Result<T>> + Send + Sync + 'env,
    {
        let change = Arc::new(change);
        for tries in 1.. {
            let known = match guests::is_guest(person) {
                true => self.desks.get(person).await?.and_then(|desk| desk.guest),
                false => None,
            };
            // Asked before queueing at the desk, so that a slow answer holds up nobody else.
            let view =
                Arc::new(self.view(person, guests::updated(named, known.as_ref()), &[]).await);
            let changed = self.desks.update(person, |txn| {
                let (view, change) = (view.clone(), change.clone());
                let is_stale = observe::is_stale(&txn.record, &view) || txn.record.guest != known;
                Box::pin(async move {
                    if tries < MAX_STALE && is_stale {
                        return Ok(None);
                    }
                    if let Some(named) = named {
                        guests::note_named(&mut txn.record, named, txn.now.as_microsecond());
                    }
                    let mut clerk = Clerk::open(txn, person, &view).await?;
                    let result = change(&mut clerk).await?;
                    Ok(Some((result, clerk.close())))
                })
            });
            if let Some((result, made)) = changed.await? {
                for rule in made {
                    metrics::counter!("daybeat_deliveries_total", "rule" => rule.name())
                        .increment(1);
                }
                return Ok(result);
            }
        }
        unreachable!("the last try takes any answer")
    }
}
