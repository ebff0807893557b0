//! Tells agents of messages that never arrived, and of actions that have ended.

use std::collections::BTreeMap;

use daybeat_proto::{
    When,
    v1::{ById, Message},
};
use daybeat_runtime::{Caller, Result, input::excerpt};

use crate::{
    Core,
    events::pass_over_failure,
    policy::{Dossier, notebook::Page},
};

impl Core {
    pub async fn tell_sender(&self, id: String, fate: &str) -> Result<()> {
        let message =
            self.gate.get_message(Caller::Service.request(ById { id })).await?.into_inner();
        // Such a copy ends with its person's shift, and the next on call gets the message.
        if message.paging.as_ref().is_some_and(|paging| paging.hands_over) {
            return Ok(());
        }
        self.tell_senders(vec![message], fate).await
    }

    pub async fn tell_senders(&self, messages: Vec<Message>, fate: &str) -> Result<()> {
        let mut by_sender = BTreeMap::<_, Vec<_>>::new();
        for message in &messages {
            by_sender.entry(&message.agent).or_default().push(message);
        }
        for (agent, messages) in by_sender {
            let tell = |dossier: &mut Dossier| {
                for Message { to, text, created_at, .. } in &messages {
                    if dossier.predates_owner(*created_at) {
                        continue;
                    }
                    let written = dossier.owner().local(created_at.instant());
                    // The owner can export these notes, and may not read what was for somebody else.
                    let ending = if *to == dossier.settings.owner {
                        format!(": {}", excerpt(text, 60))
                    } else {
                        ".".to_owned()
                    };
                    let note = format!("Your message to {to} of {written} {fate}{ending}");
                    dossier.jot(Page::Feedback, &note);
                }
                Ok(())
            };
            let told = async {
                let Some(situation) = self.situation_of(agent).await? else { return Ok(()) };
                self.change(agent, &situation, tell).await.map(drop)
            };
            pass_over_failure(agent, told.await)?;
        }
        Ok(())
    }

    pub async fn tell_caller(&self, id: String) -> Result<()> {
        let action = self.gate.get_action(Caller::Service.request(ById { id })).await?.into_inner();
        if action.in_reply {
            return Ok(());
        }
        let Some(situation) = self.situation_of(&action.agent).await? else { return Ok(()) };
        let tell = |dossier: &mut Dossier| {
            if dossier.has_target() && !dossier.predates_owner(action.created_at) {
                dossier.hear_of(&action);
            }
            Ok(())
        };
        self.change(&action.agent, &situation, tell).await.map(drop)
    }
}
