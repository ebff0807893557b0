//! The public calls: who may make each, and what it changes.

mod diaries;
mod memories;
mod proposals;

use daybeat_proto::{
    records::v1::MindRecord,
    v1::{Dreamer, Habit, HabitState, Mind, OfferAnswer, TaskId},
};
use daybeat_runtime::{
    Caller, Result, Timer,
    access::Access,
    input::{check_id, invalid},
    status::no_such,
};
use tonic::Status;

use crate::{
    Core,
    minds::is_of,
    policy::{Effects, Psyche, Situation, plan::left_alone_until},
    store::{Basis, Book},
};

fn required(accept: Option<bool>) -> Result<bool> {
    accept.ok_or_else(|| invalid("accept", "is required: true or false"))
}

impl Core {
    /// The agent and its mind, which is empty if it has none. `action` completes "this token may not ...".
    async fn admit(
        &self,
        caller: &Caller,
        agent: &str,
        access: Access,
        action: &str,
    ) -> Result<(Dreamer, MindRecord)> {
        check_id("agent", agent)?;
        let (dreamer, mind) = tokio::try_join!(self.dreamer(agent, None), self.minds.get(agent))?;
        let owner = dreamer.as_ref().map_or("", |dreamer| &dreamer.owner);
        caller.require(access.allows(caller, agent, owner), action)?;
        let dreamer = dreamer.ok_or_else(|| no_such("agent", agent))?;
        let mind = mind.filter(|mind| is_of(mind, &dreamer)).unwrap_or_default();
        Ok((dreamer, mind))
    }

    async fn owner_of(&self, agent: &str, dreamer: &Dreamer) -> Result<Situation> {
        let situation = self.situation(agent, dreamer).await?;
        situation
            .ok_or_else(|| Status::failed_precondition(format!("{agent} has no owner any more")))
    }

    /// Changes the mind for a caller. By the reply, the agent's next prompt knows of it.
    async fn amend<T: Send>(
        &self,
        agent: &str,
        dreamer: &Dreamer,
        edit: impl Fn(&mut Psyche<'_>) -> Result<T> + Sync,
    ) -> Result<T> {
        let situation = self.owner_of(agent, dreamer).await?;
        let mind = self.enrol(agent, true).await?.filter(|mind| is_of(mind, dreamer));
        let mind = mind.ok_or_else(|| no_such("agent", agent))?;
        let edit = |psyche: &mut Psyche<'_>, _: &mut Option<Timer>| edit(psyche);
        let (result, mind) = self.change(Basis::Call(&mind), &situation, Book::Open, edit).await?;
        if let Err(error) = self.tell_heartbeat(&mind).await {
            tracing::warn!(error = error.message(), "heartbeat will hear of the change later");
        }
        Ok(result)
    }

    pub async fn show_mind(&self, caller: &Caller, agent: &str) -> Result<Mind> {
        let (dreamer, record) =
            self.admit(caller, agent, Access::Read, "see this agent's mind").await?;
        let (situation, now) = (&self.owner_of(agent, &dreamer).await?, self.runtime.now());
        Ok(shown(&Psyche {
            now,
            situation,
            record,
            book: Default::default(),
            effects: Effects::default(),
        }))
    }

    pub async fn dream_now(&self, caller: &Caller, agent: &str) -> Result<Mind> {
        let (dreamer, _) =
            self.admit(caller, agent, Access::Oversee, "make this agent dream").await?;
        if !dreamer.settings.as_ref().is_some_and(|settings| settings.enabled()) {
            return Err(Status::failed_precondition(format!(
                "{agent} does not dream: that takes a target, and the preset WORKER or COMPANION or dreaming.enabled"
            )));
        }
        let ask = |psyche: &mut Psyche<'_>| {
            psyche.record.dream_asked = true;
            Ok(shown(psyche))
        };
        self.amend(agent, &dreamer, ask).await
    }

    pub async fn decide_offer(&self, caller: &Caller, answer: OfferAnswer) -> Result<Habit> {
        let OfferAnswer { agent, id, accept } = answer;
        let (dreamer, mind) =
            self.admit(caller, &agent, Access::Oversee, "answer this agent's offers").await?;
        let accept = required(accept)?;
        let missing = || Status::not_found(format!("{agent} has no habit {id}"));
        let habit = mind.habits.into_iter().find(|habit| habit.id == id).ok_or_else(missing)?;
        match (habit.state(), accept) {
            (HabitState::Automated, true) | (HabitState::Refused, false) => return Ok(habit),
            (HabitState::Offered, _) if habit.task > 0 => {}
            _ => {
                return Err(Status::failed_precondition(format!(
                    "no offer for habit {id} awaits an answer"
                )));
            }
        }
        let request = caller.clone().request(TaskId { agent: agent.clone(), id: habit.task });
        let task = match accept {
            true => self.heartbeat.approve_task(request).await?.into_inner(),
            false => self.heartbeat.reject_task(request).await?.into_inner(),
        };
        let note = |psyche: &mut Psyche<'_>| {
            psyche.offer_answered(&task);
            psyche.record.habits.iter().find(|habit| habit.id == id).cloned().ok_or_else(missing)
        };
        self.amend(&agent, &dreamer, note).await
    }
}

fn shown(psyche: &Psyche<'_>) -> Mind {
    let Psyche { now, situation, record, .. } = psyche;
    let summary = match &record.ask {
        _ if !situation.settings.enabled() => "it does not dream",
        Some(ask) if ask.for_diary => "writing its diary",
        _ if psyche.is_dreaming() => "dreaming",
        _ if record.dream_asked => "about to dream, if there is new material",
        _ if !psyche.may_start_work() => "on standby until its owner returns",
        _ if psyche.has_new_material() => "waiting for its next dream",
        _ => "nothing new to dream on",
    };
    let next_dream = situation
        .dream_time_after(left_alone_until(record).max(*now))
        .into_iter()
        .chain(record.retry_at.map(|at| at.get()));
    Mind {
        agent: situation.agent.clone(),
        owner: situation.owner.clone(),
        settings: Some(situation.settings.clone()),
        summary: summary.to_owned(),
        next_dream: next_dream.min().map(Into::into),
        waiting: (record.gathered - record.dreamed) as u32,
        memories: record.memories,
        diaries: record.diaries.len() as u32,
        dreams: record.dreams.clone(),
        habits: record.habits.clone(),
        time_zone: situation.zone.name().to_owned(),
    }
}
