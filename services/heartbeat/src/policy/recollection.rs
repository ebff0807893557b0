//! What passes between an agent and dream-cycle outside dreams: memory and proposals.

use std::collections::HashSet;

use daybeat_calendar::letters_and_digits;
use daybeat_proto::{
    marks::{PROPOSAL_OBSERVATION_BYTES, PROPOSAL_OBSERVATIONS},
    records::{
        keep_last,
        v1::{AgentNotebook, TurnIntent},
    },
    stamp,
    v1::{Recalled, Recollection, TurnNote},
};
use daybeat_runtime::input::{MAX_LABEL, clip};

use super::{Dossier, notebook::Page};

const KEPT_PROPOSALS: usize = 5;

/// The recollection's concerns that have left the notebook, as they do once they are asked after.
pub fn raised(notebook: &AgentNotebook) -> Vec<u32> {
    let given = notebook.recollection.iter().flat_map(|recalled| &recalled.concerns);
    let gone = given.filter(|given| notebook.concerns.iter().all(|open| open.text != given.text));
    gone.map(|concern| concern.id).collect()
}

/// Whether two texts share most of their runs of three bytes, which needs no knowledge of the language.
fn alike(one: &str, other: &str) -> bool {
    let texts = [one, other].map(letters_and_digits);
    let [one, other] =
        texts.each_ref().map(|text| text.as_bytes().windows(3).collect::<HashSet<_>>());
    one.intersection(&other).count() * 5 > one.union(&other).count() * 3
}

impl Dossier {
    pub fn recollection(&self) -> Option<&Recollection> {
        self.notebook.recollection.as_ref().filter(|it| it.owner == self.settings.owner)
    }

    pub fn open_question(&self) -> Option<&Recalled> {
        let questions = &self.recollection()?.questions;
        // One draw more than there are questions leaves room for a new one.
        questions.get((self.roll("question") * (questions.len() + 1) as f64) as usize)
    }

    pub fn recollect(&mut self, given: &Recollection) {
        let old = self.notebook.recollection.clone().unwrap_or_default();
        let same_mind = old.mind == given.mind;
        if given.owner != self.settings.owner || same_mind && old.version >= given.version {
            return;
        }
        self.settle_drives();
        let asked = if same_mind { raised(&self.notebook) } else { Vec::new() };
        let is_new = |concern: &&Recalled| {
            !(same_mind && old.concerns.contains(concern) || asked.contains(&concern.id))
        };
        let added: Vec<_> = given.concerns.iter().filter(is_new).collect();
        let lists = |recalled: &Recollection, text: &str| {
            recalled.concerns.iter().any(|concern| concern.text == text)
        };
        // The dream has read the agent's own notes, so keeping both would ask the same thing twice.
        self.notebook.concerns.retain(|open| {
            let is_reworded = added.iter().any(|concern| alike(&concern.text, &open.text));
            lists(given, &open.text) || !is_reworded && !lists(&old, &open.text)
        });
        added.into_iter().for_each(|concern| self.jot(Page::Concerns, &concern.text));
        self.notebook.recollection = Some(given.clone());
    }

    /// Keeps a proposal, with the observations that its turn covered, until dream-cycle fetches it.
    pub(super) fn note_proposal(&mut self, text: &str, intent: &TurnIntent) {
        if text.is_empty() {
            return;
        }
        let covered = self.notebook.observations.iter().filter(|it| it.number <= intent.observed);
        let mut observations: Vec<_> = covered
            .filter_map(|waiting| waiting.observation.as_ref())
            .map(|seen| {
                clip(format!("{} {}", seen.source, seen.text).trim(), PROPOSAL_OBSERVATION_BYTES)
            })
            .collect();
        keep_last(&mut observations, PROPOSAL_OBSERVATIONS);
        let proposals = &mut self.notebook.proposals;
        proposals.push(TurnNote {
            turn: intent.id.clone(),
            at: stamp(self.now),
            text: clip(text, MAX_LABEL),
            task: 0,
            observations,
        });
        keep_last(proposals, KEPT_PROPOSALS);
    }
}
