//! A lane's list of messages: a short tail in the record, and full pages as rows.

use daybeat_proto::records::v1::{Lane, LanePage};
use daybeat_runtime::{Result, Table};

use super::{LANE_PAGES, Txn};

pub const PAGE: usize = 16;

pub fn page_key(lane: &str, page: u32) -> String {
    format!("{lane}.{page}")
}

/// The rows of a lane's full pages.
pub fn rows(lane: &Lane) -> impl Iterator<Item = (Table, String)> {
    (0..lane.pages).map(|page| (LANE_PAGES, page_key(&lane.id, page)))
}

/// Adds a message to the desk's lane at `index`, and returns its page.
pub fn append(txn: &mut Txn<'_>, index: usize, id: &str) -> u32 {
    if txn.record.lanes[index].tail.len() == PAGE {
        let lane = &mut txn.record.lanes[index];
        let (key, full) =
            (page_key(&lane.id, lane.pages), LanePage { messages: std::mem::take(&mut lane.tail) });
        lane.pages += 1;
        txn.put(LANE_PAGES, &key, &full);
    }
    let lane = &mut txn.record.lanes[index];
    lane.tail.push(id.to_owned());
    lane.count += 1;
    lane.pages
}

/// Takes a message out of a lane's page or tail. `lane` is outside the record while this runs.
pub async fn remove(txn: &mut Txn<'_>, lane: &mut Lane, page: u32, id: &str) -> Result<()> {
    lane.count = lane.count.saturating_sub(1);
    if page == lane.pages {
        lane.tail.retain(|other| other != id);
        return Ok(());
    }
    let key = page_key(&lane.id, page);
    let mut row: LanePage = txn.get(LANE_PAGES, &key).await?.unwrap_or_default();
    row.messages.retain(|other| other != id);
    if row.messages.is_empty() {
        txn.delete(LANE_PAGES, &key);
    } else {
        txn.put(LANE_PAGES, &key, &row);
    }
    Ok(())
}

pub async fn read_page(txn: &mut Txn<'_>, lane: &Lane, page: u32) -> Result<Vec<String>> {
    if page == lane.pages {
        return Ok(lane.tail.clone());
    }
    Ok(txn
        .get::<LanePage>(LANE_PAGES, &page_key(&lane.id, page))
        .await?
        .unwrap_or_default()
        .messages)
}
