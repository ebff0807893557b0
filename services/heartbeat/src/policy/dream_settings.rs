//! An agent's settings for dreaming: its own, else the fleet's, else the defaults.

use daybeat_calendar::parse_clock_time;
use daybeat_proto::{
    Duration,
    v1::{Agent, DiaryMode, Dreaming, Fleet, Preset},
};
use daybeat_runtime::{
    Result,
    input::{check_size, excerpt, invalid},
};

use super::{
    settings::target,
    terms::{check_count, check_length},
};

const MAX_TIMES: usize = 24;
const DAY: i64 = 24 * 3600;

fn over(own: Option<&Dreaming>, shared: Dreaming) -> Dreaming {
    let own = own.cloned().unwrap_or_default();
    Dreaming {
        enabled: own.enabled,
        diary: if own.diary() == DiaryMode::Unspecified { shared.diary } else { own.diary },
        times: if own.times.is_empty() { shared.times } else { own.times },
        instructions: if own.instructions.is_empty() {
            shared.instructions
        } else {
            own.instructions
        },
        material_bytes: own.material_bytes.or(shared.material_bytes),
        max_tasks: own.max_tasks.or(shared.max_tasks),
        automate_after: own.automate_after.or(shared.automate_after),
        preference_questions: own.preference_questions.or(shared.preference_questions),
        roll_up_after: own.roll_up_after.or(shared.roll_up_after),
        withhold_below: own.withhold_below.or(shared.withhold_below),
        ignored_after: own.ignored_after.or(shared.ignored_after),
    }
}

pub fn shared(fleet: &Fleet) -> Dreaming {
    let defaults = Dreaming {
        enabled: None,
        times: vec!["02:00".to_owned(), "14:00".to_owned()],
        diary: DiaryMode::Sent.into(),
        instructions: String::new(),
        material_bytes: Some(6000),
        max_tasks: Some(3),
        automate_after: Some(3),
        preference_questions: Some(2),
        roll_up_after: Some(Duration::from_secs(14 * DAY)),
        withhold_below: Some(35),
        ignored_after: Some(Duration::from_secs(DAY)),
    };
    over(fleet.dreaming.as_ref(), defaults)
}

pub fn of(agent: &Agent, fleet: &Fleet) -> Dreaming {
    let settings = over(agent.dreaming.as_ref(), shared(fleet));
    let by_preset = matches!(agent.preset(), Preset::Worker | Preset::Companion);
    let enabled = settings.enabled.unwrap_or(by_preset) && target(agent).is_some();
    Dreaming { enabled: Some(enabled), ..settings }
}

pub fn check(settings: Option<&Dreaming>) -> Result<()> {
    let Some(settings) = settings else { return Ok(()) };
    if settings.times.len() > MAX_TIMES {
        return Err(invalid("dreaming.times", format_args!("takes at most {MAX_TIMES} times")));
    }
    for (index, time) in settings.times.iter().enumerate() {
        if parse_clock_time(time).is_none() {
            let problem = format!("{:?} is not a time such as \"02:00\"", excerpt(time, 20));
            return Err(invalid(format_args!("dreaming.times[{index}]"), problem));
        }
    }
    check_size("dreaming.instructions", &settings.instructions, 2048)?;
    check_count("dreaming.material_bytes", settings.material_bytes, 2000..=100_000)?;
    check_count("dreaming.max_tasks", settings.max_tasks, 0..=10)?;
    check_count("dreaming.automate_after", settings.automate_after, 0..=100)?;
    check_count("dreaming.preference_questions", settings.preference_questions, 0..=5)?;
    check_count("dreaming.withhold_below", settings.withhold_below, 0..=100)?;
    check_length("dreaming.roll_up_after", settings.roll_up_after)?;
    check_length("dreaming.ignored_after", settings.ignored_after)
}

pub fn check_shared(settings: Option<&Dreaming>) -> Result<()> {
    if settings.is_some_and(|settings| settings.enabled.is_some()) {
        return Err(invalid("dreaming.enabled", "is set on each agent, or by its preset"));
    }
    check(settings)
}
