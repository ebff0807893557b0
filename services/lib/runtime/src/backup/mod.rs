//! A copy of everything in a store at one moment, which either back end can take and restore.

mod file;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use futures::{TryStreamExt, stream::FuturesUnordered};
use jiff::Timestamp;

use crate::{
    Clock, NatsOptions,
    clock::at_microsecond,
    store::{
        Commit, RESTORING, Store, StoreError,
        StoreError::Refused,
        Table, Write,
        jetstream::JetStream,
        sqlite::{Snapshot, Sqlite},
        stored::{Sink, StoredRow},
    },
};
use file::{Reader, Writer};

/// How many rows, and bytes of them, a restore writes at a time.
const ROWS: usize = 256;
const BYTES: usize = 4 << 20;

pub enum Place {
    Directory(PathBuf),
    Nats(NatsOptions),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Summary {
    pub taken_at: Timestamp,
    /// A row that changed while NATS was being copied counts once for each time it was met.
    pub rows: u64,
}

/// Writes `path`, whole or not at all. Daybeat may be serving meanwhile. `keep` counts the backups
/// to keep: this one, and earlier ones as `path.1`, `path.2` and so on.
pub async fn take(place: &Place, path: &Path, keep: u16) -> Result<Summary, StoreError> {
    let source = Source::open(place).await?.ok_or_else(|| {
        Refused(match place {
            Place::Directory(directory) => format!("{} holds no Daybeat data", directory.display()),
            Place::Nats(nats) => {
                format!("NATS holds no Daybeat data under the prefix {}", nats.prefix)
            }
        })
    })?;
    let test_time = match &source {
        Source::Sqlite(snapshot) => snapshot.test_time()?,
        Source::Nats(_) => None,
    };
    let mut writer = Writer::create(path, keep, test_time)?;
    let mut copy = |table: &str, row: StoredRow| match (table == RESTORING.name, &row.value) {
        (false, _) => writer.add(table, row),
        (true, Some(_)) => Err(unfinished()),
        (true, None) => Ok(()),
    };
    source.export(&mut copy).await?;
    writer.finish()
}

/// Fills an empty store. No Daybeat opens it until this has ended, and running it again after an
/// interruption finishes the job.
pub async fn restore(path: &Path, place: &Place) -> Result<Summary, StoreError> {
    let mut reader = Reader::open(path)?;
    while reader.next()?.is_some() {}
    let checksum = reader.checksum();
    let mut reader = reader.rewind()?;

    if let Some(target) = Source::open(place).await? {
        target.check_vacant(&checksum).await?;
    }
    let store: Box<dyn Store> = match (place, reader.test_time()) {
        (Place::Directory(directory), test_time) => Box::new(Sqlite::open(
            directory,
            test_time.map_or_else(Clock::real, Clock::stopped_at),
        )?),
        (Place::Nats(options), None) => Box::new(JetStream::open(options).await?),
        (Place::Nats(_), Some(_)) => {
            let problem = "this backup was made under a test clock, and NATS runs on the real one";
            return Err(Refused(problem.to_owned()));
        }
    };

    let commit = |at, write| store.commit(Commit { at, writes: vec![write], events: Vec::new() });
    let unmark = Write::delete(RESTORING, "");
    commit(Clock::wall(), Write { value: Some(checksum.into()), ..unmark.clone() }).await?;
    let (mut commits, mut keys, mut bytes) = (FuturesUnordered::new(), HashSet::new(), 0);
    while let Some((table, row)) = reader.next()? {
        let key = (table, row.key.clone());
        // Versions of one row must be written in their order.
        if keys.len() == ROWS || bytes >= BYTES || keys.contains(&key) {
            std::mem::take(&mut commits).try_collect::<()>().await?;
            (keys, bytes) = Default::default();
        }
        keys.insert(key);
        bytes += row.value.as_ref().map_or(0, |value| value.len());
        commits.push(commit(at_microsecond(row.written_at), row.into_write(table)));
    }
    commits.try_collect::<()>().await?;
    commit(Clock::wall(), unmark).await?;
    Ok(reader.summary())
}

pub(crate) fn unfinished() -> StoreError {
    Refused(
        "a restore into this store has not finished; run it again with the same file".to_owned(),
    )
}

enum Source {
    Sqlite(Snapshot),
    Nats(Box<JetStream>),
}

impl Source {
    /// Makes nothing, and takes no lock.
    async fn open(place: &Place) -> Result<Option<Self>, StoreError> {
        Ok(match place {
            Place::Directory(directory) => Snapshot::of(directory)?.map(Self::Sqlite),
            Place::Nats(options) => {
                JetStream::existing(options).await?.map(Box::new).map(Self::Nats)
            }
        })
    }

    async fn export(self, sink: Sink<'_>) -> Result<(), StoreError> {
        match self {
            Self::Sqlite(snapshot) => snapshot.export(sink),
            Self::Nats(store) => store.export(sink).await,
        }
    }

    /// It may hold nothing, or the beginning of a restore of the file with this checksum.
    async fn check_vacant(self, checksum: &[u8]) -> Result<(), StoreError> {
        let mark = match &self {
            Self::Sqlite(snapshot) => snapshot.get(RESTORING, "")?,
            Self::Nats(store) => store.get(RESTORING, "").await?,
        };
        match mark {
            Some(mark) if mark.value == checksum => return Ok(()),
            Some(_) => return Err(unfinished()),
            None => {}
        }
        let advice = "restore into a new data directory, or under a new NATS prefix";
        self.export(&mut |_, row| match row.value {
            Some(_) => Err(Refused(format!("the store already has data; {advice}"))),
            None => Ok(()),
        })
        .await
    }
}

fn table_named(name: &str) -> Option<Table> {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    let begins_well = name.starts_with(|first: char| first.is_ascii_lowercase());
    (begins_well && name.len() <= 64 && name.bytes().all(allowed)).then(|| Table::named(name))
}
