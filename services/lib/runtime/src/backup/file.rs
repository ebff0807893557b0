//! A backup file: `MAGIC`, a header, the entries, an empty frame, and the SHA-256 of all that. A frame
//! is a 32-bit length and a protobuf message. A later entry for a row replaces an earlier one.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, ErrorKind, Read, Seek, Write},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use prost::Message;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{Summary, table_named};
use crate::{
    Clock,
    clock::at_microsecond,
    store::{FORMAT, MAX_VALUE, StoreError, Table, check_format, stored::StoredRow},
};

const MAGIC: &[u8; 15] = b"daybeat backup\n";
const MAX_FRAME: usize = 2 * MAX_VALUE;

#[derive(Message)]
struct Header {
    #[prost(uint32, tag = "1")]
    format: u32,
    #[prost(int64, tag = "2")]
    taken_at: i64,
    #[prost(int64, optional, tag = "3")]
    test_time: Option<i64>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    table: String,
    #[prost(message, required, tag = "2")]
    row: StoredRow,
}

fn failed(action: &str, path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |error| StoreError::Refused(format!("cannot {action} {}: {error}", path.display()))
}

fn begins_as_backup(mut file: impl Read) -> bool {
    let mut start = [0; MAGIC.len()];
    file.read_exact(&mut start).is_ok() && start == *MAGIC
}

/// `path`, `path.1` and so on, up to the first name that is free or the last that is kept. Each moves to
/// the next when a new backup is whole.
fn generations(path: &Path, keep: u16) -> Result<Vec<PathBuf>, StoreError> {
    let older = (1..keep).map(|age| path.with_added_extension(age.to_string()));
    let mut names = Vec::new();
    for name in [path.to_owned()].into_iter().chain(older) {
        let is_free = !name.exists();
        if !(is_free || name.is_file() && File::open(&name).is_ok_and(begins_as_backup)) {
            let problem =
                format!("{} exists and is not a backup; choose another name", name.display());
            return Err(StoreError::Refused(problem));
        }
        names.push(name);
        if is_free {
            break;
        }
    }
    Ok(names)
}

fn copy_into(directory: &Path, path: &Path) -> io::Result<NamedTempFile> {
    let (mut original, mut copy) = (File::open(path)?, NamedTempFile::new_in(directory)?);
    io::copy(&mut original, copy.as_file_mut())?;
    // Some shared volumes refuse this, which is no reason to have no backup.
    copy.as_file().set_modified(original.metadata()?.modified()?).ok();
    copy.as_file().sync_all()?;
    Ok(copy)
}

pub struct Writer<'a> {
    path: &'a Path,
    generations: Vec<PathBuf>,
    directory: &'a Path,
    /// Readable by its owner alone, and removed unless it is finished.
    draft: BufWriter<NamedTempFile>,
    hash: Sha256,
    summary: Summary,
}

impl<'a> Writer<'a> {
    pub fn create(path: &'a Path, keep: u16, test_time: Option<i64>) -> Result<Self, StoreError> {
        let generations = generations(path, keep)?;
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        let directory = directory.unwrap_or(Path::new("."));
        let draft =
            BufWriter::new(NamedTempFile::new_in(directory).map_err(failed("write", path))?);
        let taken_at = Clock::wall().as_microsecond();
        let summary = Summary { taken_at: at_microsecond(taken_at), rows: 0 };
        let mut writer = Self { path, generations, directory, draft, hash: Sha256::new(), summary };
        writer.put(MAGIC)?;
        writer.frame(&Header { format: FORMAT, taken_at, test_time })?;
        Ok(writer)
    }

    pub fn add(&mut self, table: &str, row: StoredRow) -> Result<(), StoreError> {
        self.summary.rows += u64::from(row.value.is_some());
        self.frame(&Entry { table: table.to_owned(), row: StoredRow { commit: 0, ..row } })
    }

    pub fn finish(mut self) -> Result<Summary, StoreError> {
        self.frame(&())?;
        self.put(&self.hash.clone().finalize())?;
        let put_in_place = || {
            let draft = self.draft.into_inner()?;
            draft.as_file().sync_all()?;
            if let [latest, older @ ..] = &self.generations[..]
                && let Some(second) = older.first()
            {
                // The latest keeps its name until it is replaced, and not every volume has hard links.
                let copy = copy_into(self.directory, latest)?;
                for pair in older.windows(2).rev() {
                    fs::rename(&pair[0], &pair[1])?;
                }
                copy.persist(second)?;
            }
            draft.persist(self.path)?;
            File::open(self.directory)?.sync_all()
        };
        put_in_place().map_err(failed("write", self.path))?;
        Ok(self.summary)
    }

