//! A person's queue of instants at which single messages start or expire.
//!
//! A few are in the record. The rest are in sorted pages, moved there and back in batches, so that an
//! alarm costs about the same however many there are.

use daybeat_proto::records::v1::{Alarm, AlarmIndex, AlarmPage, Desk};
use daybeat_runtime::{Result, Runtime, Table};

use super::{ALARM_INDEXES, ALARM_PAGES, Txn};
use crate::policy::time::Micros;

const IN_RECORD: usize = 24;
const BATCH: usize = 16;
const PAGE: usize = 128;
/// Among the pages that hold one instant, an alarm is looked for in this many from each end.
const SEARCHED: usize = 4;

pub fn next(desk: &Desk) -> Option<Micros> {
    let alarms = desk.alarms.as_ref()?;
    let paged = (alarms.paged_from != 0).then_some(alarms.paged_from);
    alarms.soonest.first().map(|alarm| alarm.at).into_iter().chain(paged).min()
}

fn page_key(person: &str, page: u32) -> String {
    format!("{person} {page}")
}

/// Every row that holds the person's alarms, the index last.
pub async fn rows(runtime: &Runtime, person: &str) -> Result<Vec<(Table, String)>> {
    let Some(index) = runtime.get::<AlarmIndex>(ALARM_INDEXES, person).await? else {
        return Ok(Vec::new());
    };
    let pages = index.page.into_iter().map(|page| (ALARM_PAGES, page_key(person, page)));
    Ok(pages.chain([(ALARM_INDEXES, person.to_owned())]).collect())
}

fn insert_sorted(alarms: &mut Vec<Alarm>, alarm: Alarm) {
    alarms.insert(alarms.partition_point(|other| other.at <= alarm.at), alarm);
}

pub async fn set(txn: &mut Txn<'_>, person: &str, at: Micros, message: &str) -> Result<()> {
    let soonest = &mut txn.record.alarms.get_or_insert_default().soonest;
    insert_sorted(soonest, Alarm { at, message: message.to_owned() });
    if soonest.len() <= IN_RECORD {
        return Ok(());
    }
    let mut latest = soonest.split_off(soonest.len() - BATCH);

    let mut index: AlarmIndex = txn.get(ALARM_INDEXES, person).await?.unwrap_or_default();
    if index.page.is_empty() {
        add_page(&mut index, 0, latest[0].at);
    }
    while let Some(last) = latest.last() {
        let place = index.from.partition_point(|from| *from <= last.at).saturating_sub(1);
        let bound = if place == 0 { 0 } else { index.from[place] };
        let key = page_key(person, index.page[place]);
        let mut page: AlarmPage = txn.get(ALARM_PAGES, &key).await?.unwrap_or_default();
        for alarm in latest.split_off(latest.partition_point(|alarm| alarm.at < bound)) {
            insert_sorted(&mut page.alarms, alarm);
        }
        index.from[place] = page.alarms[0].at;
        if page.alarms.len() > PAGE {
            let upper = AlarmPage { alarms: page.alarms.split_off(PAGE / 2) };
            let number = add_page(&mut index, place + 1, upper.alarms[0].at);
            txn.put(ALARM_PAGES, &page_key(person, number), &upper);
        }
        txn.put(ALARM_PAGES, &key, &page);
    }
    save_index(txn, person, &index);
    Ok(())
}

/// Removes a message's alarm. Messages end oldest first or newest first, so it is nearly always near an
/// end of the alarms of its instant. One that is not stays, and rings for nothing.
pub async fn unset(txn: &mut Txn<'_>, person: &str, at: Micros, message: &str) -> Result<()> {
    let Some(alarms) = &mut txn.record.alarms else { return Ok(()) };
    if !remove(&mut alarms.soonest, at, message) && (1..=at).contains(&alarms.paged_from) {
        let mut index: AlarmIndex = txn.get(ALARM_INDEXES, person).await?.unwrap_or_default();
        let first = index.from.partition_point(|from| *from < at).saturating_sub(1);
        let end = index.from.partition_point(|from| *from <= at);
        let front = first..end.min(first + SEARCHED);
        let back = front.end.max(end.saturating_sub(SEARCHED))..end;
        for place in front.chain(back) {
            let key = page_key(person, index.page[place]);
            let mut page: AlarmPage = txn.get(ALARM_PAGES, &key).await?.unwrap_or_default();
            if remove(&mut page.alarms, at, message) {
                save_page(txn, &mut index, place, &key, &page);
                save_index(txn, person, &index);
                break;
            }
        }
    }
    drop_if_empty(&mut txn.record);
    Ok(())
}

fn remove(alarms: &mut Vec<Alarm>, at: Micros, message: &str) -> bool {
    alarms.extract_if(.., |alarm| alarm.at == at && alarm.message == message).count() > 0
}

fn drop_if_empty(desk: &mut Desk) {
    desk.alarms.take_if(|alarms| alarms.soonest.is_empty() && alarms.paged_from == 0);
}

/// Takes the earliest alarm if it is due, and returns its message.
pub async fn take_due(txn: &mut Txn<'_>, person: &str, now: Micros) -> Result<Option<String>> {
    let Some(due) = next(&txn.record).filter(|at| *at <= now) else { return Ok(None) };
    if txn
        .record
        .alarms
        .as_ref()
        .and_then(|alarms| alarms.soonest.first())
        .is_none_or(|first| first.at > due)
    {
        refill(txn, person).await?;
    }
    let alarms = txn.record.alarms.get_or_insert_default();
    let taken = alarms
        .soonest
        .first()
        .is_some_and(|first| first.at <= now)
        .then(|| alarms.soonest.remove(0).message);
    drop_if_empty(&mut txn.record);
    Ok(taken)
}

async fn refill(txn: &mut Txn<'_>, person: &str) -> Result<()> {
    let mut index: AlarmIndex = txn.get(ALARM_INDEXES, person).await?.unwrap_or_default();
    if let Some(first) = index.page.first() {
        let key = page_key(person, *first);
        let mut page: AlarmPage = txn.get(ALARM_PAGES, &key).await?.unwrap_or_default();
        let soonest = &mut txn.record.alarms.get_or_insert_default().soonest;
        page.alarms
            .drain(..BATCH.min(page.alarms.len()))
            .for_each(|alarm| insert_sorted(soonest, alarm));
        save_page(txn, &mut index, 0, &key, &page);
    }
    save_index(txn, person, &index);
    Ok(())
}

/// Stores a page that has lost alarms, or removes it if none is left.
fn save_page(txn: &mut Txn<'_>, index: &mut AlarmIndex, place: usize, key: &str, page: &AlarmPage) {
    if let Some(first) = page.alarms.first() {
        index.from[place] = first.at;
        txn.put(ALARM_PAGES, key, page);
    } else {
        index.from.remove(place);
        index.page.remove(place);
        txn.delete(ALARM_PAGES, key);
    }
}

fn add_page(index: &mut AlarmIndex, place: usize, from: Micros) -> u32 {
    index.next_page += 1;
    index.from.insert(place, from);
    index.page.insert(place, index.next_page);
    index.next_page
}

fn save_index(txn: &mut Txn<'_>, person: &str, index: &AlarmIndex) {
    txn.record.alarms.get_or_insert_default().paged_from = index.from.first().copied().unwrap_or(0);
    if index.page.is_empty() {
        txn.delete(ALARM_INDEXES, person);
    } else {
        txn.put(ALARM_INDEXES, person, index);
    }
}
