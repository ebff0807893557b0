//! `proposal`.

use anyhow::Result;
use clap::{Args, Subcommand};
use daybeat_proto::v1::{self, Page, Proposal, ProposalAnswer, ProposalPage, ProposalState};
use serde_json::json;

use crate::client::{
    Action,
    api::Api,
    output::{FAINT, Out, PLAIN, Table, WAITING, words},
    pages::{self, Limit, Paged},
};

#[derive(Args)]
pub struct Proposals {
    /// To whom [default: the token's person, or the only one]
    #[arg(long, short, global = true)]
    person: Option<String>,
    /// From which agent
    #[arg(long, short, global = true)]
    agent: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List proposals, newest first (the default)
    #[command(alias = "ls")]
    List(Limit),
    /// Offer an agent's owner help
    Add {
        /// What the agent would do
        text: String,
        /// Something that led to it
        #[arg(long, value_name = "TEXT")]
        observation: Vec<String>,
    },
    /// Let the agent do it, also if it was withheld
    Accept { proposal: u32 },
    /// Turn it down
    Reject { proposal: u32 },
    /// Print the labelled history, oldest first, as one JSON object a line
    Export,
}

impl Action for Proposals {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let command = self.command.unwrap_or(Command::List(Limit::default()));
        let person = async || api.person_or_owner(self.person.clone(), self.agent.as_deref()).await;
        let list = async |limit, labelled| -> Result<v1::Proposals> {
            let (id, agent) = (person().await?, self.agent.clone().unwrap_or_default());
            let page = async |Page { page_size, page_token }| {
                let (id, agent) = (id.clone(), agent.clone());
                api.dreams()
                    .list_proposals(ProposalPage { id, agent, labelled, page_size, page_token })
                    .await
            };
            pages::follow(limit, page).await
        };
        let proposal = match command {
            Command::List(limit) => {
                let listed = list(limit.or(30, out), false).await?;
                return out.show(&listed, |out| {
                    table(&listed.proposals, out);
                    listed.mention_rest(out);
                });
            }
            Command::Export => {
                for proposal in list(usize::MAX, true).await?.proposals.iter().rev() {
                    out.json_line(&json!({
                        "at": proposal.created_at,
                        "agent": proposal.agent,
                        "observations": proposal.observations,
                        "proposal": proposal.text,
                        "label": words(proposal.state().name()),
                    }))?;
                }
                return Ok(());
            }
            Command::Add { text, observation: observations } => {
                let agent = api.agent(self.agent.clone()).await?;
                api.dreams()
                    .propose(Proposal { agent, text, observations, ..Proposal::default() })
                    .await?
            }
            Command::Accept { proposal: id } | Command::Reject { proposal: id } => {
                let accept = Some(matches!(command, Command::Accept { .. }));
                api.dreams()
                    .answer_proposal(ProposalAnswer { person: person().await?, id, accept })
                    .await?
            }
        };
        out.show(proposal.get_ref(), |out| table(std::slice::from_ref(proposal.get_ref()), out))
    }
}

fn table(proposals: &[Proposal], out: &mut Out) {
    if proposals.is_empty() {
        out.line("There are no proposals.");
        return out.hint(
            "An agent may make one when it is told of something with `daybeat agent observe`.",
        );
    }
    let mut table = Table::new(&["PROPOSAL", "AGENT", "STATE", "CHANCE", "TEXT"]);
    for proposal in proposals {
        let style = match proposal.state() {
            ProposalState::Offered => WAITING,
            ProposalState::Withheld | ProposalState::Lapsed => FAINT,
            _ => PLAIN,
        };
        let (id, chance) = (proposal.id.to_string(), format!("{:.0}%", proposal.chance * 100.0));
        table.row(
            style,
            &[&id, &proposal.agent, &words(proposal.state().name()), &chance, &proposal.text],
        );
    }
    table.print(out);
}
