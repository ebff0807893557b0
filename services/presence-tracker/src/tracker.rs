//! The service's tables, and the reads and steps that its calls and timers share.

use std::sync::Arc;

use daybeat_proto::records::v1::{
    AliasRecord, PendingImport, PersonRecord, RemovalsRecord, UtteranceErasure,
};
use daybeat_proto::v1::{Outlook, Presence, Recipient, Team};
use daybeat_runtime::input::{MAX_LABEL, excerpt};
use daybeat_runtime::store::decode;
use daybeat_runtime::{Records, Result, Runtime, Table, Timer, Txn, topic};
use jiff::Timestamp;
use parking_lot::Mutex;
use tonic::Status;

use crate::directory::Directory;
use crate::feeds::Shelf;
use crate::policy::profile::alias_key;
use crate::policy::terms::Terms;
use crate::policy::tiers::{Stages, silent_since};
use crate::policy::timeline::{Timeline, day_of};
use crate::policy::{activity, channels, presence};
use crate::rulebook::{Rulebook, SharedTerms};

pub const PEOPLE: Table = Table::hot("people");
pub const ALIASES: Table = Table::new("aliases");
pub const UTTERANCES: Table = Table::new("utterances");
pub const CALENDARS: Table = Table::new("calendars");
pub const ROTATIONS: Table = Table::new("rotations");
pub const ERASURES: Table = Table::new("utterance_erasures");
pub const IMPORTS: Table = Table::new("people_imports");
const REMOVALS: Table = Table::hot("people_removals");
const TEAM: Table = Table::hot("team");
pub const TEAM_KEY: &str = "team";

/// The largest calendar or CSV file in a request. It must fit one row.
pub const MAX_UPLOAD: usize = 900 << 10;

pub struct Tracker {
    pub runtime: Runtime,
    pub people: Records<PersonRecord>,
    pub team: Records<Team>,
    pub removals: Records<RemovalsRecord>,
    pub calendars: Shelf,
    pub rotations: Shelf,
    pub erasures: Records<UtteranceErasure>,
    pub imports: Records<PendingImport>,
    pub directory: Directory,
    /// Feeds are parsed one at a time, since each takes many times its size in memory.
    pub parsing: Arc<tokio::sync::Mutex<()>>,
    rulebook: Mutex<Option<Arc<Rulebook>>>,
    /// Lets one call make a new rulebook while the others wait for it.
    renewing: tokio::sync::Mutex<()>,
}

impl Tracker {
    pub fn new(runtime: &Runtime) -> Self {
        Self {
            runtime: runtime.clone(),
            people: Records::new(runtime, PEOPLE),
            team: Records::new(runtime, TEAM),
            removals: Records::new(runtime, REMOVALS),
            calendars: Shelf::new(runtime, CALENDARS, "calendar"),
            rotations: Shelf::new(runtime, ROTATIONS, "rotation"),
            erasures: Records::new(runtime, ERASURES),
            imports: Records::new(runtime, IMPORTS),
            directory: Directory::default(),
            parsing: Arc::default(),
            rulebook: Mutex::default(),
            renewing: tokio::sync::Mutex::default(),
        }
    }

    /// Looks at the team's row each time, since another replica may have changed it.
    pub async fn rulebook(&self) -> Result<Arc<Rulebook>> {
        let row = self.runtime.store().get(TEAM, TEAM_KEY).await?;
        let revision = row.as_ref().map_or(0, |row| row.revision);
        let current = self.rulebook.lock().clone();
        match current.filter(|book| book.revision == revision) {
            Some(book) => Ok(book),
            None => Box::pin(self.renew_rulebook()).await,
        }
    }

    async fn renew_rulebook(&self) -> Result<Arc<Rulebook>> {
        let _turn = self.renewing.lock().await;
        let row = self.runtime.store().get(TEAM, TEAM_KEY).await?;
        let revision = row.as_ref().map_or(0, |row| row.revision);
        let current = self.rulebook.lock().clone();
        let known = match current {
            Some(book) if book.revision == revision => return Ok(book),
            other => other.map(|book| book.team.calendars.clone()).unwrap_or_default(),
        };
        let calendars = Arc::new(self.calendars_in_force(&known).await?);
        let mut team = decode(TEAM, row.as_ref().map_or(&[], |row| &row.value))?;
        let book = Arc::new(Rulebook::new(revision, &mut team, calendars)?);
        Ok(self.rulebook.lock().insert(book).clone())
    }

