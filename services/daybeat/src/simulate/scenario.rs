//! The top of a scenario file, and the team that it is played with.

use std::{
    ops::Range,
    path::{self, Path},
};

use daybeat_calendar::{Zone, parse_local_time};
use daybeat_gateway::config::{self, Plan, SECTIONS, Source};
use daybeat_proto::same_word;
use daybeat_runtime::{Clock, Result};
use jiff::{SignedDuration, Timestamp};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::{Map, Value};

use super::{Options, script, stand_in, table::Table};
use crate::serve::assemble;

pub const LONGEST: SignedDuration = SignedDuration::from_hours(366 * 24);
const FIXED_TIMER: SignedDuration = SignedDuration::from_mins(30);
/// The years 2000 to 2999.
const STARTS: Range<i64> = 946_684_800..32_503_680_000;

pub struct Scenario {
    pub title: String,
    pub about: String,
    pub zone: Zone,
    pub start: Timestamp,
    pub end: Timestamp,
    pub seed: u64,
    /// The period of the plain timer that Daybeat is compared with.
    pub fixed_timer: SignedDuration,
}

/// What can be read only once the team is known.
pub struct Parts {
    pub copies: Option<Value>,
    pub steps: Vec<(script::Kind, Vec<Value>)>,
    pub answers: Vec<Value>,
    pub expectations: Vec<Value>,
}

impl Scenario {
    pub async fn read(
        source: &mut Source<'_>,
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Plan, Parts)> {
        let (file, root) = (source.file, source.sections().into());
        let mut top = Table::new(source, String::new(), root);
        let (title, about, config) = (top.text("title"), top.text("about"), top.text("config"));
        let (start, end) = (top.required_text("start"), top.required_text("end"));
        let zone = top.parse("time_zone", Zone::parse);
        let seed = top.count("seed");
        let fixed_timer = top.period("fixed_timer").unwrap_or(FIXED_TIMER);
        let own = SECTIONS.into_iter().filter_map(|name| Some((name.to_owned(), top.value(name)?)));
        let own: Map<_, _> = own.collect();
        let parts = Parts {
            copies: top.value("copies"),
            steps: script::KINDS.into_iter().map(|kind| (kind, top.list(kind.name))).collect(),
            answers: top.list("answer"),
            expectations: top.list("expect"),
        };
        top.close();

        let config = match (&options.config, config.as_str()) {
            (None, "") => None,
            (None, named) => Some(file.with_file_name("").join(named)),
            (given, _) => given.clone(),
        };
        let config_text = match config.as_deref().map(config::load).transpose() {
            Err(error) if options.config.is_none() => {
                source.blame(&[], "config", error.message());
                source.finish().map(|()| None)?
            }
            text => text?,
        };
        let base = config.as_deref().zip(config_text.as_deref());
        let mut base = base.map(|(file, text)| Source::parse(file, text)).transpose()?;
        let mut plan = laid_over(source, base.as_mut(), own)?;
        if plan.named_people.is_empty() {
            let fix = "name the team's file with config = \"daybeat.toml\", or add [people.ID]";
            source.blame(&[], "people", &format!("there are none; {fix}"));
        }
        source.finish()?;

        let zone = zone.unwrap_or_else(|| home_zone(&plan));
        let Some(Range { start, end }) = period(source, &start, &end, &zone) else {
            return Err(source.finish().expect_err("the period has been blamed"));
        };
        // By itself first, so that its problems get its own lines.
        if let Some(base) = &mut base {
            let mut plan = config::plan(base);
            stand_in::disconnect(&mut plan);
            config::rehearse_alone(base, &plan, Clock::stopped_at(start), assemble).await?;
        }
        notes.extend(stand_in::disconnect(&mut plan));
        notes.extend(
            config::rehearse_alone(source, &plan, Clock::stopped_at(start), assemble).await?,
        );

        let name = || file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let title = if title.is_empty() { name() } else { title };
        let seed = options.seed.or(seed).unwrap_or(1);
        Ok((Self { title, about, zone, start, end, seed, fixed_timer }, plan, parts))
    }

