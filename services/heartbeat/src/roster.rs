//! Which agents a person owns, in pages, so that the hundred-thousandth costs what the first did.

use daybeat_proto::records::v1::{AgentRoster, AgentRosterPage, AgentRosterPlace};
use daybeat_runtime::{Result, Table, id::row_key};

use crate::Core;

pub const ROSTERS: Table = Table::new("agent_rosters");
const PAGES: Table = Table::new("agent_roster_pages");
const PLACES: Table = Table::new("agent_roster_places");
const PAGE: usize = 200;

impl Core {
    pub async fn enlist(&self, owner: &str, agent: &str) -> Result<()> {
        let place = &row_key(owner, agent);
        self.rosters
            .update(owner, |txn| {
                Box::pin(async move {
                    if txn.get::<AgentRosterPlace>(PLACES, place).await?.is_some() {
                        return Ok(());
                    }
                    let mut number = txn.record.last_page.max(1);
                    let stored = txn.get::<AgentRosterPage>(PAGES, &row_key(owner, number)).await?;
                    let mut page = stored.unwrap_or_default();
                    if page.agents.len() >= PAGE {
                        (number, page) = (number + 1, AgentRosterPage::default());
                    }
                    page.agents.push(agent.to_owned());
                    txn.record = AgentRoster { last_page: number };
                    txn.put(PAGES, &row_key(owner, number), &page);
                    txn.put(PLACES, place, &AgentRosterPlace { page: number });
                    Ok(())
                })
            })
            .await
    }

    pub async fn strike_off(&self, owner: &str, agent: &str) -> Result<()> {
        let place = &row_key(owner, agent);
        self.rosters
            .update(owner, |txn| {
                Box::pin(async move {
                    let Some(AgentRosterPlace { page }) = txn.get(PLACES, place).await? else {
                        return Ok(());
                    };
                    let key = row_key(owner, page);
                    let mut page =
                        txn.get::<AgentRosterPage>(PAGES, &key).await?.unwrap_or_default();
                    page.agents.retain(|listed| listed != agent);
                    if page.agents.is_empty() {
                        txn.delete(PAGES, &key);
                    } else {
                        txn.put(PAGES, &key, &page);
                    }
                    txn.delete(PLACES, place);
                    Ok(())
                })
            })
            .await
    }

    /// Removes the roster of someone who has no agents left.
    pub async fn close_roster(&self, owner: &str) -> Result<()> {
        if !self.agents_of(owner).await?.is_empty() {
            return Ok(());
        }
        self.rosters.delete(owner).await.map(drop)
    }

    pub async fn agents_of(&self, owner: &str) -> Result<Vec<String>> {
        let mut agents = Vec::new();
        for number in 1..=self.rosters.get(owner).await?.unwrap_or_default().last_page {
            let page = self.runtime.get::<AgentRosterPage>(PAGES, &row_key(owner, number)).await?;
            agents.extend(page.unwrap_or_default().agents);
        }
        Ok(agents)
    }
}
