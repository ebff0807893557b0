//! Calls about an agent that lives outside: whether it is there, and what it thinks between wakes.

use daybeat_proto::v1::{PrivateThought, TargetResult};
use daybeat_runtime::{
    Caller, Result,
    access::Access,
    input::{check_size, invalid},
};

use crate::{
    Core,
    policy::{
        Dossier,
        notebook::{MAX_JOTTING, Page},
        settings::target,
    },
    targets::trial,
};

impl Core {
    pub async fn try_target(&self, caller: &Caller, id: &str) -> Result<TargetResult> {
        let situation = self.admit(caller, id, Access::Oversee, "test this agent's target").await?;
        let dossier = self.read(id, &situation).await?;
        let outcome = match target(&dossier.settings) {
            Some(target) => trial::try_target(target).await,
            None => None,
        };
        Ok(TargetResult {
            tried: outcome.is_some(),
            error: outcome.and_then(Result::err).unwrap_or_default().reason,
        })
    }

    pub async fn keep_thought(&self, caller: &Caller, thought: PrivateThought) -> Result<()> {
        let PrivateThought { agent, text, concern } = thought;
        let situation = self.admit(caller, &agent, Access::Act, "think as this agent").await?;
        if text.trim().is_empty() {
            return Err(invalid("text", "is required"));
        }
        check_size("text", &text, MAX_JOTTING)?;
        let jot = |dossier: &mut Dossier| {
            dossier.jot(if concern { Page::Concerns } else { Page::Thoughts }, &text);
            Ok(())
        };
        self.change(&agent, &situation, jot).await.map(drop)
    }
}
