//! Saving, showing and removing profiles.

use daybeat_proto::records::v1::{AliasRecord, PersonActivity, PersonRecord, UtteranceErasure};
use daybeat_proto::v1::{Page, People, PeopleQuery, Person, Presence, ProfileChange};
use daybeat_runtime::access::EVERYONE;
use daybeat_runtime::input::{cursor_of, page_size};
use daybeat_runtime::store::decode;
use daybeat_runtime::{Caller, Result, Timer, Txn, topic};
use jiff::SignedDuration;
use prost::Message;
use tonic::{Code, Status};

use crate::activity::utterance_prefix;
use crate::channel_settings;
use crate::policy::profile::{self, alias_key};
use crate::policy::terms::Terms;
use crate::policy::{change, channels, sight, time_off};
use crate::rulebook::Rulebook;
use crate::tracker::{
    ALIASES, ERASURES, PEOPLE, Tracker, presence_of, settle_tier, unknown_person,
};

const REMOVALS_KEY: &str = "count";
const MAX_RETRIES: usize = 10;
/// How many people one step of a search looks through.
const SEARCHED: usize = 1000;
/// More changes than one person will ever have.
const VERSIONS_PER_REMOVAL: u64 = 1 << 36;
/// Utterances that are still not erased by then were left by a crash.
const RESUME_ERASING_AFTER: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Saving {
    Store,
    /// Makes every check, and stores nothing.
    Rehearse,
    /// Stores it only if the person's record still has this version.
    Over(u64),
}

pub enum Outcome {
    Added,
    Changed,
    Unchanged,
}

impl Tracker {
    pub async fn save_person(&self, caller: &Caller, person: Person) -> Result<Person> {
        let book = self.rulebook().await?;
        let (record, _) = self.store_person(caller, &book, person, Saving::Store).await?;
        self.show(caller, &book, record)
    }

    pub async fn change_person(&self, caller: &Caller, asked: ProfileChange) -> Result<Person> {
        let mut tries = 0;
        loop {
            let (book, record) = (self.rulebook().await?, self.person(&asked.id).await?);
            let identity = record.identity.unwrap_or_default();
            let mut person = profile::join(identity, decode(PEOPLE, &record.terms)?);
            change::apply(&mut person, asked.clone(), caller.is_admin())?;
            match self.store_person(caller, &book, person, Saving::Over(record.version)).await {
                Err(error) if error.code() == Code::Aborted && tries < MAX_RETRIES => tries += 1,
                stored => return self.show(caller, &book, stored?.0),
            }
        }
    }

    pub async fn store_person(
        &self,
        caller: &Caller,
        book: &Rulebook,
        mut person: Person,
        saving: Saving,
    ) -> Result<(PersonRecord, Outcome)> {
        profile::tidy(&mut person)?;
        let terms = Terms::read(&mut person, &book.team)?;
        time_off::respell(&mut person.time_off);
        let (person, stated_terms) = profile::split(person);
        let encoded_terms = stated_terms.encode_to_vec();

        let (id, given, terms, encoded_terms) = (&person.id, &person, &terms, &encoded_terms);
        let connections = &book.team.shown.connections;
        let saved = self.people.update(id, |txn| {
            Box::pin(async move {
                if matches!(saving, Saving::Over(version) if version != txn.record.version) {
                    return Err(Status::aborted("the person keeps changing; try again"));
                }
                let stored = txn.record.identity.take().unwrap_or_default();
                let from_config = stored.from_config || *caller == Caller::Config;
                let mut identity = Person { from_config, ..given.clone() };
                sight::restore_secrets(&mut identity.channels, &stored.channels);
                channel_settings::check_own(caller, &identity.channels, &stored.channels)?;
                channels::check_addresses(&identity.channels, connections)?;
                claim_names(txn, &identity).await?;
                release_aliases(txn, &stored.aliases, &identity.aliases);

                if !txn.exists() {
                    let removals = self.removals.get(REMOVALS_KEY).await?.unwrap_or_default();
                    txn.record.version = removals.count * VERSIONS_PER_REMOVAL;
                }
                let mut outcome = Outcome::Unchanged;
                if identity != stored || txn.record.terms != *encoded_terms {
                    outcome = if txn.exists() { Outcome::Changed } else { Outcome::Added };
                    txn.record.version += 1;
                    txn.publish(topic::PERSON_CHANGED, id);
                }
                txn.record.identity = Some(identity);
                txn.record.terms.clone_from(encoded_terms);
                let newcomer =
                    PersonActivity { added_at: Some(txn.now.into()), ..PersonActivity::default() };
                txn.record.activity.get_or_insert(newcomer);
                settle_tier(txn, id, terms);
                if saving == Saving::Rehearse {
                    txn.discard();
                }
                Ok((txn.record.clone(), outcome))
            })
        });
        let (record, outcome) = saved.await?;
        if saving != Saving::Rehearse && !matches!(outcome, Outcome::Unchanged) {
            self.directory.note_change();
        }
        Ok((record, outcome))
    }

    /// Returns what the keys of their utterances begin with, which are still to be erased.
    pub async fn remove_person(&self, id: &str) -> Result<String> {
        let removed = self.people.update(id, |txn| {
            Box::pin(async move {
                let identity = txn.record.identity.take().ok_or_else(|| unknown_person(id))?;
                // Counting too many does no harm, so this may run twice.
                self.count_removal().await?;
                release_aliases(txn, &identity.aliases, &[]);
                let prefix = utterance_prefix(id, &txn.record);
                let erasure = UtteranceErasure { left: txn.record.utterance_count };
                txn.put_timed(
                    ERASURES,
                    &prefix,
                    &erasure,
                    Some(Timer::at(txn.now + RESUME_ERASING_AFTER)),
                );
                txn.delete_record();
                txn.publish(topic::PERSON_CHANGED, id);
                Ok(prefix)
            })
        });
        removed.await.inspect(|_| self.directory.note_change())
    }

