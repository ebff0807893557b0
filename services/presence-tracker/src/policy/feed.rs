//! What a reading of a feed, good or bad, does to its record.

use daybeat_proto::records::v1::{FeedOccurrence, FeedRecord};
use daybeat_proto::v1::{CalendarKind, FeedStatus};
use daybeat_runtime::input::one_line;
use daybeat_runtime::outbound::Failure;
use jiff::{SignedDuration, Timestamp};

use super::rotation::VACANT;

const FIRST_RETRY: SignedDuration = SignedDuration::from_mins(1);
const MAX_LABEL_CHARS: usize = 120;
const EMPTIED: &str = "it has lost all its events; if that is right, refresh it with accept_empty";

/// A feed as it was read once.
#[derive(Clone, Default)]
pub struct Version {
    pub occurrences: Vec<FeedOccurrence>,
    /// In the whole feed, wanted or not.
    pub events: usize,
    pub last_year: i32,
    pub covers_until: Timestamp,
    pub warnings: Vec<String>,
}

/// `None` for a rotation.
pub fn kind(record: &FeedRecord) -> Option<CalendarKind> {
    record.calendar.as_ref().map(|calendar| calendar.kind())
}

pub fn id(record: &FeedRecord) -> &str {
    let rotation = record.rotation.as_ref().map(|rotation| &rotation.id);
    record.calendar.as_ref().map(|calendar| &calendar.id).or(rotation).map_or("", String::as_str)
}

/// A feed's text as one short line, since it is set into Daybeat's own sentences.
pub fn label(text: &str) -> String {
    one_line(text).chars().take(MAX_LABEL_CHARS).collect()
}

/// Takes a person out of a calendar or rotation, and says whether it is still of use to anyone.
pub fn leave(record: &mut FeedRecord, id: &str) -> bool {
    if let Some(rotation) = &mut record.rotation {
        rotation.overrides.retain(|cover| cover.person != id);
        rotation
            .members
            .iter_mut()
            .filter(|member| *member == id)
            .for_each(|turn| *turn = VACANT.into());
    }
    record.calendar.as_mut().is_none_or(|calendar| {
        let was_named = calendar.people.extract_if(.., |person| person == id).count() > 0;
        !(was_named && calendar.people.is_empty() && calendar.regions.is_empty())
    })
}

pub fn has_same_settings(a: &FeedRecord, b: &FeedRecord) -> bool {
    (&a.calendar, &a.rotation, &a.feed) == (&b.calendar, &b.rotation, &b.feed)
}

/// Gives `record` new settings. Its last version serves until the feed is read under them.
pub fn resettle(record: &mut FeedRecord, given: &FeedRecord, now: Timestamp) {
    if has_same_settings(record, given) {
        return;
    }
    if kind(record) != kind(given) || given.feed.is_none() {
        *record = FeedRecord::default();
    }
    record.calendar.clone_from(&given.calendar);
    record.rotation.clone_from(&given.rotation);
    record.feed.clone_from(&given.feed);
    if given.feed.is_some() {
        record.status.get_or_insert_default().next_refresh = Some(now.into());
    }
}

pub fn take_in(
    record: &mut FeedRecord,
    read: Result<Version, Failure>,
    accept_empty: bool,
    now: Timestamp,
) {
    // Once all that the last version held is over, an empty feed loses nothing.
    let has_future = record.occurrences.iter().any(|each| each.end > now.as_second());
    let failure = match read {
        Ok(version) if version.events == 0 && has_future && !accept_empty => {
            EMPTIED.to_owned().into()
        }
        Ok(version) => return install(record, version, now),
        Err(failure) => failure,
    };
    let period = refresh_period(record);
    let status = record.status.get_or_insert_default();
    // Waiting as long as it has failed doubles the wait.
    let failing_for = now.duration_since(status.failing_since.get_or_insert(now.into()).get());
    let wait =
        failing_for.min(period).max(FIRST_RETRY).max(failure.retry_after.unwrap_or_default());
    status.next_refresh = Some((now + wait).into());
    status.problem = failure.reason;
}

fn install(record: &mut FeedRecord, version: Version, now: Timestamp) {
    record.status = Some(FeedStatus {
        read_at: Some(now.into()),
        next_refresh: Some((now + refresh_period(record)).into()),
        covers_until: Some(version.covers_until.into()),
        occurrences: version.occurrences.len() as u32,
        warnings: version.warnings,
        ..FeedStatus::default()
    });
    record.occurrences = version.occurrences;
    record.last_year = version.last_year;
}

fn refresh_period(record: &FeedRecord) -> SignedDuration {
    let feed = record.feed.as_ref();
    // Uploaded text cannot change, and is read again only to roll its recurrences forward.
    let minutes = match record.rotation {
        _ if feed.is_some_and(|feed| !feed.text.is_empty()) => 24 * 60,
        Some(_) => 5,
        None => 60,
    };
    let stated = feed.and_then(|feed| feed.refresh_every);
    stated.map_or(SignedDuration::from_mins(minutes), |every| every.get())
}

pub fn is_failing(record: &FeedRecord) -> bool {
    record.status.as_ref().is_some_and(|status| !status.problem.is_empty())
}

/// What the team should know of a record's feed.
pub fn warnings(record: &FeedRecord) -> Vec<String> {
    let Some(status) = &record.status else { return Vec::new() };
    let noun = if record.rotation.is_some() { "rotation" } else { "calendar" };
    let failure = status.failing_since.map(|since| {
        let effect = match status.read_at {
            Some(_) => "its last good version is in use",
            None => "it has never been read",
        };
        format!("its feed has failed since {:.0}, and {effect}: {}", since.get(), status.problem)
    });
    let named = |warning| format!("the {noun} {}: {warning}", id(record));
    failure.iter().chain(&status.warnings).map(named).collect()
}

/// Whether anyone's outlook or presence can tell the two apart.
pub fn differs_for_people(a: &FeedRecord, b: &FeedRecord) -> bool {
    (a.calendar.is_some() || b.calendar.is_some())
        && (&a.calendar, &a.occurrences, a.last_year, warnings(a))
            != (&b.calendar, &b.occurrences, b.last_year, warnings(b))
}