    /// Dice for one purpose alone, so that a change elsewhere leaves its rolls as they are.
    pub fn dice(&self, table: &str, subject: &str) -> Xoshiro256PlusPlus {
        let name = daybeat_runtime::id::derived("", &[&self.seed.to_string(), table, subject]);
        let mix = |seed: u64, letter: u8| seed.wrapping_mul(31).wrapping_add(letter.into());
        Xoshiro256PlusPlus::seed_from_u64(name.bytes().fold(0, mix))
    }
}

/// The plan of the config `base`, with the scenario's `own` sections laid over it.
fn laid_over(
    source: &mut Source<'_>,
    base: Option<&mut Source<'_>>,
    mut own: Map<String, Value>,
) -> Result<Plan> {
    let file = source.file;
    let Some(base) = base else { return Ok(config::plan_of(source, own, file)) };
    config::plan(base);
    base.finish()?;
    let mut sections = base.sections();
    anchor_files(&mut own, file);
    merge(&mut sections, own, 0);
    Ok(config::plan_of(source, sections, base.file))
}

/// Tables are merged key by key, and any other value is replaced.
fn merge(base: &mut Map<String, Value>, changes: Map<String, Value>, depth: usize) {
    for (key, change) in changes {
        // Ids are exact, and other keys may be spelt in any case.
        let is_it =
            |other: &&String| if depth == 1 { **other == key } else { same_word(other, &key) };
        let has_ids = !["team", "fleet"].contains(&key.as_str());
        let below = if depth == 0 && has_ids { 1 } else { 2 };
        let key = base.keys().find(is_it).cloned().unwrap_or(key);
        match (base.entry(key).or_insert(Value::Null), change) {
            (Value::Object(inner), Value::Object(changes)) => merge(inner, changes, below),
            (value, change) => *value = change,
        }
    }
}

/// A feed's file is named from the scenario's folder, where the rest is from the config's.
fn anchor_files(table: &mut Map<String, Value>, scenario: &Path) {
    for (key, value) in table {
        match value {
            Value::Object(inner) => anchor_files(inner, scenario),
            Value::String(name) if same_word(key, "file") && !name.is_empty() => {
                let file = scenario.with_file_name("").join(&*name);
                *name = path::absolute(&file).unwrap_or(file).display().to_string();
            }
            _ => {}
        }
    }
}

/// The team's zone, else the first person's. The rehearsal reports a wrong one.
fn home_zone(plan: &Plan) -> Zone {
    let team = plan.team.iter().map(|team| &team.message.time_zone);
    let mut zones = team.chain(plan.people.iter().map(|person| &person.message.time_zone));
    zones.find_map(|zone| Zone::parse(zone).ok()).unwrap_or_else(Zone::utc)
}

fn period(
    source: &mut Source<'_>,
    start: &str,
    end: &str,
    zone: &Zone,
) -> Option<Range<Timestamp>> {
    let mut read = |key, typed, now, fits: &dyn Fn(Timestamp) -> bool, rule: &str| {
        let at = parse_local_time(typed, zone, now).map_err(|error| error.to_string());
        let at = at.and_then(|at| if fits(at) { Ok(at) } else { Err(rule.to_owned()) });
        at.map_err(|problem| source.blame(&[], key, &problem)).ok()
    };
    let rule = "must have a date from the year 2000 on, as in \"2027-01-05 09:00\"";
    let is_dated = |at: Timestamp| STARTS.contains(&at.as_second());
    let start = read("start", start, Timestamp::UNIX_EPOCH, &is_dated, rule)?;
    let is_near = |at| start < at && at <= start + LONGEST;
    let end = read("end", end, start, &is_near, "must be after start, by at most 366 days")?;
    Some(start..end)
}
