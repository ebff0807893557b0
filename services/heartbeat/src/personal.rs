//! Heartbeat's share of a person's export and erasure. One call does a bounded step of one part.

use std::collections::BTreeMap;

use daybeat_proto::{
    records::v1::{AgentNotebook, AgentRecord, Jotting, TaskPool},
    v1::{Agent, Erasure, PersonalData, PersonalItem, PersonalPage, Task, Turn},
};
use daybeat_runtime::{
    Caller, Result, Txn,
    id::row_key,
    input::cursor_of,
    personal::{self, Step, item},
    status::unless_gone,
};
use serde_json::{Value, json};

use crate::{
    Core,
    policy::{
        Dossier,
        actions::is_anothers_result,
        forget::strike_out,
        log::{as_read_by, wordless},
    },
    store::{NOTEBOOKS, POOLS, SETTINGS, TASK_KEYS, TASKS, TURNS, epoch_of},
};

/// Each may take two writes of a commit.
const ROWS: usize = 200;
/// With their notebooks, this many stay within a gRPC reply.
const AGENTS_SHOWN: usize = 4;

#[derive(Clone, Copy)]
enum Part {
    Agents,
    Tasks,
    Turns,
    TaskKeys,
}

const PARTS: [Part; 4] = [Part::Agents, Part::Tasks, Part::Turns, Part::TaskKeys];

impl Core {
    pub async fn export(&self, page: &PersonalPage) -> Result<PersonalData> {
        let person = &personal::recipient_id("id", &page.id)?;
        let step = Step::among(&PARTS, &page.page_token)?;
        let (items, next) = match step.part {
            Part::Agents => self.export_agents(person, step.token).await?,
            Part::Tasks => self.export_tasks(person, step.token).await?,
            Part::Turns => {
                let theirs = |turn: &Turn| turn.owner == *person;
                let (rows, next) = self.runtime.scan(TURNS, step.token, ROWS, theirs).await?;
                let shown = rows.into_iter().filter_map(|(_, turn)| as_read_by(person, turn));
                (shown.map(|turn| item("turn", &turn)).collect(), next)
            }
            // Their tasks show these.
            Part::TaskKeys => Default::default(),
        };
        Ok(PersonalData { items, next_page_token: step.then(&next) })
    }

    async fn export_agents(
        &self,
        person: &str,
        token: &str,
    ) -> Result<(Vec<PersonalItem>, String)> {
        let (owned, from) = (self.agents_of(person).await?, cursor_of(token)? as usize);
        let next = Some(from + AGENTS_SHOWN).filter(|next| *next < owned.len());
        let mut items = Vec::new();
        for id in owned.iter().skip(from).take(AGENTS_SHOWN) {
            // A viewer is shown no address, and neither is an owner.
            let agent = unless_gone(self.show_agent(&Caller::Viewer, id).await)?;
            let Some(agent) = agent.filter(|agent| agent.owner == person) else { continue };
            let notebook = self.runtime.get(NOTEBOOKS, id).await?.unwrap_or_default();
            items.extend([item("agent", &agent), item("notebook", &notes(id, &notebook, person))]);
        }
        Ok((items, next.map(|next| next.to_string()).unwrap_or_default()))
    }

    async fn export_tasks(&self, person: &str, token: &str) -> Result<(Vec<PersonalItem>, String)> {
        let may_be_theirs = |task: &Task| task.owner == person || task.owner.is_empty();
        let (rows, next) = self.runtime.scan(TASKS, token, ROWS, may_be_theirs).await?;
        let mut items = Vec::new();
        for (agent, tasks) in by_agent(rows, |task| &task.agent) {
            let dossier = self.dossier_of(&agent).await?;
            for (key, row) in tasks {
                if owner_of(dossier.as_ref(), &key, &row) == Some(person) {
                    let living = dossier.as_ref().filter(|it| is_present_owners(it, &key, &row));
                    let latest = living.and_then(|it| it.task(row.id)).unwrap_or(&row).clone();
                    items.push(item("task", &Task { details: row.details, ..latest }));
                }
            }
        }
        Ok((items, next))
    }

    async fn dossier_of(&self, agent: &str) -> Result<Option<Dossier>> {
        let Some(situation) = self.situation_of(agent).await? else { return Ok(None) };
        unless_gone(self.read(agent, &situation).await)
    }

    /// The agents that they owned have been removed by now.
    pub async fn erase(&self, page: &PersonalPage) -> Result<Erasure> {
        let person = &personal::recipient_id("id", &page.id)?;
        let step = Step::among(&PARTS, &page.page_token)?;
        let (count, next) = match step.part {
            Part::Agents => (0, self.leave_agents(person, step.token).await?),
            Part::Tasks => (0, self.erase_tasks(person, step.token).await?),
            Part::TaskKeys => (0, self.erase_task_keys(person, step.token).await?),
            Part::Turns => self.erase_turns(person, step.token).await?,
        };
        Ok(personal::erased("turn", count, step.then(&next)))
    }

