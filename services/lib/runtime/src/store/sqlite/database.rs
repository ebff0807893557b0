//! The SQLite file: opening it safely, its tables, and reading from them.

use std::{
    collections::HashMap,
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior};

use crate::{
    Clock,
    clock::at_microsecond,
    store::{FORMAT, Listed, Row, StoreError, Table, Timer, check_format},
};

pub const FILE: &str = "daybeat.db";
const STATEMENTS: usize = 256;
/// The size at which the log must be copied into the database, and begun again. A long log is faster,
/// since a page that is written many times is copied once.
pub const LOG_PAGES: i64 = 32_000;
const DURABLE: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
                Self::Refused(format!("the database is damaged, or is not Daybeat's: {error}"))
            }
            Some(ErrorCode::SystemIoFailure) => {
                Self::Unavailable(format!("{error}; the disk may be full or failing"))
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

/// The statements of one table.
pub struct Sql {
    pub get: String,
    pub list: String,
    due: String,
    pub find: String,
    pub insert: String,
    pub update: String,
    /// Leaves the timer alone, and so its index.
    pub update_value: String,
    pub delete: String,
}

impl Sql {
    pub fn of(table: &str) -> Self {
        let columns = "revision, written_at, due, urgent, value";
        Self {
            get: format!("SELECT {columns} FROM \"{table}\" WHERE key = ?1"),
            list: format!(
                "SELECT {columns}, id, key FROM \"{table}\" WHERE id > ?1 ORDER BY id LIMIT ?2"
            ),
            due: format!(
                "SELECT due, key FROM \"{table}\" WHERE urgent = ?1 AND due NOT NULL ORDER BY due"
            ),
            find: format!("SELECT id, revision, due, urgent FROM \"{table}\" WHERE key = ?1"),
            insert: format!(
                "INSERT INTO \"{table}\" (key, revision, written_at, value, due, urgent) VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
            ),
            update: format!(
                "UPDATE \"{table}\" SET revision = ?2, written_at = ?3, value = ?4, due = ?5, urgent = ?6 WHERE id = ?1"
            ),
            update_value: format!(
                "UPDATE \"{table}\" SET revision = ?2, written_at = ?3, value = ?4 WHERE id = ?1"
            ),
            delete: format!("DELETE FROM \"{table}\" WHERE id = ?1"),
        }
    }
}

pub struct Database {
    /// Idle read connections. They close first, so that the writer's closing empties the log.
    readers: Mutex<Vec<Connection>>,
    /// Held during a checkpoint, since a second one would be refused and not wait.
    checkpointing: Mutex<()>,
    pub writer: Mutex<Connection>,
    tables: RwLock<HashMap<String, Arc<Sql>>>,
    /// The file, and the lock that keeps a second server out. In memory there is neither.
    file: Option<(PathBuf, File)>,
}

impl Database {
    pub fn open(directory: &Path, clock: &Clock) -> Result<Self, StoreError> {
        let place = directory.display();
        let cannot = |error: std::io::Error| {
            StoreError::Refused(format!("cannot use {place} for data: {error}"))
        };
        DirBuilder::new().recursive(true).mode(0o700).create(directory).map_err(cannot)?;
        let lock = private_file(&directory.join("lock")).map_err(cannot)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::Refused(format!(
                "another Daybeat is already running on {place}; stop it, or choose another --data directory"
            )),
            TryLockError::Error(error) => cannot(error),
        })?;

        // It holds messages and secrets. SQLite gives its other files the mode of this one.
        let path = directory.join(FILE);
        private_file(&path).map_err(cannot)?;
        let writer = Connection::open(&path)?;
        writer.execute_batch(&format!(
            "PRAGMA journal_mode = WAL; {DURABLE}; PRAGMA secure_delete = ON; PRAGMA cache_size = -8000;
             PRAGMA wal_autocheckpoint = {LOG_PAGES}; PRAGMA journal_size_limit = 167772160;"
        ))?;
        Self::prepare(writer, Some((path, lock)), clock)
    }

    pub fn in_memory(clock: &Clock) -> Result<Self, StoreError> {
        Self::prepare(Connection::open_in_memory()?, None, clock)
    }

    fn prepare(
        mut writer: Connection,
        file: Option<(PathBuf, File)>,
        clock: &Clock,
    ) -> Result<Self, StoreError> {
        writer.set_prepared_statement_cache_capacity(STATEMENTS);
        // Other connections take the write lock for moments. SQLite waits for it only as a transaction begins.
        writer.set_transaction_behavior(TransactionBehavior::Immediate);
        match writer.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? {
            0 => {
                let test_time = clock.is_test().then(|| clock.now().as_microsecond());
                writer.execute_batch("BEGIN; CREATE TABLE _clock (test_time INTEGER)")?;
                writer.execute("INSERT INTO _clock VALUES (?1)", [test_time])?;
                writer.execute_batch(&format!("PRAGMA user_version = {FORMAT}; COMMIT"))?;
            }
            format => {
                check_format(format)?;
                resume_clock(&writer, clock)?;
            }
        }
        let with_sql = |name: String| (name.clone(), Arc::new(Sql::of(&name)));
        let tables = table_names(&writer)?.into_iter().map(with_sql).collect();
        Ok(Self {
            readers: Mutex::default(),
            checkpointing: Mutex::default(),
            writer: Mutex::new(writer),
            tables: RwLock::new(tables),
            file,
        })
    }

    fn sql(&self, table: Table) -> Option<Arc<Sql>> {
        self.tables.read().get(table.name).cloned()
    }

    /// The table's statements, after making it if need be. `writer` must be outside a transaction.
    pub fn ensure(&self, writer: &Connection, table: Table) -> Result<Arc<Sql>, StoreError> {
        if let Some(sql) = self.sql(table) {
            return Ok(sql);
        }
        let name = table.name;
        let transaction = writer.unchecked_transaction()?;
        transaction.execute_batch(&format!(
            "CREATE TABLE IF NOT EXISTS \"{name}\" (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE,
                 revision INTEGER NOT NULL, written_at INTEGER NOT NULL, due INTEGER, urgent INTEGER NOT NULL,
                 value BLOB NOT NULL);
             CREATE INDEX IF NOT EXISTS \"{name}:due\" ON \"{name}\" (urgent, due, key) WHERE due NOT NULL;"
        ))?;
        transaction.commit()?;
        Ok(self
            .tables
            .write()
            .entry(name.to_owned())
            .or_insert_with(|| Arc::new(Sql::of(name)))
            .clone())
    }

    /// Negative in memory, where there is no log.
    pub fn log_pages(&self) -> i64 {
        let writer = self.writer.lock();
        let count = writer.prepare_cached("PRAGMA wal_checkpoint(NOOP)");
        count.and_then(|mut count| count.query_row([], |row| row.get(1))).unwrap_or(-1)
    }

    /// Copies as much of the log as it can without making anyone wait. The log begins again only once
    /// all is copied, so to `finish`, the writer stops for what it has added meanwhile.
    pub fn checkpoint(&self, finish: bool) -> rusqlite::Result<()> {
        let Some((path, _)) = &self.file else { return Ok(()) };
        let _alone = self.checkpointing.lock();
        let copy = "PRAGMA wal_checkpoint(PASSIVE)";
        Connection::open(path)?.execute_batch(&format!("{DURABLE}; {copy}"))?;
        if finish { self.writer.lock().execute_batch(copy) } else { Ok(()) }
    }

    /// `secure_delete` zeroes a deleted row, but the log has its earlier versions until this.
    pub fn empty_log(&self) -> Result<(), StoreError> {
        let (_alone, checkpoint) = (self.checkpointing.lock(), "PRAGMA wal_checkpoint(TRUNCATE)");
        if self.writer.lock().query_row(checkpoint, [], |row| row.get::<_, bool>(0))? {
            let cause = "a reader, such as a backup, keeps the log from being emptied; try again";
            return Err(StoreError::Unavailable(cause.to_owned()));
        }
        Ok(())
    }

    /// A table that was never written reads as empty.
    fn read<T: Default>(
        &self,
        table: Table,
        read: impl FnOnce(&Connection, &Sql) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let Some(sql) = self.sql(table) else { return Ok(T::default()) };
        let Some((path, _)) = &self.file else { return Ok(read(&self.writer.lock(), &sql)?) };
        let idle = self.readers.lock().pop();
        let reader = idle.map_or_else(|| open_reader(path), Ok)?;
        let result = read(&reader, &sql);
        let mut readers = self.readers.lock();
        if readers.len() < 16 {
            readers.push(reader);
        }
        Ok(result?)
    }

    pub fn get(&self, table: Table, key: &str) -> Result<Option<Row>, StoreError> {
        self.read(table, |reader, sql| {
            reader.prepare_cached(&sql.get)?.query_row([key], read_row).optional()
        })
    }

    pub fn list(&self, table: Table, cursor: u64, limit: usize) -> Result<Vec<Listed>, StoreError> {
        let listed = |row: &rusqlite::Row<'_>| {
            Ok(Listed {
                cursor: row.get::<_, i64>(5)? as u64,
                key: row.get(6)?,
                row: read_row(row)?,
            })
        };
        let range = [i64::try_from(cursor).unwrap_or(i64::MAX), limit as i64];
        self.read(table, |reader, sql| {
            reader.prepare_cached(&sql.list)?.query_map(range, listed)?.collect()
        })
    }

    /// Shows `visit` each timer's microsecond and key, earliest first, while it returns true.
    pub fn timers(
        &self,
        table: Table,
        urgent: bool,
        mut visit: impl FnMut(i64, &str) -> bool,
    ) -> Result<(), StoreError> {
        self.read(table, |reader, sql| {
            let mut statement = reader.prepare_cached(&sql.due)?;
            let mut rows = statement.query([urgent])?;
            while let Some(row) = rows.next()?
                && visit(row.get(0)?, row.get_ref(1)?.as_str()?)
            {}
            Ok(())
        })
    }
}

