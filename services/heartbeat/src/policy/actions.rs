//! Telling an agent how a call of a tool ended, when that was too late for the call's own reply.

use daybeat_proto::v1::{Action, Observation};
use daybeat_runtime::input::clip;

use super::{Dossier, notebook::Page};

/// The `source` of such an observation.
pub(super) const SOURCE: &str = "action";
const SHOWN_RESULT: usize = 3 * 1024;

impl Dossier {
    pub fn hear_of(&mut self, action: &Action) {
        let Action { id, tool, to, .. } = action;
        let call = format!("Your call of {tool} ({id})");
        let call = if to.is_empty() { call } else { format!("{call} for {to}") };
        let arguments = action.arguments.as_ref().map_or("{}", |given| &given.text);
        let text = format!(
            "{call} has ended: {}\nArguments: {}\nResult: {}",
            clip(&action.explanation, 250),
            clip(arguments, 400),
            clip(&action.result, SHOWN_RESULT),
        );
        let observation = Observation {
            agent: action.agent.clone(),
            text,
            source: SOURCE.to_owned(),
            at: action.finished_at,
            collapse_key: id.clone(),
        };
        if self.observe(observation).is_err() {
            let note =
                "More of your calls have ended than can be shown; GET /v1/actions has them all.";
            self.jot(Page::Feedback, note);
        }
    }
}

/// Whether it tells of a call that was made for somebody other than `person`.
pub fn is_anothers_result(observation: &Observation, person: &str) -> bool {
    let after_id = observation.text.split_once(") ").filter(|_| observation.source == SOURCE);
    let for_whom = after_id.and_then(|(_, rest)| rest.strip_prefix("for ")?.split_once(' '));
    for_whom.is_some_and(|(to, _)| to != person)
}
