//! Backup files.

use std::fs;

use daybeat_runtime::backup::{Place, restore, take};
use sha2::{Digest, Sha256};

use crate::setting::block_on;

pub const MAGIC: &[u8] = b"daybeat backup\n";

pub fn check(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let [file, first, second] = ["backup", "first", "second"].map(|name| folder.path().join(name));
    fs::write(&file, bytes).unwrap();
    assert!(block_on(restore(&file, &Place::Directory(first.clone()))).is_err());
    assert!(!first.exists(), "a damaged backup has left something");

    // With the right checksum, the entries themselves are put to the test.
    let whole = [whole_frames(bytes), &[0; 4]].concat();
    fs::write(&file, [&whole[..], &Sha256::digest(&whole)].concat()).unwrap();
    let first = Place::Directory(first);
    let Ok(restored) = block_on(restore(&file, &first)) else { return };
    let taken = block_on(take(&first, &file, 1)).unwrap();
    assert!(taken.rows <= restored.rows);
    assert_eq!(block_on(restore(&file, &Place::Directory(second))).unwrap(), taken);
}

fn whole_frames(bytes: &[u8]) -> &[u8] {
    let mut end = MAGIC.len();
    while let Some((length, rest)) = bytes[end..].split_first_chunk()
        && let length = u32::from_be_bytes(*length) as usize
        && (1..=rest.len()).contains(&length)
    {
        end += 4 + length;
    }
    &bytes[..end]
}