pub fn table_names(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    connection
        .prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name GLOB '[a-z]*'")?
        .query_map([], |row| row.get(0))?
        .collect()
}

fn private_file(path: &Path) -> std::io::Result<File> {
    std::os::unix::fs::OpenOptionsExt::mode(File::options().append(true).create(true), 0o600)
        .open(path)
}

pub fn open_reader(path: &Path) -> rusqlite::Result<Connection> {
    let reader = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    reader.set_prepared_statement_cache_capacity(STATEMENTS);
    reader.execute_batch("PRAGMA cache_size = -1000")?;
    Ok(reader)
}

/// Rehearsed and real data must not mix: a rehearsal's messages would reach people at real hours.
fn resume_clock(writer: &Connection, clock: &Clock) -> Result<(), StoreError> {
    let stored: Option<i64> =
        writer.query_row("SELECT test_time FROM _clock", [], |row| row.get(0))?;
    let refusal = match (stored, clock.is_test()) {
        (None, false) => return Ok(()),
        (Some(stored), true) => {
            clock.skip_to(at_microsecond(stored));
            writer.execute("UPDATE _clock SET test_time = ?1", [clock.now().as_microsecond()])?;
            return Ok(());
        }
        (Some(_), false) => {
            "this data directory was made under a test clock; start it with --test-clock"
        }
        (None, true) => {
            "this data directory runs on the real clock; give --test-clock a --data directory of its own"
        }
    };
    Err(StoreError::Refused(refusal.to_owned()))
}

pub fn read_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<Row> {
    let urgent = row.get(3)?;
    Ok(Row {
        revision: row.get::<_, i64>(0)? as u64,
        written_at: at_microsecond(row.get(1)?),
        timer: row.get::<_, Option<i64>>(2)?.map(|due| Timer { at: at_microsecond(due), urgent }),
        value: row.get::<_, Vec<u8>>(4)?.into(),
    })
}
