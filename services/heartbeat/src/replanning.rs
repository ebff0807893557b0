//! Plans agents afresh when their owner, the team or the fleet changes.

use std::sync::Arc;

use daybeat_proto::v1::UtterancesRequest;
use daybeat_runtime::{Caller, Result, Table, Timer};
use futures::{StreamExt, TryStreamExt, stream};

use crate::{Core, events::pass_over_failure, policy::Dossier, store::SETTINGS};

pub const WALK: Table = Table::new("agent_walk");
const WALK_KEY: &str = "walk";
const WALK_PAGE: usize = 256;
const AT_ONCE: usize = 64;

pub fn register(core: &Arc<Core>) {
    let walker = core.clone();
    core.runtime.on_timer(WALK, 1, move |_| {
        let core = walker.clone();
        async move { core.walk_on().await }
    });
}

impl Core {
    pub async fn replan_all(&self, agents: Vec<String>) -> Result<()> {
        let replan = |id: String| async move { pass_over_failure(&id, self.replan(&id).await) };
        stream::iter(agents).map(replan).buffer_unordered(AT_ONCE).try_collect().await
    }

    async fn replan(&self, id: &str) -> Result<()> {
        let Some(situation) = self.situation_of(id).await? else { return Ok(()) };
        let renew = |dossier: &mut Dossier| {
            dossier.note_new_situation();
            Ok(())
        };
        let dossier = self.change(id, &situation, renew).await?.dossier;
        if !dossier.has_decaying_tasks() {
            return Ok(());
        }
        let request = UtterancesRequest {
            person: situation.owner.id.clone(),
            agent: id.to_owned(),
            unaddressed: true,
            limit: 20,
        };
        let said =
            self.presence.list_utterances(Caller::Service.request(request)).await?.into_inner();
        let hear = |dossier: &mut Dossier| {
            dossier.hear(&said.utterances);
            Ok(())
        };
        self.change(id, &situation, hear).await.map(drop)
    }

    pub async fn start_walk(&self) -> Result<()> {
        let started = self.walk.edit(WALK_KEY, |txn| {
            (txn.record.cursor, txn.record.round) = (0, txn.record.round + 1);
            txn.timer = Some(Timer::at(txn.now));
        });
        started.await
    }

    async fn walk_on(&self) -> Result<()> {
        let walk = self.walk.get(WALK_KEY).await?.unwrap_or_default();
        let page = self.runtime.store().list(SETTINGS, walk.cursor, WALK_PAGE).await?;
        let next = page.last().map(|last| last.cursor);
        self.replan_all(page.into_iter().map(|listed| listed.key).collect()).await?;
        let moved = self.walk.edit(WALK_KEY, |txn| {
            if txn.record == walk {
                txn.record.cursor = next.unwrap_or(walk.cursor);
                txn.timer = next.map(|_| Timer::at(txn.now));
            }
        });
        moved.await
    }
}
