//! Making, listing and answering proposals.

use daybeat_proto::v1::{Proposal, ProposalAnswer, ProposalPage, ProposalState, Proposals};
use daybeat_runtime::{
    Caller, Result,
    access::Access,
    id::row_key,
    input::{MAX_LABEL, check_id, check_size, invalid, one_line, page_size, page_token},
};
use tonic::Status;

use super::required;
use crate::{
    Core,
    policy::proposals::label_of,
    proposals::settle,
    store::{PROPOSALS, poke},
};

impl Core {
    pub async fn new_proposal(&self, caller: &Caller, mut given: Proposal) -> Result<Proposal> {
        let (dreamer, _) =
            self.admit(caller, &given.agent, Access::Act, "propose as this agent").await?;
        given.text = one_line(&given.text);
        if given.text.is_empty() {
            return Err(invalid("text", "is required: say what the agent offers to do"));
        }
        check_size("text", &given.text, MAX_LABEL)?;
        check_size("idempotency_key", &given.idempotency_key, MAX_LABEL)?;
        self.propose(given, &dreamer).await
    }

    pub async fn page_of_proposals(
        &self,
        caller: &Caller,
        page: ProposalPage,
    ) -> Result<Proposals> {
        check_id("id", &page.id)?;
        caller.require(caller.sees(&page.id), "see this person's proposals")?;
        let taste = self.tastes.get(&page.id).await?.unwrap_or_default();
        let newest =
            page_token(&page.page_token)?.unwrap_or(u64::MAX).min(taste.last_id.into()) as u32;
        let older = newest.saturating_sub(page_size(page.page_size) as u32).max(taste.deleted);
        let rows =
            self.rows::<_, Proposal>(PROPOSALS, &page.id, (older + 1..=newest).rev()).await?;
        let is_wanted = |proposal: &Proposal| {
            caller.agent().is_none_or(|own| own == proposal.agent)
                && (page.agent.is_empty() || page.agent == proposal.agent)
                && (!page.labelled || label_of(proposal).is_some())
        };
        Ok(Proposals {
            proposals: rows.into_iter().map(|(_, proposal)| proposal).filter(is_wanted).collect(),
            next_page_token: if older > taste.deleted { older.to_string() } else { String::new() },
        })
    }

    /// The answer is stored here, and the timer then approves, rejects or adds the task.
    pub async fn decide_proposal(
        &self,
        caller: &Caller,
        answer: ProposalAnswer,
    ) -> Result<Proposal> {
        let (person, id) = (&answer.person, answer.id);
        check_id("person", person)?;
        caller.require(
            caller.is_admin() || caller.is_person(person),
            "answer this person's proposals",
        )?;
        let state = if required(answer.accept)? {
            ProposalState::Accepted
        } else {
            ProposalState::Rejected
        };
        let answered = self.tastes.update(person, |txn| {
            Box::pin(async move {
                let stored = txn.get::<Proposal>(PROPOSALS, &row_key(person, id)).await?;
                let mut proposal = stored
                    .ok_or_else(|| Status::not_found(format!("{person} has no proposal {id}")))?;
                if proposal.state() != state {
                    settle(txn, &mut proposal, state);
                    txn.record.open.retain(|open| *open != id);
                    txn.record.open.push(id);
                    poke(&mut txn.record.pokes, &mut txn.timer, txn.now);
                }
                Ok(proposal)
            })
        });
        answered.await
    }
}
