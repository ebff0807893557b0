//! The settings that all agents share, and their common budget.

use std::sync::Arc;

use daybeat_proto::{
    records::v1::Spending,
    v1::{Fleet, Usage},
};
use daybeat_runtime::{Caller, Result, Table, topic};
use jiff::tz::TimeZone;

use crate::{
    Core,
    policy::{
        dream_settings,
        limits::{Cost, add_to, affords, usage_on},
        terms::{check_budget, check_count, check_rhythm, fleet_budget, with_defaults},
    },
    prompt,
};

pub const FLEET: Table = Table::hot("fleet");
pub const USAGE: Table = Table::hot("fleet_usage");
const KEY: &str = "fleet";

pub fn register(core: &Arc<Core>) {
    let counted = core.clone();
    core.runtime.on_census(move || {
        let core = counted.clone();
        async move {
            let fleet = core.fleet_for(&Caller::Service).await?;
            let (usage, budget) = (fleet.usage.clone().unwrap_or_default(), fleet_budget(&fleet));
            metrics::gauge!("daybeat_fleet_paused").set(u32::from(fleet.paused()));
            for (unit, spent, limit) in [
                ("calls", usage.calls.into(), budget.calls),
                ("tokens", usage.tokens, budget.tokens),
            ] {
                metrics::gauge!("daybeat_fleet_spent", "unit" => unit).set(spent as f64);
                metrics::gauge!("daybeat_fleet_budget", "unit" => unit)
                    .set(limit.map_or(f64::INFINITY, f64::from));
            }
            Ok(())
        }
    });
}

impl Core {
    pub async fn fleet_settings(&self) -> Result<Fleet> {
        Ok(self.fleet.get(KEY).await?.unwrap_or_default())
    }

    async fn fleet_spent(&self) -> Result<Usage> {
        Ok(self.fleet_usage.get(KEY).await?.unwrap_or_default())
    }

    /// The settings, and what has been spent if they put a limit on it.
    pub async fn fleet_limits(&self) -> Result<(Fleet, Usage)> {
        let fleet = self.fleet_settings().await?;
        let is_limited = fleet.budget.is_some_and(|it| it.calls.or(it.tokens).is_some());
        let usage = if is_limited { self.fleet_spent().await? } else { Usage::default() };
        Ok((fleet, usage))
    }

    async fn show_fleet(&self, fleet: Fleet) -> Result<Fleet> {
        let usage = usage_on(&self.fleet_spent().await?, self.runtime.now(), &TimeZone::UTC);
        Ok(Fleet { usage: Some(usage), ..with_defaults(fleet) })
    }

    pub async fn fleet_for(&self, caller: &Caller) -> Result<Fleet> {
        caller.require(caller.reads_everything(), "see the fleet's settings")?;
        self.show_fleet(self.fleet_settings().await?).await
    }

    pub async fn set_fleet_paused(&self, caller: &Caller, paused: bool) -> Result<Fleet> {
        caller.require_admin("pause or resume the fleet")?;
        self.change_fleet(|old| Fleet { paused: Some(paused), ..old.clone() }).await
    }

    pub async fn save_fleet(&self, caller: &Caller, fleet: Fleet) -> Result<Fleet> {
        caller.require_admin("change the fleet's settings")?;
        check_budget("budget", fleet.budget)?;
        check_budget("agent_budget", fleet.agent_budget)?;
        check_rhythm(fleet.rhythm)?;
        check_count("endpoint_concurrency", fleet.endpoint_concurrency, 1..=4096)?;
        prompt::check_overrides(&fleet.prompts)?;
        dream_settings::check_shared(fleet.dreaming.as_ref())?;
        self.change_fleet(|old| Fleet {
            paused: fleet.paused.or(old.paused),
            usage: None,
            ..fleet.clone()
        })
        .await
    }

    async fn change_fleet(&self, change: impl Fn(&Fleet) -> Fleet + Sync) -> Result<Fleet> {
        let saved = self.fleet.edit(KEY, |txn| {
            let fleet = change(&txn.record);
            if fleet != txn.record {
                txn.record = fleet.clone();
                txn.publish(topic::FLEET_CHANGED, KEY);
            }
            fleet
        });
        self.show_fleet(saved.await?).await
    }

    /// Sets calls aside before they are made, so that replicas cannot overspend together. Returns
    /// how many, or `None` if there is no room. With no limit, nothing needs setting aside.
    pub async fn reserve(
        &self,
        fleet: &Fleet,
        calls: u32,
        spending: Spending,
    ) -> Result<Option<u32>> {
        let budget = &fleet_budget(fleet);
        if budget.calls.is_none() {
            return Ok(Some(0));
        }
        self.change_usage(|usage| {
            let room = affords(budget, usage, calls, spending);
            room.then(|| add_to(usage, Cost { calls, tokens: 0 })).map(|()| calls)
        })
        .await
    }

    /// Replaces what was `reserved` by what was spent. The call has been made by now, so a failure
    /// here only leaves the count short.
    pub async fn charge_fleet(&self, reserved: u32, cost: Cost) {
        let charged = self.change_usage(|usage| {
            usage.calls = usage.calls.saturating_sub(reserved);
            add_to(usage, cost);
        });
        if let Err(error) = charged.await {
            tracing::warn!(
                error = error.message(),
                "cannot count a turn towards the fleet's budget"
            );
        }
    }

    async fn change_usage<T: Send>(&self, change: impl Fn(&mut Usage) -> T + Sync) -> Result<T> {
        let changed = self.fleet_usage.edit(KEY, |txn| {
            txn.record = usage_on(&txn.record, txn.now, &TimeZone::UTC);
            change(&mut txn.record)
        });
        changed.await
    }
}
