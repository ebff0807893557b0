//! Where and when an input is read. Its length chooses, so that a saved input is plain text.

use std::sync::LazyLock;

use daybeat_calendar::Zone;
use jiff::Timestamp;
use tokio::runtime::{Builder, Runtime};

/// Among them are a change of the clocks at midnight, one of half an hour, and a skipped day.
const ZONES: [&str; 5] = [
    "Asia/Shanghai",
    "America/New_York",
    "America/Santiago",
    "Australia/Lord_Howe",
    "Pacific/Apia",
];

/// Just before changes of the clocks, a leap day and a new year.
const INSTANTS: [&str; 7] = [
    "2027-01-05T07:30:00.5Z",
    "2027-03-14T06:59:59Z",
    "2027-11-07T05:30:00Z",
    "2027-09-05T03:30:00Z",
    "2027-04-03T14:45:00Z",
    "2028-02-28T23:00:00Z",
    "2027-12-31T15:59:59Z",
];

pub fn of(input: impl AsRef<[u8]>) -> (Zone, Timestamp) {
    let length = input.as_ref().len();
    let zone = Zone::parse(ZONES[length % ZONES.len()]).unwrap();
    (zone, INSTANTS[length % INSTANTS.len()].parse().unwrap())
}

/// It has no I/O driver, so an input that led to a socket would panic instead.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    static TOKIO: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    TOKIO.block_on(work)
}
