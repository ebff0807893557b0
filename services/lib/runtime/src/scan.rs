//! Walking a table in pages that are bounded in rows, bytes and work.

use crate::{Result, Runtime, Table, input::cursor_of, store::decode};

const BATCH: usize = 256;
const MAX_BATCHES: usize = 40;
/// Keeps a page under gRPC's usual 4 MiB.
const PAGE_BYTES: usize = 1 << 20;

impl Runtime {
    /// The next rows of a walk that begins with `cursor` at 0, or `None` at its end. On NATS a row that
    /// is written meanwhile is met again.
    pub async fn next_rows<M: prost::Message + Default>(
        &self,
        table: Table,
        cursor: &mut u64,
    ) -> Result<Option<Vec<(String, M)>>> {
        let batch = self.store().list(table, *cursor, BATCH).await?;
        let Some(last) = batch.last() else { return Ok(None) };
        *cursor = last.cursor;
        let rows = batch.into_iter().map(|it| Ok((it.key, decode(table, &it.row.value)?)));
        rows.collect::<Result<_>>().map(Some)
    }

    /// Up to `size` rows that are `wanted`, oldest first, and the token of the next page.
    pub async fn scan<M: prost::Message + Default>(
        &self,
        table: Table,
        token: &str,
        size: usize,
        wanted: impl Fn(&M) -> bool,
    ) -> Result<(Vec<(String, M)>, String)> {
        let mut cursor = cursor_of(token)?;
        let (mut found, mut bytes) = (Vec::new(), 0);
        for _ in 0..MAX_BATCHES {
            let batch = self.store().list(table, cursor, BATCH).await?;
            if batch.is_empty() {
                return Ok((found, String::new()));
            }
            for listed in batch {
                let row = decode(table, &listed.row.value)?;
                if wanted(&row) {
                    if found.len() == size || bytes >= PAGE_BYTES {
                        return Ok((found, cursor.to_string()));
                    }
                    bytes += listed.row.value.len();
                    found.push((listed.key, row));
                }
                cursor = listed.cursor;
            }
        }
        Ok((found, cursor.to_string()))
    }
}
