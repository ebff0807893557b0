//! The DREAM turn that dream-cycle asks for. It waits its turn like any other, and its answer is only
//! kept for dream-cycle: nothing in it is sent or acted on here.

use daybeat_anchor::silence;
use daybeat_proto::{
    When,
    marks::{HELD_BACK, REFUSED, UNREADABLE},
    records::v1::{DreamSlot, TurnIntent},
    stamp,
    v1::{DreamReply, DreamRequest, Turn, TurnNote, TurnOutcome, TurnReason, WakeKind},
};
use daybeat_runtime::{
    Result,
    input::{MAX_TEXT, clip},
    outbound::Failure,
};
use jiff::SignedDuration;
use serde_json::Value;
use tonic::Status;

use super::{
    Dossier,
    answer::Answer,
    digest, dream_settings,
    model_text::{object_in, visible},
    notebook::MAX_JOTTING,
    plan::{Cause, Want},
    turn::Ending,
};

/// A turn that could not start in this time is given up, and dream-cycle plans afresh.
const PATIENCE: SignedDuration = SignedDuration::from_hours(24);

/// The endpoint works, but will not take this prompt.
pub(super) fn refuses_prompt(failure: &Failure) -> bool {
    failure.status.is_some_and(|status| matches!(status.as_u16(), 400 | 413 | 422))
}

/// What dream-cycle takes from an entry of the log.
pub fn thought_of(turn: Turn) -> Option<TurnNote> {
    let concern = Answer::read(&turn.answer).map(|answer| answer.concern).unwrap_or_default();
    let text = format!("{}\n{}", turn.thought, clip(&concern, MAX_JOTTING)).trim().to_owned();
    (!text.is_empty() && turn.kind() != WakeKind::Dream).then(|| TurnNote {
        turn: turn.id,
        at: turn.at,
        text,
        task: turn.task,
        observations: Vec::new(),
    })
}

impl Dossier {
    /// The fleet and the team can move an agent's dream times, and dream-cycle hears of it by this.
    pub(super) fn note_dream_plan(&mut self) {
        let settings = dream_settings::of(&self.settings, &self.situation.fleet);
        let plan = || digest(&[&settings.times.join(" "), self.owner().zone.name()]);
        self.record.dream_plan = if settings.enabled() { plan() } else { 0 };
    }

    /// The request that has not ended yet.
    pub fn dream_request(&self) -> Option<&DreamRequest> {
        let slot = self.notebook.dream.as_ref().filter(|slot| slot.reply.is_none())?;
        slot.request.as_ref().filter(|request| request.owner == self.settings.owner)
    }

    pub fn ask_to_dream(&mut self, request: &DreamRequest) -> Result<DreamReply> {
        if request.owner != self.settings.owner {
            return Err(Status::failed_precondition("the agent has another owner now"));
        }
        let same =
            |slot: &&DreamSlot| slot.request.as_ref().is_some_and(|it| it.key == request.key);
        let Some(slot) = self.notebook.dream.as_ref().filter(same) else {
            let request = Some(request.clone());
            self.notebook.dream =
                Some(DreamSlot { request, asked_at: stamp(self.now), reply: None });
            return Ok(DreamReply::default());
        };
        if let Some(reply) = &slot.reply {
            return Ok(reply.clone());
        }
        let intent = self.record.claim.as_ref().and_then(|claim| claim.intent.as_ref());
        let under_way = intent.is_some_and(|intent| intent.kind() == WakeKind::Dream);
        if under_way || self.dream_want().is_some() {
            return Ok(DreamReply::default());
        }
        let error = format!("{HELD_BACK} for a day");
        Ok(DreamReply { ended: true, error, ..DreamReply::default() })
    }

    pub(super) fn dream_want(&self) -> Option<Want> {
        let asked_at = self.dream_request().and(self.notebook.dream.as_ref())?.asked_at.instant();
        (self.now < asked_at + PATIENCE).then(|| Want::new(Cause::Dream, asked_at, WakeKind::Dream))
    }

    pub(super) fn dream_intent(&self, base: TurnIntent) -> TurnIntent {
        let DreamRequest { key, explanation, .. } =
            self.dream_request().cloned().unwrap_or_default();
        TurnIntent { reason: TurnReason::Material.into(), explanation, note: key, ..base }
    }

    /// An answer that cannot be read fails the dream but not the breaker, since an agent that knows
    /// nothing of dreams may still do its other work well. Dream-cycle tells errors by how they begin.
    pub(super) fn end_dream(&mut self, key: &str, ending: &Ending, turn: &mut Turn) {
        let request = self.dream_request().filter(|request| request.key == key).cloned();
        let read = match (ending, &request) {
            (Ending::Held(_), _) => return,
            (Ending::Answered(text), Some(request)) => {
                read_answer(text, request).map_err(|problem| format!("{UNREADABLE}: {problem}"))
            }
            (Ending::Answered(_), None) => Err("the dream was no longer wanted".to_owned()),
            (Ending::Failed(failure), _) if refuses_prompt(failure) => {
                Err(format!("{REFUSED}: {failure}"))
            }
            (Ending::Failed(failure), _) => Err(failure.reason.clone()),
            (Ending::Untaken, _) => Err("the agent did not pull the wake".to_owned()),
            _ => Err("the turn was interrupted".to_owned()),
        };
        match (&read, ending) {
            (Ok(_), _) => {
                self.record.breaker = None;
                turn.set_outcome(TurnOutcome::Silent);
            }
            (Err(error), Ending::Answered(_)) => turn.error.clone_from(error),
            _ => {}
        }
        let Some(slot) = self.notebook.dream.as_mut().filter(|_| request.is_some()) else { return };
        let error = read.clone().err().unwrap_or_default();
        let answer = read.unwrap_or_default();
        slot.reply = Some(DreamReply { ended: true, turn: turn.id.clone(), answer, error });
        slot.request = Some(DreamRequest { key: key.to_owned(), ..DreamRequest::default() });
    }
}

fn read_answer(raw: &str, request: &DreamRequest) -> Result<String, String> {
    let schema = request.schema.as_ref().and_then(|schema| schema.parse().ok()).unwrap_or_default();
    let keys = schema["properties"].as_object().into_iter().flat_map(|map| map.keys());
    let keys: Vec<_> = keys.map(String::as_str).collect();
    let text = visible(raw)?;
    let object = match object_in(&text, &keys)? {
        Some((object, _)) => Value::Object(object).to_string(),
        None if silence::strip(&text).is_none() => "{}".to_owned(),
        None => return Err("it is not the JSON object that was asked for".to_owned()),
    };
    if object.len() > MAX_TEXT { Err("it is over 64 KiB".to_owned()) } else { Ok(object) }
}