    async fn leave_agents(&self, person: &str, token: &str) -> Result<String> {
        let (rows, next) = self.runtime.scan(SETTINGS, token, ROWS, |_: &Agent| true).await?;
        for (id, agent) in rows {
            let notebook: AgentNotebook =
                self.runtime.get(NOTEBOOKS, &id).await?.unwrap_or_default();
            let mut without = notebook.clone();
            strike_out(&mut without, person);
            let pool: TaskPool = self.runtime.get(POOLS, &id).await?.unwrap_or_default();
            let may_speak = agent.may_speak_to.iter().any(|id| id == person);
            if without != notebook || may_speak || pool.first_owner == person {
                unless_gone(self.leave_agent(&id, person).await)?;
            }
        }
        if next.is_empty() {
            self.close_roster(person).await?;
        }
        Ok(next)
    }

    async fn leave_agent(&self, id: &str, person: &str) -> Result<()> {
        let Some(situation) = self.situation_of(id).await? else { return Ok(()) };
        let forget = |dossier: &mut Dossier| {
            dossier.forget(person);
            Ok(())
        };
        self.publish(self.change(id, &situation, forget).await?.dossier).await.map(drop)
    }

    /// Tasks from before they named their owner go too, once nobody can tell whose they were.
    async fn erase_tasks(&self, person: &str, token: &str) -> Result<String> {
        let may_be_theirs = |task: &Task| task.owner == person || task.owner.is_empty();
        let (rows, next) = self.runtime.scan(TASKS, token, ROWS, may_be_theirs).await?;
        for (agent, mut tasks) in by_agent(rows, |task| &task.agent) {
            if let Some(dossier) = self.dossier_of(&agent).await? {
                tasks.retain(|(key, task)| {
                    !is_present_owners(&dossier, key, task)
                        && owner_of(Some(&dossier), key, task).is_none_or(|owner| owner == person)
                });
            }
            let tasks = &tasks;
            let erased = self.agents.update(&agent, |txn| {
                Box::pin(async move {
                    for (key, task) in tasks {
                        txn.delete(TASKS, key);
                        let key = row_key(epoch_of(key), &task.idempotency_key);
                        delete_key(txn, &key, task.id).await?;
                    }
                    Ok(())
                })
            });
            erased.await?;
        }
        Ok(next)
    }

    /// A task that was added twice under one title has further keys, which it does not name.
    async fn erase_task_keys(&self, person: &str, token: &str) -> Result<String> {
        let theirs = |pointer: &Task| pointer.owner == person;
        let (rows, next) = self.runtime.scan(TASK_KEYS, token, ROWS, theirs).await?;
        for (key, Task { agent, id, .. }) in &rows {
            self.agents.update(agent, |txn| Box::pin(delete_key(txn, key, *id))).await?;
        }
        Ok(next)
    }

    /// A turn in which someone else's agent spoke to them stays in its log, without its words.
    async fn erase_turns(&self, person: &str, token: &str) -> Result<(usize, String)> {
        let wanted = |turn: &Turn| turn.owner == person || turn.to == person;
        let (rows, next) = self.runtime.scan(TURNS, token, ROWS, wanted).await?;
        let count = rows.len();
        for (agent, turns) in by_agent(rows, |turn| &turn.agent) {
            let erased = self.agents.edit(&agent, |txn| {
                for (key, turn) in &turns {
                    if turn.owner == person {
                        txn.delete(TURNS, key);
                    } else {
                        txn.put(TURNS, key, &Turn { to: String::new(), ..wordless(turn.clone()) });
                    }
                }
            });
            erased.await?;
        }
        Ok((count, next))
    }
}

fn by_agent<M>(
    rows: Vec<(String, M)>,
    agent_of: impl Fn(&M) -> &String,
) -> BTreeMap<String, Vec<(String, M)>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (key, row) in rows {
        groups.entry(agent_of(&row).clone()).or_default().push((key, row));
    }
    groups
}

/// Whether the task under `key` is one of those that the agent has for its owner of now.
fn is_present_owners(dossier: &Dossier, key: &str, task: &Task) -> bool {
    epoch_of(key) == dossier.record.epoch && !dossier.is_last_owners(task.id)
}

/// Whose the task under `key` is, if anyone can still tell.
fn owner_of<'a>(dossier: Option<&'a Dossier>, key: &str, task: &'a Task) -> Option<&'a str> {
    if !task.owner.is_empty() {
        return Some(&task.owner);
    }
    dossier.filter(|it| it.record.epoch == epoch_of(key))?.presumed_owner(task.id)
}

/// Leaves a key that a later owner has used again.
async fn delete_key(txn: &mut Txn<'_, AgentRecord>, key: &str, task: u32) -> Result<()> {
    if txn.get::<Task>(TASK_KEYS, key).await?.is_some_and(|pointer| pointer.id == task) {
        txn.delete(TASK_KEYS, key);
    }
    Ok(())
}

fn notes(agent: &str, notebook: &AgentNotebook, owner: &str) -> Value {
    let page = |jottings: &[Jotting]| -> Value {
        jottings.iter().map(|it| json!({"at": it.at, "text": it.text})).collect()
    };
    let observations = notebook.observations.iter().flat_map(|it| &it.observation);
    let observations: Vec<_> = observations.filter(|it| !is_anothers_result(it, owner)).collect();
    json!({
        "agent": agent,
        "thoughts": page(&notebook.thoughts),
        "concerns": page(&notebook.concerns),
        "feedback": page(&notebook.feedback),
        "observations": observations,
    })
}
