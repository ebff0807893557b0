//! What a mind's timer sets off: gathering, and then the steps that its plan asks for.

use std::sync::Arc;

use daybeat_proto::{
    records::v1::{MindConversation, MindRecord},
    v1::Nothing,
};
use daybeat_runtime::{Caller, Result, Timer};
use tracing::Instrument;

use crate::{
    Core,
    minds::is_of,
    policy::{Psyche, Situation, diary::packed, plan::Step},
    store::{Basis, Book, MINDS, TASTES},
};

/// No slot waits for a model, so a few are enough for everyone's 02:00.
const SLOTS: usize = 64;
/// The diaries that a new one is compared with.
const RECENT_DIARIES: usize = 7;

pub fn register(core: &Arc<Core>) {
    let (for_minds, for_tastes) = (core.clone(), core.clone());
    core.runtime.on_timer(MINDS, SLOTS, move |agent| {
        let (core, span) = (for_minds.clone(), tracing::info_span!("mind", agent));
        async move { core.tend_mind(&agent).await }.instrument(span)
    });
    core.runtime.on_timer(TASTES, SLOTS, move |person| {
        let core = for_tastes.clone();
        async move { core.follow_proposals(&person).await }
    });
}

impl Core {
    async fn tend_mind(&self, agent: &str) -> Result<()> {
        let Some(mut mind) = self.minds.get(agent).await? else { return Ok(()) };
        if mind.serial == 0 {
            // Forgetting the mind before this one may have struck the agent off late.
            self.enlist(&mind.owner, agent).await?;
        }
        let pokes = mind.pokes;
        let mut situation = loop {
            let from =
                mind.cursors.as_ref().and_then(|it| it.log_entry).filter(|_| mind.since.is_some());
            let Some(dreamer) = self.dreamer(agent, from).await?.filter(|it| is_of(&mind, it))
            else {
                return self.enrol(agent, false).await.map(drop);
            };
            let Some(situation) = self.situation(agent, &dreamer).await? else {
                return self.sleep_until_told(agent, pokes).await;
            };
            if !self.gather(&mut mind, &situation, dreamer).await? {
                break situation;
            }
        };
        if mind.dreamed < mind.gathered {
            let team = self.presence.get_team(Caller::Service.request(Nothing {})).await?;
            situation.history = team.into_inner().history.map(daybeat_proto::Duration::get);
        }

        let plan = |psyche: &mut Psyche<'_>, timer: &mut Option<Timer>| {
            // Whoever asks for a dream expects it to have all that was said before.
            let is_behind = psyche.record.dream_asked && psyche.record.pokes != pokes;
            let step = if is_behind { Step::Rest(None) } else { psyche.plan() };
            if let Step::Rest(alarm) = step {
                *timer = if psyche.record.pokes == pokes { alarm } else { Some(psyche.now) }
                    .map(Timer::at);
            }
            Ok(step)
        };
        loop {
            self.collect_answer(&mut mind, &situation).await?;
            self.run_errands(&mut mind, &situation).await?;
            let step;
            (step, mind) = self.change(Basis::Step(&mind), &situation, Book::Shut, plan).await?;
            mind = match step {
                Step::Rest(_) => return Ok(()),
                Step::Sweep => continue,
                Step::Tidy => self.tidy(&mind, &situation).await?,
                Step::Dream => {
                    let window = self.window(&mind, mind.dreamed..mind.dream_until).await?;
                    self.step(&mind, &situation, Book::Open, |it| it.dream_stage(window.clone()))
                        .await?
                }
                Step::Diary { day, from, until } => {
                    let window = self.window(&mind, from..until).await?;
                    let earlier = self.diaries(&mind, vec![packed(day)]).await?.pop();
                    let write =
                        |it: &mut Psyche<'_>| it.diary_stage(day, window.clone(), earlier.as_ref());
                    self.step(&mind, &situation, Book::Shut, write).await?
                }
            };
        }
    }

    async fn tidy(&self, mind: &MindRecord, situation: &Situation) -> Result<MindRecord> {
        let (mut has_floor, mut questions) = (false, 0);
        let is_due = |talk: &MindConversation| situation.is_time_to_ask(talk, self.runtime.now());
        if let Some(talk) = mind.conversation.filter(is_due) {
            let taken = self.floors.edit(&mind.owner, |txn| {
                (situation.take_floor(&mut txn.record, &talk, txn.now), txn.record.questions)
            });
            (has_floor, questions) = taken.await?;
        }
        self.step(mind, situation, Book::Open, |it| it.put_question_if_due(has_floor, questions))
            .await
    }

    /// Asking is safe to repeat, so the same call starts the turn and later fetches its answer.
    async fn collect_answer(&self, mind: &mut MindRecord, situation: &Situation) -> Result<()> {
        // Taking an answer may bring the next ask.
        while let Some(ask) = mind.ask.clone() {
            let request = Caller::Service.request(ask.request.unwrap_or_default());
            let reply = self.heartbeat.run_dream(request).await?.into_inner();
            if !reply.ended {
                return Ok(());
            }
            let lines = self.fragments(mind, &ask.fragments).await?;
            *mind = if ask.for_diary {
                let recent = mind.diaries.iter().rev().take(RECENT_DIARIES).copied().collect();
                let others = self.diaries(mind, recent).await?;
                self.step(mind, situation, Book::Open, |it| it.take_diary(&reply, &lines, &others))
                    .await?
            } else {
                self.step(mind, situation, Book::Open, |it| it.take_dream(&reply, &lines)).await?
            };
        }
        Ok(())
    }

    async fn sleep_until_told(&self, agent: &str, pokes: u64) -> Result<()> {
        let slept = self.minds.edit(agent, |txn| {
            txn.timer.take_if(|_| txn.record.pokes == pokes);
        });
        slept.await
    }
}
