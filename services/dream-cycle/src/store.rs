//! Loads a mind's rows, and stores what a change did to them in one commit.

use daybeat_proto::{
    records::v1::{Fragment, MemoryBook, MindRecord},
    v1::Diary,
};
use daybeat_runtime::{
    Result, Table, Timer, Txn, id::row_key, status::is_refusal, store::decode, topic,
};
use jiff::Timestamp;
use prost::Message;
use tonic::{Response, Status};

use crate::{
    Core,
    policy::{Effects, Psyche, Situation, claims::Window, diary::packed},
};

/// By agent.
pub const MINDS: Table = Table::new("minds");
/// These three are keyed by the mind's id, and the last two also by a number.
pub const BOOKS: Table = Table::new("mind_books");
pub const FRAGMENTS: Table = Table::new("mind_fragments");
pub const DIARIES: Table = Table::new("mind_diaries");
/// These four are keyed by person, and the last also by a number.
pub const FLOORS: Table = Table::new("mind_floors");
pub const ROSTERS: Table = Table::new("mind_rosters");
pub const TASTES: Table = Table::new("tastes");
pub const PROPOSALS: Table = Table::new("proposals");

const WINDOW: u64 = 200;

/// Whether a change reads or changes memory, which is a large row.
#[derive(Clone, Copy, PartialEq)]
pub enum Book {
    Open,
    Shut,
}

/// What a change rests on.
pub enum Basis<'a> {
    /// The worker's view of the record: no other worker may have moved it on since.
    Step(&'a MindRecord),
    /// A caller's view: it need only be the same mind.
    Call(&'a MindRecord),
}

/// Brings a record's timer forward, and tells a round of work that is under way to go round again.
pub fn poke(pokes: &mut u64, timer: &mut Option<Timer>, at: Timestamp) {
    *pokes += 1;
    *timer = Some(Timer::at(timer.map_or(at, |timer| timer.at.min(at))));
}

/// Another service's answer, or `None` if it refused in a way that trying again would not change.
pub fn unless_refused<T>(reply: Result<Response<T>>) -> Result<Option<T>> {
    match reply {
        Err(error) if is_refusal(&error) => {
            tracing::warn!(why = error.message(), "a call of dream-cycle's was refused");
            Ok(None)
        }
        reply => Ok(Some(reply?.into_inner())),
    }
}

impl Core {
    /// The rows that exist, each with its number.
    pub async fn rows<N: std::fmt::Display + Copy, M: Message + Default>(
        &self,
        table: Table,
        prefix: &str,
        numbers: impl IntoIterator<Item = N>,
    ) -> Result<Vec<(N, M)>> {
        let numbers: Vec<_> = numbers.into_iter().collect();
        let keys: Vec<_> = numbers.iter().map(|number| row_key(prefix, number)).collect();
        let rows = numbers.into_iter().zip(self.runtime.store().get_many(table, &keys).await?);
        let present = rows.filter_map(|(number, row)| Some((number, row?)));
        present.map(|(number, row)| Ok((number, decode(table, &row.value)?))).collect()
    }

    /// The first of the fragments in `range`.
    pub async fn window(&self, mind: &MindRecord, range: std::ops::Range<u64>) -> Result<Window> {
        let until = range.end.min(range.start + WINDOW);
        let fragments = self.rows(FRAGMENTS, &mind.id, range.start..until).await?;
        Ok(Window { from: range.start, fragments, until })
    }

    pub async fn fragments(&self, mind: &MindRecord, numbers: &[u64]) -> Result<Vec<Fragment>> {
        let rows = self.rows(FRAGMENTS, &mind.id, numbers.to_vec()).await?;
        Ok(rows.into_iter().map(|(_, fragment)| fragment).collect())
    }

    pub async fn diaries(&self, mind: &MindRecord, dates: Vec<u32>) -> Result<Vec<Diary>> {
        Ok(self.rows(DIARIES, &mind.id, dates).await?.into_iter().map(|(_, diary)| diary).collect())
    }

    pub async fn book(&self, mind: &MindRecord) -> Result<MemoryBook> {
        Ok(self.runtime.get(BOOKS, &mind.id).await?.unwrap_or_default())
    }

    /// Runs `edit`, which may run twice, and stores what it did. It may set the record's timer.
    pub async fn change<T: Send>(
        &self,
        basis: Basis<'_>,
        situation: &Situation,
        book: Book,
        edit: impl Fn(&mut Psyche<'_>, &mut Option<Timer>) -> Result<T> + Sync,
    ) -> Result<(T, MindRecord)> {
        let (basis, edit) = (&basis, &edit);
        let changed = self.minds.update(&situation.agent, |txn| {
            Box::pin(async move {
                let mut record = txn.record.clone();
                let (Basis::Step(seen) | Basis::Call(seen)) = basis;
                let overtaken = matches!(basis, Basis::Step(_)) && record.serial != seen.serial;
                if record.id != seen.id || record.erasing || overtaken {
                    return Err(Status::aborted("the agent's mind changed meanwhile; try again"));
                }
                match basis {
                    Basis::Step(_) => record.serial += 1,
                    Basis::Call(_) => poke(&mut record.pokes, &mut txn.timer, txn.now),
                }
                let loaded =
                    if book == Book::Open { txn.get(BOOKS, &record.id).await? } else { None };
                let mut psyche = Psyche {
                    now: txn.now,
                    situation,
                    record,
                    book: loaded.unwrap_or_default(),
                    effects: Effects::default(),
                };
                let result = edit(&mut psyche, &mut txn.timer)?;
                if book == Book::Open {
                    psyche.settle_memory(psyche.record.focus != txn.record.focus);
                }
                save(txn, &psyche)?;
                Ok((result, psyche.record, psyche.effects.counts))
            })
        });
        let (result, record, counts) = changed.await?;
        for (counter, outcome) in counts {
            metrics::counter!(counter, "outcome" => outcome).increment(1);
        }
        Ok((result, record))
    }

    /// One step of the worker.
    pub async fn step(
        &self,
        mind: &MindRecord,
        situation: &Situation,
        book: Book,
        edit: impl Fn(&mut Psyche<'_>) + Sync,
    ) -> Result<MindRecord> {
        let edit = |psyche: &mut Psyche<'_>, _: &mut Option<Timer>| {
            edit(psyche);
            Ok(())
        };
        Ok(self.change(Basis::Step(mind), situation, book, edit).await?.1)
    }
}

fn save(txn: &mut Txn<'_, MindRecord>, psyche: &Psyche<'_>) -> Result<()> {
    let (id, effects) = (&psyche.record.id, &psyche.effects);
    if effects.book_changed {
        txn.put(BOOKS, id, &psyche.book);
        txn.publish(topic::MEMORY_CHANGED, &psyche.situation.agent);
    }
    for (number, fragment) in &effects.fragments {
        txn.put(FRAGMENTS, &row_key(id, number), fragment);
    }
    for number in txn.record.deleted..psyche.record.deleted {
        txn.delete(FRAGMENTS, &row_key(id, number));
    }
    if let Some(diary) = &effects.diary {
        let date = diary.date.parse().map_err(|_| Status::data_loss("a diary has no date"))?;
        txn.put(DIARIES, &row_key(id, packed(date)), diary);
    }
    for date in &effects.deleted_diaries {
        txn.delete(DIARIES, &row_key(id, date));
    }
    txn.record.clone_from(&psyche.record);
    Ok(())
}