    fn frame(&mut self, message: &impl Message) -> Result<(), StoreError> {
        let bytes = message.encode_to_vec();
        self.put(&(bytes.len() as u32).to_be_bytes())?;
        self.put(&bytes)
    }

    fn put(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        self.hash.update(bytes);
        self.draft.write_all(bytes).map_err(failed("write", self.path))
    }
}

pub struct Reader<'a> {
    path: &'a Path,
    file: BufReader<File>,
    hash: Sha256,
    header: Header,
    rows: u64,
}

impl<'a> Reader<'a> {
    pub fn open(path: &'a Path) -> Result<Self, StoreError> {
        Self::on(path, BufReader::new(File::open(path).map_err(failed("read", path))?))
    }

    pub fn rewind(mut self) -> Result<Self, StoreError> {
        self.file.rewind().map_err(failed("read", self.path))?;
        Self::on(self.path, self.file)
    }

    fn on(path: &'a Path, mut file: BufReader<File>) -> Result<Self, StoreError> {
        if !begins_as_backup(&mut file) {
            return Err(StoreError::Refused(format!("{} is not a Daybeat backup", path.display())));
        }
        let hash = Sha256::new_with_prefix(MAGIC);
        let mut reader = Self { path, file, hash, header: Header::default(), rows: 0 };
        reader.header = reader.frame()?.ok_or_else(|| reader.damaged())?;
        check_format(reader.header.format)?;
        Ok(reader)
    }

    /// `None` means that the file has ended, and is whole.
    pub fn next(&mut self) -> Result<Option<(Table, StoredRow)>, StoreError> {
        let Some(Entry { table, row }) = self.frame()? else {
            let mut rest = Vec::new();
            (&mut self.file).take(33).read_to_end(&mut rest).map_err(failed("read", self.path))?;
            return if rest == self.checksum() { Ok(None) } else { Err(self.damaged()) };
        };
        self.rows += u64::from(row.value.is_some());
        Ok(Some((table_named(&table).ok_or_else(|| self.damaged())?, row)))
    }

    /// Of what has been read so far.
    pub fn checksum(&self) -> Vec<u8> {
        self.hash.clone().finalize().to_vec()
    }

    pub fn test_time(&self) -> Option<Timestamp> {
        self.header.test_time.map(at_microsecond)
    }

    pub fn summary(&self) -> Summary {
        Summary { taken_at: at_microsecond(self.header.taken_at), rows: self.rows }
    }

    fn frame<M: Message + Default>(&mut self) -> Result<Option<M>, StoreError> {
        let mut length = [0; 4];
        self.fill(&mut length)?;
        let mut bytes = match u32::from_be_bytes(length) as usize {
            0 => return Ok(None),
            length @ ..=MAX_FRAME => vec![0; length],
            _ => return Err(self.damaged()),
        };
        self.fill(&mut bytes)?;
        M::decode(bytes::Bytes::from(bytes)).map(Some).map_err(|_| self.damaged())
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), StoreError> {
        self.file.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => self.damaged(),
            _ => failed("read", self.path)(error),
        })?;
        self.hash.update(bytes);
        Ok(())
    }

    fn damaged(&self) -> StoreError {
        StoreError::Refused(format!("{} is cut short or damaged", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_backup_keeps_its_name_until_the_next_is_in_place() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup");
        let held = || {
            ["backup", "backup.1", "backup.2"].map(|name| {
                let time = Reader::open(&folder.path().join(name)).unwrap().test_time();
                time.unwrap().as_microsecond()
            })
        };
        for number in 1..=4 {
            Writer::create(&path, 3, Some(number)).unwrap().finish().unwrap();
        }
        assert_eq!(held(), [4, 3, 2]);

        // The last step fails, which leaves what a crash before it would.
        let writer = Writer::create(&path, 3, Some(5)).unwrap();
        fs::remove_file(writer.draft.get_ref().path()).unwrap();
        assert!(writer.finish().is_err());
        assert_eq!(held(), [4, 4, 3]);
    }
}
