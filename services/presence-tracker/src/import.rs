//! Importing people from CSV: every row is tried before any is stored.

use daybeat_proto::v1::{PeopleImport, Person};
use daybeat_runtime::input::{check_size, invalid};
use daybeat_runtime::status::is_refusal;
use daybeat_runtime::store::decode;
use daybeat_runtime::{Caller, Result, Timer, id};
use futures::future::join_all;
use jiff::SignedDuration;

use crate::people::{Outcome, Saving};
use crate::policy::profile::{self, mail_alias};
use crate::policy::sheet::{self, Fault, Row};
use crate::tracker::{MAX_UPLOAD, PEOPLE, Tracker};

/// Rows under way at once, which share commits.
const AT_ONCE: usize = 128;
const MOST_FAULTS_SHOWN: usize = 20;
/// An import that is still pending by then was cut off.
const RESUME_AFTER: SignedDuration = SignedDuration::from_secs(30);

impl Tracker {
    pub async fn import(&self, csv: &str, dry_run: bool) -> Result<PeopleImport> {
        check_size("csv", csv, MAX_UPLOAD)?;
        let sheet = sheet::read(csv).map_err(|problem| invalid("csv", problem))?;
        let (mut saved, mut faults) = self.save_rows(sheet.rows, Saving::Rehearse).await?;
        faults.extend(sheet.faults);
        faults.extend(sheet::clashes(saved.iter().map(|it| (it.line, &it.id, &it.aliases[..]))));
        refuse("nothing was imported", faults)?;

        if !dry_run {
            drop(saved);
            // More people than one commit holds cannot be stored at once, so the file is stored first.
            let key = id::fresh("import", self.runtime.now());
            let pending = self.imports.edit(&key, |txn| {
                csv.clone_into(&mut txn.record.csv);
                txn.timer = Some(Timer::at(txn.now + RESUME_AFTER));
            });
            pending.await?;
            saved = self.finish_import(&key).await?;
        }
        let mut report =
            PeopleImport { ignored_columns: sheet.ignored_columns, ..PeopleImport::default() };
        for Saved { id, outcome, .. } in saved {
            match outcome {
                Outcome::Added => report.added.push(id),
                Outcome::Changed => report.changed.push(id),
                Outcome::Unchanged => report.unchanged.push(id),
            }
        }
        Ok(report)
    }

    pub async fn resume_import(&self, key: &str) -> Result<()> {
        match self.finish_import(key).await {
            Err(refusal) if is_refusal(&refusal) => {
                tracing::warn!(
                    problem = refusal.message(),
                    "an import was cut off, and some rows no longer fit"
                );
                Ok(())
            }
            other => other.map(drop),
        }
    }

    async fn finish_import(&self, key: &str) -> Result<Vec<Saved>> {
        let pending = self.imports.get(key).await?.unwrap_or_default();
        let rows = sheet::read(&pending.csv).unwrap_or_default().rows;
        let (saved, faults) = self.save_rows(rows, Saving::Store).await?;
        self.imports.delete(key).await?;
        refuse(
            "someone changed these people during the import, so only the other rows were stored",
            faults,
        )?;
        Ok(saved)
    }

    /// A rehearsal stops once it has found more faults than are shown.
    async fn save_rows(&self, rows: Vec<Row>, saving: Saving) -> Result<(Vec<Saved>, Vec<Fault>)> {
        let (mut saved, mut faults) = (Vec::with_capacity(rows.len()), Vec::new());
        for rows in rows.chunks(AT_ONCE) {
            if saving == Saving::Rehearse && faults.len() > MOST_FAULTS_SHOWN {
                break;
            }
            for (row, result) in
                rows.iter().zip(join_all(rows.iter().map(|row| self.save_row(row, saving))).await)
            {
                match result {
                    Ok(one) => saved.push(one),
                    Err(refusal) if is_refusal(&refusal) => {
                        faults.push((row.line, refusal.message().to_owned()))
                    }
                    Err(outage) => return Err(outage),
                }
            }
        }
        Ok((saved, faults))
    }

    async fn save_row(&self, row: &Row, saving: Saving) -> Result<Saved> {
        // A spreadsheet may have given an id a capital.
        let (id, other_name) = match row.id.as_str() {
            "" => (&*row.mail, mail_alias(&row.mail)),
            id => (id, id.to_lowercase()),
        };
        let known = match self.find_person(id).await? {
            None => self.find_person(&other_name).await?,
            found => found,
        };
        let mut person = match known {
            Some((_, record)) => {
                profile::join(record.identity.unwrap_or_default(), decode(PEOPLE, &record.terms)?)
            }
            None => Person { id: id.to_owned(), ..Person::default() },
        };
        row.lay_over(&mut person);
        let book = self.rulebook().await?;
        let (record, outcome) = self.store_person(&Caller::Admin, &book, person, saving).await?;
        let Person { id, aliases, .. } = record.identity.unwrap_or_default();
        Ok(Saved { line: row.line, id, aliases, outcome })
    }
}

struct Saved {
    line: usize,
    id: String,
    aliases: Vec<String>,
    outcome: Outcome,
}

fn refuse(effect: &str, mut faults: Vec<Fault>) -> Result<()> {
    if faults.is_empty() {
        return Ok(());
    }
    faults.sort();
    let mut lines: Vec<_> = faults
        .iter()
        .take(MOST_FAULTS_SHOWN)
        .map(|(line, fault)| format!("line {line}: {fault}"))
        .collect();
    if faults.len() > MOST_FAULTS_SHOWN {
        lines.push("and more".to_owned());
    }
    Err(invalid("csv", format_args!("{effect}\n{}", lines.join("\n"))))
}
