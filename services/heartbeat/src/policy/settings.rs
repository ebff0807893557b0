//! Checks an agent's settings as they are saved, and puts them into force.

use std::collections::HashSet;

use daybeat_calendar::format_duration;
use daybeat_proto::{
    records::v1::AgentRecord,
    stamp,
    v1::{Agent, DecideBy, Job, OpenAi, Origin, Preset, Sender, SleepBy, target::Kind},
};
use daybeat_runtime::{
    Caller, Result,
    access::{DAYBEAT, EVERYONE},
    id,
    input::{check_id, check_size, invalid},
};
use prost::Message;

use super::{
    Dossier,
    addresses::{check_addresses, check_model_name, restore},
    jobs::{MAX_JOBS, check_job},
    runtimes::fill_in_runtime,
    terms::{Terms, check_budget, check_length, check_rhythm},
};

/// The longest persona, job prompt or task description.
pub const MAX_INSTRUCTION: usize = 8 * 1024;
const MAX_LINE: usize = 1024;
/// Leaves room in the row for the jobs that PutJob adds.
const MAX_SETTINGS: usize = 512 * 1024;

fn check_list(field: &str, length: usize, limit: usize) -> Result<()> {
    if length > limit {
        return Err(invalid(field, format_args!("has {length} entries, and the limit is {limit}")));
    }
    Ok(())
}

pub fn check_identity(agent: &Agent) -> Result<()> {
    check_id("id", &agent.id)?;
    if agent.id.eq_ignore_ascii_case(DAYBEAT) {
        return Err(invalid("id", "\"daybeat\" is reserved for Daybeat's own notices"));
    }
    check_id("owner", &agent.owner)
}

fn check_texts(agent: &Agent) -> Result<()> {
    check_size("persona", &agent.persona, MAX_INSTRUCTION)?;
    check_list("goals", agent.goals.len(), 20)?;
    for (index, goal) in agent.goals.iter().enumerate() {
        check_size(format_args!("goals[{index}]"), goal, MAX_LINE)?;
    }
    for (field, granted) in [
        ("may_speak_to", &agent.may_speak_to),
        ("may_page", &agent.may_page),
        ("guest_connections", &agent.guest_connections),
        ("tools", &agent.tools),
    ] {
        check_list(field, granted.len(), 1000)?;
        for (index, id) in granted.iter().enumerate().filter(|(_, id)| *id != EVERYONE) {
            check_id(&format!("{field}[{index}]"), id)?;
        }
    }
    check_list("checklist", agent.checklist.len(), 50)?;
    for (index, item) in agent.checklist.iter().enumerate() {
        let field = |name: &str| format!("checklist[{index}].{name}");
        if item.text.trim().is_empty() {
            return Err(invalid(field("text"), "is required: say what is to be checked"));
        }
        check_size(field("text"), &item.text, MAX_LINE)?;
        check_length(&field("every"), item.every)?;
        if item.probe.as_ref().is_some_and(|probe| probe.kind.is_none()) {
            return Err(invalid(field("probe"), "needs a url or a command"));
        }
    }
    check_list("jobs", agent.jobs.len(), MAX_JOBS)
}

/// Fills in each stage's `by`, and checks that it has what it needs and nothing else.
fn settle_stages(agent: &mut Agent, terms: &Terms) -> Result<()> {
    let has_model = cheap_model(agent).is_some();
    let no_model = "needs a cheap_model, or an openai target";
    if let Some(model) = agent.cheap_model.as_ref().filter(|model| model.base_url.is_empty()) {
        check_model_name("cheap_model", model)?;
        if !has_model || !model.api_key.is_empty() {
            let problem =
                "is required, unless the address and key of an openai target are to be used";
            return Err(invalid("cheap_model.base_url", problem));
        }
    }
    if let Some(decide) = &mut agent.decide {
        if decide.by() == DecideBy::Unspecified {
            decide.set_by(if decide.webhook.is_some() {
                DecideBy::Webhook
            } else {
                DecideBy::Rules
            });
        }
        if decide.webhook.is_some() != (decide.by() == DecideBy::Webhook) {
            return Err(invalid(
                "decide.webhook",
                "goes with by = \"webhook\", and only with that",
            ));
        }
        if matches!(decide.by(), DecideBy::Model | DecideBy::RulesThenModel) && !has_model {
            return Err(invalid("decide.by", no_model));
        }
    }
    let Some(sleep) = &mut agent.sleep else { return Ok(()) };
    let fields = [
        ("every", sleep.every.is_some(), SleepBy::Fixed),
        ("like", !sleep.like.trim().is_empty(), SleepBy::Model),
        ("webhook", sleep.webhook.is_some(), SleepBy::Webhook),
    ];
    if sleep.by() == SleepBy::Unspecified {
        sleep
            .set_by(fields.iter().find(|field| field.1).map_or(SleepBy::Adaptive, |field| field.2));
    }
    if let Some((name, _, by)) = fields.iter().find(|(_, given, by)| *given != (sleep.by() == *by))
    {
        let problem = format!("goes with by = {:?}, and only with that", by.name().to_lowercase());
        return Err(invalid(format_args!("sleep.{name}"), problem));
    }
    if sleep.by() == SleepBy::Model && !has_model {
        return Err(invalid("sleep.like", no_model));
    }
    if sleep.every.is_some_and(|every| terms.within_bounds(every.get()) != every.get()) {
        let [least, most] = [terms.min_sleep, terms.max_sleep].map(format_duration);
        let problem =
            format!("must be from rhythm.min_sleep ({least}) to rhythm.max_sleep ({most})");
        return Err(invalid("sleep.every", problem));
    }
    check_size("sleep.like", &sleep.like, MAX_LINE)
}

