//! A light, steady load with faults, under which nothing may be lost and nothing may grow.

mod faults;
mod gauges;
mod ledger;
mod team;

use std::time::{Duration, Instant};

use anyhow::Result;
use daybeat_tests::{Api, now};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{MissedTickBehavior, interval, sleep};

use self::{faults::Faults, gauges::Gauges, ledger::Ledger, team::Team};
use crate::{
    Options,
    deployment::{Deployment, TEST_TIME},
};

/// How far the test clock moves in one step.
const STRIDE: Duration = Duration::from_mins(10);
/// The least that a team can set.
const HISTORY: Duration = Duration::from_hours(24);
/// Messages are looked up this many steps apart, which is well before history forgets them.
const AUDIT_EVERY: u32 = 60;
/// Steps that the last messages get: four days on the test clock.
const MOST_TO_DRAIN: u32 = 576;

/// On SQLite the test clock, so that history ages out many times over. NATS has only the real one.
struct Clock(Option<Timestamp>);

impl Clock {
    fn now(&self) -> Timestamp {
        self.0.unwrap_or_else(now)
    }

    /// About so many steps from now.
    fn after(&self, steps: u32) -> Timestamp {
        self.now() + steps * if self.0.is_some() { STRIDE } else { self.pace() }
    }

    /// The real time from one step to the next.
    fn pace(&self) -> Duration {
        Duration::from_millis(if self.0.is_some() { 250 } else { 1000 })
    }

    async fn step(&mut self, api: &Api) {
        if let Some(time) = &mut self.0 {
            *time += STRIDE;
            api.insist("POST /v1/clock/advance", &json!({"to": time.to_string()})).await;
        }
    }
}

pub async fn run(options: &Options) -> Result<()> {
    let (mut daybeat, mut clock) = if options.nats {
        (Deployment::start(options).await, Clock(None))
    } else {
        (Deployment::on_test_clock().await, Clock(Some(TEST_TIME.parse()?)))
    };
    let api = daybeat.api().clone();
    let team = Team::gather(&api, &clock).await?;
    let (mut faults, mut gauges, mut ledger) =
        (Faults::default(), Gauges::default(), Ledger::default());

    let (start, length) = (Instant::now(), Duration::from_mins(options.minutes.into()));
    let mut ticks = interval(clock.pace());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    for step in (0u32..).take_while(|_| start.elapsed() < length) {
        ticks.tick().await;
        let progress = start.elapsed().div_duration_f64(length);
        let work = async {
            let accepted = team.work(step, &clock, faults::spares_agents(step)).await;
            clock.step(&api).await;
            accepted
        };
        let (accepted, struck) =
            tokio::join!(work, faults.strike(step, progress, &team, &mut daybeat));
        struck?;
        ledger.open(accepted);
        if step.is_multiple_of(AUDIT_EVERY) {
            ledger.audit(&api).await;
        }
        if faults::is_calm(step) {
            gauges.sample(progress, &daybeat).await?;
        }
    }

    team.heal().await;
    for _ in (0..MOST_TO_DRAIN).step_by(12) {
        team.come_back().await;
        for _ in 0..12 {
            clock.step(&api).await;
        }
        if ledger.audit(&api).await == 0 {
            break;
        }
        sleep(4 * clock.pace()).await;
    }

    println!("Soak, {} minutes", options.minutes);
    if let Some(time) = clock.0 {
        let periods = time.duration_since(TEST_TIME.parse()?).as_secs() as u64 / HISTORY.as_secs();
        println!("  the test clock went through {periods} periods of history");
        println!("  diaries do not age out with it, so their owners deleted all but the last two");
    }
    println!("  faults: {faults}");
    // Each prints its part, so all run before any fails.
    [team.check_work().await, ledger.check(&team), gauges.check(clock.0.is_some())]
        .into_iter()
        .collect()
}