    /// The person whom an id or an alias stands for, with their id.
    pub async fn find_person(&self, name: &str) -> Result<Option<(String, PersonRecord)>> {
        if name.is_empty() || name.len() > MAX_LABEL {
            return Ok(None);
        }
        if let Some(record) = self.people.get(name).await? {
            return Ok(Some((name.to_owned(), record)));
        }
        let alias = self.runtime.get::<AliasRecord>(ALIASES, &alias_key(name)).await?;
        let Some(AliasRecord { person }) = alias else { return Ok(None) };
        Ok(self.people.get(&person).await?.map(|record| (person, record)))
    }

    pub async fn person(&self, id: &str) -> Result<PersonRecord> {
        self.people.get(id).await?.ok_or_else(|| unknown_person(id))
    }

    pub async fn outlook(&self, id: &str, instants: Vec<Timestamp>) -> Result<Outlook> {
        let (book, record) = (self.rulebook().await?, self.person(id).await?);
        self.outlook_of(&book, id, record, instants)
    }

    pub fn outlook_of(
        &self,
        book: &Rulebook,
        id: &str,
        record: PersonRecord,
        mut instants: Vec<Timestamp>,
    ) -> Result<Outlook> {
        let shared = terms_of(book, id, &record)?;
        let terms = &shared.terms;
        let now = self.runtime.now();

        instants.push(now);
        instants.sort_unstable();
        instants.dedup_by_key(|instant| day_of(*instant));
        let mut timeline = Timeline::default();
        for instant in instants {
            timeline.extend_from(&book.timeline(&shared, instant), instant);
        }

        let (identity, activity) =
            (record.identity.unwrap_or_default(), record.activity.unwrap_or_default());
        let joined = |channel| channels::joined(channel, &book.team.shown.connections);
        Ok(Outlook {
            recipient: Some(Recipient {
                name: identity.name,
                time_zone: terms.schedule.zone().name().to_owned(),
                language: identity.language,
                channels: identity.channels.into_iter().map(joined).collect(),
                public_url: book.team.shown.public_url.clone(),
                bare: false,
            }),
            last_activity: activity.last,
            silent_since: Some(silent_since(&activity).into()),
            activity_count: activity.count,
            returned_at: activity.returned_at,
            online_with: activity::online_with(&activity, terms, now),
            stages: Stages::of(&activity, terms).0,
            spans: timeline.spans,
            notes: timeline.notes,
            policy: Some(terms.policy),
            version: record.version + book.revision,
            reply_routes: activity.reply_routes,
            guest_problem: String::new(),
        })
    }
}

pub fn year_of(instant: Timestamp) -> i16 {
    jiff::tz::Offset::UTC.to_datetime(instant).year()
}

pub fn unknown_person(id: &str) -> Status {
    Status::not_found(format!(
        "there is no person {:?}; add them first, or check the id",
        excerpt(id, 70)
    ))
}

/// A stored profile was checked against the team, but the two can change at the same moment.
pub fn terms_of(book: &Rulebook, id: &str, record: &PersonRecord) -> Result<Arc<SharedTerms>> {
    book.terms(id, &record.terms).map_err(|problem| misfit(id, &problem))
}

pub fn misfit(id: &str, problem: &Status) -> Status {
    let problem = problem.message();
    Status::failed_precondition(format!(
        "the team's settings do not fit the person {id}: {problem}"
    ))
}

pub fn presence_of(
    book: &Rulebook,
    id: &str,
    record: &PersonRecord,
    now: Timestamp,
) -> Result<Presence> {
    let shared = terms_of(book, id, record)?;
    let activity = record.activity.clone().unwrap_or_default();
    Ok(presence::describe(id, &activity, &shared.terms, &book.timeline(&shared, now), now))
}

/// Announces the person's tier if it has changed, and sets the timer for the next change.
pub fn settle_tier(txn: &mut Txn<'_, PersonRecord>, id: &str, terms: &Terms) {
    let stages = Stages::of(txn.record.activity.get_or_insert_default(), terms);
    let tier = stages.tier_at(txn.now);
    if txn.exists() && tier != txn.record.tier() {
        txn.publish(topic::TIER_CHANGED, id);
    }
    txn.record.set_tier(tier);
    txn.timer = stages.next_change(txn.now).map(|(_, at)| Timer::at(at));
}