/// The model for thoughts and stages: the cheap one, else the target if that is a model.
pub fn cheap_model(agent: &Agent) -> Option<OpenAi> {
    let main = match target(agent) {
        Some(Kind::Openai(main)) => Some(main),
        _ => None,
    };
    match agent.cheap_model.clone() {
        Some(cheap) if cheap.base_url.is_empty() => main.map(|main| OpenAi {
            base_url: main.base_url.clone(),
            api_key: main.api_key.clone(),
            runtime: main.runtime,
            ..cheap
        }),
        cheap => cheap.or_else(|| main.cloned()),
    }
}

pub fn target(agent: &Agent) -> Option<&Kind> {
    agent.target.as_ref()?.kind.as_ref()
}

/// What the gate needs to know of an agent.
pub fn grants(agent: &Agent) -> Sender {
    Sender {
        id: agent.id.clone(),
        owner: agent.owner.clone(),
        may_speak_to: agent.may_speak_to.clone(),
        may_page: agent.may_page.clone(),
        guest_connections: agent.guest_connections.clone(),
        tools: agent.tools.clone(),
        shadow: agent.shadow,
        waking_hours: agent.preset() == Preset::Companion,
        over_escalating: false,
    }
}

impl Dossier {
    pub fn pulls(&self) -> bool {
        matches!(target(&self.settings), Some(Kind::Pull(_)))
    }

    /// The gate and the roster have been `told`, of its removal if `removed`. Returns false if a later
    /// change has overtaken that.
    pub fn note_published(&mut self, told: &Sender, removed: bool) -> bool {
        let is_latest = self.record.removed == removed && grants(&self.settings) == *told;
        if is_latest {
            self.record.unpublished = false;
            self.record.listed_under.clone_from(&told.owner);
            if !removed {
                self.plan();
            }
        }
        is_latest
    }

    /// A new agent inherits nothing from one that had its id, even if that is still being removed.
    fn begin_afresh(&mut self) {
        (self.settings, self.notebook, self.pool) = Default::default();
        self.record = AgentRecord {
            epoch: id::fresh("agent", self.now),
            created_at: stamp(self.now),
            generation: self.record.generation,
            listed_under: std::mem::take(&mut self.record.listed_under),
            ..AgentRecord::default()
        };
    }

    /// Makes the agent, or replaces its settings. Clocks and pause are kept and, under the same owner,
    /// tasks and the jobs that PutJob added.
    pub fn configure(&mut self, mut agent: Agent, caller: &Caller) -> Result<()> {
        if self.record.epoch.is_empty() || self.record.removed {
            self.begin_afresh();
        }
        (agent.from_config, agent.status) = (*caller == Caller::Config, None);
        agent.jobs.retain(|job| job.added_by() == Origin::Unspecified);
        check_texts(&agent)?;
        if agent.encoded_len() > MAX_SETTINGS {
            return Err(invalid("id", "this agent's settings are larger than 512 KiB"));
        }
        if agent.target.as_ref().is_some_and(|target| target.kind.is_none()) {
            return Err(invalid("target", "needs one of webhook, openai, command and pull"));
        }
        check_rhythm(agent.rhythm)?;
        check_budget("budget", agent.budget)?;
        fill_in_runtime(&mut agent)?;
        restore(&mut agent, self.settings.clone());
        check_addresses(&mut agent, caller)?;
        self.terms = Terms::of(&agent, &self.situation.fleet);
        settle_stages(&mut agent, &self.terms)?;
        let mut ids = HashSet::new();
        for (index, job) in agent.jobs.iter_mut().enumerate() {
            check_job(&format!("jobs[{index}]."), job, &self.owner().zone, self.now)?;
            if !ids.insert(job.id.clone()) {
                return Err(invalid(format_args!("jobs[{index}].id"), "is used by an earlier job"));
            }
            (job.agent, job.next_run, job.warning) = Default::default();
        }

        if agent.owner != self.settings.owner {
            self.forget_last_owner();
            self.record.owner.clone_from(&agent.owner);
        }
        let old = std::mem::replace(&mut self.settings, agent);
        // Publishing reads the situation again, whose changes pass an agent by while it has no target.
        self.record.unpublished |=
            grants(&old) != grants(&self.settings) || old.target.is_none() && self.has_target();
        if (&old.target, &old.cheap_model) != (&self.settings.target, &self.settings.cheap_model) {
            self.close_breakers();
            self.record.retry_after = None;
        }
        if old.sleep != self.settings.sleep {
            (self.record.sleep, self.record.sleep_unasked) = (None, false);
        }
        let added = |job: &Job| job.added_by() != Origin::Unspecified && !ids.contains(&job.id);
        self.settings.jobs.extend(old.jobs.iter().filter(|job| added(job)).cloned());
        self.record.generation += u64::from(old != self.settings);
        self.wind_jobs();
        self.wind_checklist();
        self.note_dream_plan();
        Ok(())
    }
}