    async fn count_removal(&self) -> Result<()> {
        self.removals.edit(REMOVALS_KEY, |txn| txn.record.count += 1).await
    }

    /// The whole profile with its presence, less what `caller` may not see.
    pub fn show(
        &self,
        caller: &Caller,
        book: &Rulebook,
        mut record: PersonRecord,
    ) -> Result<Person> {
        let identity = record.identity.take().unwrap_or_default();
        // A profile that no longer fits the team must still be shown, so that it can be mended.
        let presence = presence_of(book, &identity.id, &record, self.runtime.now()).unwrap_or_else(
            |problem| Presence {
                person: identity.id.clone(),
                warnings: vec![problem.message().to_owned()],
                ..Presence::default()
            },
        );
        let person = profile::join(identity, decode(PEOPLE, &record.terms)?);
        Ok(sight::show_person(caller, Person { presence: Some(presence), ..person }))
    }

    pub async fn page_of_people(&self, caller: &Caller, page: Page) -> Result<People> {
        let (token, size) = (&page.page_token, page_size(page.page_size));
        let (records, next_page_token) = match caller {
            Caller::Person(id) => self.page_among(vec![id], token, size).await?,
            Caller::Agent { people, .. } if !caller.speaks_to(EVERYONE) => {
                self.page_among(people.iter().collect(), token, size).await?
            }
            _ => {
                let (rows, next) = self.runtime.scan(PEOPLE, token, size, |_| true).await?;
                (rows.into_iter().map(|(_, record)| record).collect(), next)
            }
        };
        let book = self.rulebook().await?;
        let people = records.into_iter().map(|record| self.show(caller, &book, record));
        Ok(People { people: people.collect::<Result<_>>()?, next_page_token })
    }

    /// A page of those who have one of `ids`, in their order. Its token counts the ids gone through.
    async fn page_among(
        &self,
        mut ids: Vec<&String>,
        token: &str,
        size: usize,
    ) -> Result<(Vec<PersonRecord>, String)> {
        ids.sort_unstable();
        ids.dedup();
        let mut records = Vec::new();
        for (place, id) in ids.into_iter().enumerate().skip(cursor_of(token)? as usize) {
            if records.len() == size {
                return Ok((records, place.to_string()));
            }
            records.extend(self.people.get(id).await?);
        }
        Ok((records, String::new()))
    }

    /// With no text it reads one page of people and no more.
    pub async fn people_like(&self, caller: &Caller, query: PeopleQuery) -> Result<People> {
        let (size, text) = (page_size(query.page_size), query.text.trim().to_lowercase());
        let (book, mut cursor) = (self.rulebook().await?, cursor_of(&query.page_token)?);
        let looks = if text.is_empty() { size } else { SEARCHED };
        let rows = self.runtime.store().list(PEOPLE, cursor, looks + 1).await?;
        let mut people = Vec::new();
        for (looked, listed) in rows.into_iter().enumerate() {
            if looked == looks || people.len() == size {
                return Ok(People { people, next_page_token: cursor.to_string() });
            }
            cursor = listed.cursor;
            let record: PersonRecord = decode(PEOPLE, &listed.row.value)?;
            let Person { time_zone, region, .. } = decode(PEOPLE, &record.terms)?;
            let names = record
                .identity
                .iter()
                .flat_map(|it| [&it.id, &it.name].into_iter().chain(&it.aliases));
            if names.chain([&time_zone, &region]).any(|name| name.to_lowercase().contains(&text)) {
                people.push(self.show(caller, &book, record)?);
            }
        }
        Ok(People { people, next_page_token: String::new() })
    }
}

/// Makes sure that the person's id and aliases stand for nobody else.
async fn claim_names(txn: &mut Txn<'_, PersonRecord>, person: &Person) -> Result<()> {
    let clash = |field: &str, name: &str, holder: &str| {
        Status::already_exists(format!(
            "{field}: {name:?} already stands for the person {holder}; change one of them"
        ))
    };
    if !txn.exists()
        && let Some(holder) = txn.get::<AliasRecord>(ALIASES, &alias_key(&person.id)).await?
    {
        return Err(clash("id", &person.id, &holder.person));
    }
    for (at, alias) in person.aliases.iter().enumerate() {
        let (field, key) = (format!("aliases[{at}]"), alias_key(alias));
        match txn.get::<AliasRecord>(ALIASES, &key).await? {
            Some(holder) if holder.person == person.id => {}
            Some(holder) => return Err(clash(&field, alias, &holder.person)),
            None if *alias != person.id
                && txn.get::<PersonRecord>(PEOPLE, alias).await?.is_some() =>
            {
                return Err(clash(&field, alias, alias));
            }
            None => txn.create(ALIASES, &key, &AliasRecord { person: person.id.clone() }),
        }
    }
    Ok(())
}

fn release_aliases(txn: &mut Txn<'_, PersonRecord>, held: &[String], kept: &[String]) {
    for key in held.iter().map(|alias| alias_key(alias)) {
        if !kept.iter().any(|alias| alias_key(alias) == key) {
            txn.delete(ALIASES, &key);
        }
    }
}
