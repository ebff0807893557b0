//! Shadow mode: sending at once, keeping what the gate would have done, and summing that up.

use daybeat_proto::{
    records::v1::{Class, Lane, ShadowEntry, StoredMessage},
    v1::{Rule, Shadow, ShadowRequest, ShadowSummary, Urgency},
};
use daybeat_runtime::{Caller, Result};

use crate::{
    gate::Gate,
    ledger::{Clerk, SHADOWS},
    policy::{
        admit::{self, Placement, submission},
        shadow,
        time::{Micros, micros},
    },
};

pub fn entry(agent: &str, to: &str, shadow: &Shadow, is_action: bool, at: Micros) -> ShadowEntry {
    let shadow = Some(Shadow { explanation: String::new(), ..shadow.clone() });
    ShadowEntry { at, agent: agent.to_owned(), to: to.to_owned(), is_action, shadow }
}

/// Records what `placement` would have led to, and returns the rule under which the message goes now.
/// One that has ended, or waits for a time of its own, is left to its placement.
pub fn overrule(
    clerk: &mut Clerk<'_, '_>,
    id: &str,
    message: &mut StoredMessage,
    placement: &Placement,
) -> Option<(Lane, Rule)> {
    let (desk, now) = (&mut clerk.txn.record, clerk.now);
    let (foreseen, lane) = match placement {
        Placement::Muted => {
            (shadow::muted(), admit::lane_for(message, desk, clerk.view, now, false))
        }
        Placement::Lane(lane) if lane.class() != Class::Scheduled => {
            (shadow::foresee(clerk.person, desk, clerk.view, lane, now), lane.clone())
        }
        Placement::Lane(_) | Placement::End(..) => return None,
    };
    let asked = submission(message);
    clerk.txn.put(SHADOWS, id, &entry(&asked.agent, &asked.to, &foreseen, false, now));
    let rule = if asked.urgency() == Urgency::Critical { Rule::Critical } else { Rule::Shadow };
    message.shadow = Some(foreseen);
    Some((lane, rule))
}

impl Gate {
    pub async fn sum_up_shadow(
        &self,
        caller: &Caller,
        asked: &ShadowRequest,
    ) -> Result<ShadowSummary> {
        self.visible_sender(caller, &asked.id).await?;
        let since = micros(asked.since);
        let wanted = |(_, entry): &(_, ShadowEntry)| entry.agent == asked.id && entry.at >= since;
        let (mut tally, mut cursor) = (shadow::Tally::default(), 0);
        while let Some(entries) = self.runtime.next_rows(SHADOWS, &mut cursor).await? {
            entries.into_iter().filter(wanted).for_each(|(id, entry)| tally.add(id, entry));
        }
        Ok(tally.finish())
    }
}
