//! Backups of each back end, restored into the other.

use std::{cell::Cell, fs, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use daybeat_runtime::{
    Clock, Runtime, Table, Timer,
    backup::{Place, restore, take},
    store::{MAX_VALUE, Write},
};
use futures::future::join_all;
use jiff::Timestamp;
use tempfile::TempDir;

use crate::support::*;

async fn contents(runtime: &Runtime, table: Table) -> Vec<impl PartialEq + use<>> {
    let rows = runtime.store().list(table, 0, 10_000).await.unwrap().into_iter();
    rows.map(|at| (at.key, at.row.value, at.row.timer, at.row.written_at)).collect()
}

async fn refusal(file: &Path, place: &Place) -> String {
    restore(file, place).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_team_moves_from_sqlite_to_nats_and_back() {
    let (first, second, third) = (Site::sqlite().await, Site::nats().await, Site::sqlite().await);
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("backup");
    const TOPICS: &[&str] = &["thing.made"];

    let sqlite = first.open().await;
    let _never_started = follow(&sqlite, "reader", TOPICS);
    let notes = (0..600).map(|number| put(NOTES, &format!("梅 {number}"), number.to_string()));
    commit(&sqlite, notes.chain([put(NOTES, "large", vec![1; MAX_VALUE])])).await.unwrap();
    let far = Timer { urgent: true, ..in_millis(9_000_000) };
    commit(&sqlite, [timed("due", in_millis(0)), timed("far", far)]).await.unwrap();
    publish(&sqlite, "thing.made", "from SQLite").await;
    let taken = take(&first.place(), &file, 1).await.unwrap();
    assert_eq!(taken.rows, 604);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(restore(&file, &second.place()).await.unwrap(), taken);

    let nats = second.open().await;
    assert!(contents(&nats, NOTES).await == contents(&sqlite, NOTES).await);
    let (mut fired, mut events) = (clear_timers(&nats), follow(&nats, "reader", TOPICS));
    let running = nats.start().await.unwrap();
    assert_eq!([fired.next().await, events.next().await], ["due", "from SQLite"]);
    publish(&nats, "thing.made", "handled").await;
    assert_eq!(events.next().await, "handled");
    nats.stop();
    running.await.unwrap();
    commit(&nats, [Write::delete(NOTES, "梅 0"), timed("due again", in_millis(0))]).await.unwrap();
    publish(&nats, "thing.ignored", "unwanted").await;
    publish(&nats, "thing.made", "from NATS").await;
    take(&second.place(), &file, 1).await.unwrap();
    restore(&file, &third.place()).await.unwrap();

    let back = third.open().await;
    for table in [NOTES, THINGS] {
        assert!(contents(&back, table).await == contents(&nats, table).await);
    }
    assert!(row(&back, THINGS, "far").await.unwrap().timer.unwrap().urgent);
    let (mut fired, mut events) = (clear_timers(&back), follow(&back, "reader", TOPICS));
    back.start().await.unwrap();
    assert_eq!([fired.next().await, events.next().await], ["due again", "from NATS"]);
    events.assert_no_more();
}

/// Each writer's commit moves a note to a new key and says so in its thing, among other rows that
/// take a while to copy.
pub async fn a_backup_taken_under_load_is_of_one_moment(site: Site) {
    let runtime = site.open().await;
    let (folder, over) = (TempDir::new().unwrap(), Cell::new(false));
    let step = async |writer: usize, number: u64| {
        let note = |number| format!("{writer} {number}");
        let writes = [
            Write::delete(NOTES, note(number - 1)),
            put(THINGS, &writer.to_string(), note(number)),
            put(NOTES, &note(number), ""),
        ];
        commit(&runtime, writes).await.unwrap();
    };
    for writer in 0..8 {
        step(writer, 1).await;
        let ballast = put(Table::new("ballast"), &writer.to_string(), vec![0; MAX_VALUE]);
        commit(&runtime, [ballast]).await.unwrap();
    }
    let write = async |writer| {
        for number in (2..).take_while(|_| !over.get()) {
            step(writer, number).await;
            tokio::time::sleep(Duration::from_millis(writer.pow(2) as u64)).await;
        }
    };
    let files = ["a", "b", "c"].map(|name| folder.path().join(name));
    let back_up = async {
        for file in &files {
            let (place, file) = (site.place(), file.clone());
            let handle = tokio::runtime::Handle::current();
            let taken =
                tokio::task::spawn_blocking(move || handle.block_on(take(&place, &file, 1)));
            taken.await.unwrap().unwrap();
        }
        over.set(true);
    };
    tokio::join!(join_all((0..8).map(write)), back_up);

    for file in &files {
        let copy = Site::sqlite().await;
        restore(file, &copy.place()).await.unwrap();
        let copy = copy.open().await;
        let things = copy.store().list(THINGS, 0, 100).await.unwrap();
        let mut named: Vec<_> = things.iter().map(|thing| thing.row.value.clone()).collect();
        let mut notes = keys(&copy, NOTES).await;
        named.sort();
        notes.sort();
        assert_eq!(named.len(), 8);
        assert_eq!(named, notes);
    }
}

async fn small_backup(folder: &TempDir, name: &'static str) -> std::path::PathBuf {
    let (site, file) = (Site::sqlite().await, folder.path().join(name));
    commit(&site.open().await, [put(NOTES, "a", name), put(NOTES, "b", name)]).await.unwrap();
    take(&site.place(), &file, 1).await.unwrap();
    file
}

pub async fn a_store_with_data_is_not_restored_into(site: Site) {
    let folder = TempDir::new().unwrap();
    let file = small_backup(&folder, "backup").await;
    let nothing = take(&site.place(), &file, 1).await.unwrap_err();
    assert!(nothing.to_string().contains("holds no Daybeat data"));

    let runtime = site.open().await;
    commit(&runtime, [put(THINGS, "mine", "")]).await.unwrap();
    assert!(refusal(&file, &site.place()).await.contains("already has data"));
    assert!(keys(&runtime, NOTES).await.is_empty());
}

pub async fn an_unfinished_restore_is_not_served_and_can_be_finished(site: Site) {
    let folder = TempDir::new().unwrap();
    let (file, other) = (small_backup(&folder, "one").await, small_backup(&folder, "two").await);
    let bytes = fs::read(&file).unwrap();
    let checksum = bytes[bytes.len() - 32..].to_vec();
    let runtime = site.open().await;
    let begun = [put(Table::new("restoring"), "", checksum), put(NOTES, "a", "one")];
    commit(&runtime, begun).await.unwrap();
    assert!(!runtime.store().is_healthy().await);
    drop(runtime);

    let place = site.place();
    let refusals = [
        site.try_open().await.err(),
        take(&place, &other, 1).await.err(),
        restore(&other, &place).await.err(),
    ];
    for refusal in refusals {
        assert!(refusal.unwrap().to_string().contains("has not finished"));
    }
    restore(&file, &place).await.unwrap();
    assert_eq!(keys(&site.open().await, NOTES).await, ["a", "b"]);
}

#[tokio::test]
async fn a_cut_or_changed_file_is_refused_before_anything_is_written() {
    let folder = TempDir::new().unwrap();
    let file = small_backup(&folder, "backup").await;
    let whole = fs::read(&file).unwrap();
    let target = folder.path().join("data");
    let place = Place::Directory(target.clone());
    let changed = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x40;
        bytes
    };
    let spoiled = (0..whole.len()).flat_map(|at| [whole[..at].to_vec(), changed(at)]);
    for bytes in spoiled.chain([[&whole[..], b"\n"].concat()]) {
        fs::write(&file, bytes).unwrap();
        let refusal = refusal(&file, &place).await;
        let causes = ["cut short or damaged", "not a Daybeat backup", "use a newer Daybeat"];
        assert!(causes.iter().any(|cause| refusal.contains(cause)), "{refusal}");
    }
    assert!(!target.exists());
}

#[tokio::test]
async fn a_backup_replaces_no_other_kind_of_file() {
    let site = Site::sqlite().await;
    let (_runtime, place) = (site.open().await, site.place());
    let Place::Directory(directory) = &place else { unreachable!() };
    let refusal = take(&place, &directory.join("daybeat.db"), 1).await.unwrap_err();
    assert!(refusal.to_string().contains("exists and is not a backup"));
}

#[tokio::test]
async fn a_rehearsal_stays_a_rehearsal() {
    let [source, target, folder] = [(); 3].map(|()| TempDir::new().unwrap());
    let (file, at) = (folder.path().join("backup"), "2027-01-04T03:14:00Z".parse().unwrap());
    drop(Runtime::embedded(source.path(), Clock::stopped_at(at)).unwrap());
    take(&Place::Directory(source.path().into()), &file, 1).await.unwrap();
    assert!(refusal(&file, &Site::nats().await.place()).await.contains("under a test clock"));

    restore(&file, &Place::Directory(target.path().into())).await.unwrap();
    let restored = Runtime::embedded(target.path(), Clock::stopped_at(Timestamp::UNIX_EPOCH));
    assert_eq!(restored.unwrap().now(), at);
}
