//! Gathers what a prompt needs from other services: the conversation, what became of the agent's
//! messages, and the local times of its other recipients.

use daybeat_anchor::{Anchor, Recipient, TaskTime};
use daybeat_proto::{
    records::v1::TurnIntent,
    v1::{Agent, Page, PersonPage, Task, UtterancesRequest, Wake, WakeKind},
};
use daybeat_runtime::{
    Caller, Result,
    access::{EVERYONE, ON_CALL},
    id::row_key,
};
use futures::future::join_all;

use crate::{
    Core,
    policy::{Dossier, owner::Owner},
    prompt::{self, Conversation},
    store::TASKS,
};

const LINES: u32 = 20;
/// Other recipients, and tasks, that an anchor names.
const NAMED: usize = 5;
/// Rotations that it looks through.
const ROTATIONS: u32 = 50;

impl Core {
    /// A turn is worth more than its history, so it goes on without what cannot be had just now.
    pub async fn compose(&self, dossier: &Dossier, intent: &TurnIntent) -> Wake {
        let owner = dossier.owner();
        if intent.kind() == WakeKind::Dream {
            return prompt::dream(dossier, intent, &self.anchor(dossier, owner).await);
        }
        let details = async {
            let key = row_key(&dossier.record.epoch, intent.task);
            if intent.task == 0 { Ok(None) } else { self.runtime.get::<Task>(TASKS, &key).await }
        };
        let (anchor, conversation, task) =
            tokio::join!(self.anchor(dossier, owner), self.conversation(dossier, owner), details);
        let conversation = conversation.unwrap_or_else(|error| {
            tracing::warn!(error = error.message(), "this prompt goes without its history");
            Conversation::default()
        });
        let details = task.ok().flatten().unwrap_or_default().details;
        prompt::wake(dossier, intent, &anchor, &conversation, &details)
    }

    pub async fn conversation(&self, dossier: &Dossier, person: &Owner) -> Result<Conversation> {
        if dossier.terms.history_bytes == 0 {
            return Ok(Conversation::default());
        }
        let agent = &dossier.settings.id;
        let said = UtterancesRequest {
            person: person.id.clone(),
            agent: agent.clone(),
            unaddressed: person.id == dossier.settings.owner,
            limit: LINES,
        };
        let sent = PersonPage {
            id: person.id.clone(),
            agent: agent.clone(),
            page_size: LINES,
            ..PersonPage::default()
        };
        let (said, sent) = tokio::try_join!(
            self.presence.list_utterances(Caller::Service.request(said)),
            self.gate.list_messages(Caller::Service.request(sent)),
        )?;
        Ok(Conversation { said: said.into_inner().utterances, sent: sent.into_inner().messages })
    }

    /// The anchor for one of the agent's people. Only its owner's names its tasks.
    pub async fn anchor(&self, dossier: &Dossier, person: &Owner) -> Anchor {
        let timed =
            |task: &Task| Some(TaskTime { title: task.title.clone(), spent: task.spent?.get() });
        let own_tasks = dossier.tasks().filter(|_| person.id == dossier.settings.owner);
        Anchor {
            others: self.other_recipients(&dossier.settings, &person.id).await,
            last_turn: dossier.record.last_took.map(daybeat_proto::Duration::get),
            tasks: own_tasks.filter_map(timed).take(NAMED).collect(),
            ..person.anchor(dossier.now)
        }
    }

    /// The people that the agent may speak to, and whoever is on call for those that it may page.
    async fn other_recipients(&self, agent: &Agent, besides: &str) -> Vec<Recipient> {
        let people = agent.may_speak_to.iter().filter(|id| *id != besides && *id != EVERYONE);
        let mut named: Vec<_> = people.take(NAMED).map(|id| (id.clone(), id)).collect();
        if named.is_empty() && agent.may_page.is_empty() {
            return Vec::new();
        }
        let page = Caller::Service.request(Page { page_size: ROTATIONS, ..Page::default() });
        let listed = self.presence.list_rotations(page).await;
        let rotations = listed.map(|page| page.into_inner().rotations).unwrap_or_default();
        let on_call = || {
            let lines = rotations.iter().filter_map(|rotation| rotation.on_call.as_ref());
            lines.filter_map(|line| Some((&line.rotation, line.people.first()?)))
        };
        let paged = on_call()
            .filter(|(rotation, _)| {
                agent.may_page.iter().any(|id| id == *rotation || id == EVERYONE)
            })
            .map(|(rotation, id)| (format!("{ON_CALL}{rotation} ({id})"), id));
        named.extend(paged.take(NAMED));
        let found = join_all(named.iter().map(|(_, id)| self.person(id, Vec::new()))).await;
        let described = named.into_iter().zip(found).filter_map(|((name, id), other)| {
            let is_on_call = on_call().any(|(_, first)| first == id);
            Some(other.ok().filter(|other| other.known)?.as_recipient(name, is_on_call))
        });
        described.collect()
    }
}
