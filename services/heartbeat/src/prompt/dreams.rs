//! The prompt of a DREAM turn, and the memory that dreams give to other prompts.

use daybeat_anchor::{Anchor, indented};
use daybeat_proto::{
    records::v1::TurnIntent,
    v1::{Recalled, Wake},
};

use super::{Dated, Facts, render};
use crate::policy::{Dossier, owner::Owner};

/// It has no conversation, notes or memory: dream-cycle decides all that a dream sees.
pub fn dream(dossier: &Dossier, intent: &TurnIntent, anchor: &Anchor) -> Wake {
    let (owner, request) = (dossier.owner(), dossier.dream_request().cloned().unwrap_or_default());
    Wake {
        id: intent.id.clone(),
        agent: dossier.settings.id.clone(),
        kind: intent.kind,
        prompt: format!("{}\n\n{}", anchor.render(owner.language), request.prompt),
        system: format!("{}\n\n{}", dossier.settings.persona, request.system).trim().to_owned(),
        owner: owner.id.clone(),
        reason: intent.reason,
        attempt: intent.attempt,
        answer_schema: request.schema,
        ..Wake::default()
    }
}

/// Empty for anyone but the owner.
pub fn memory(dossier: &Dossier, person: &Owner) -> String {
    let Some(recalled) = dossier.recollection().filter(|it| it.owner == person.id) else {
        return String::new();
    };
    let facts = Facts {
        memories: dated(&recalled.memories),
        questions: dated(&recalled.questions),
        declined: dated(&recalled.declined),
        ..Facts::of(dossier, person)
    };
    render(dossier, "memory", person.language, &facts)
}

pub fn dated<'a>(entries: impl IntoIterator<Item = &'a Recalled>) -> Vec<Dated> {
    let dated = |entry: &Recalled| Dated { at: entry.date.clone(), text: indented(&entry.text) };
    entries.into_iter().map(dated).collect()
}
