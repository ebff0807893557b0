//! How every service reads what presence-tracker says of a person.

use daybeat_calendar::Zone;
use jiff::Timestamp;

use crate::{
    When,
    v1::{Outlook, Recipient, Rule, Span, Stage},
};

impl Outlook {
    /// The row of the tier table that holds at `at`, if they stay silent.
    pub fn stage_at(&self, at: Timestamp) -> Stage {
        let reached = self.stages.iter().rfind(|stage| stage.from.instant() <= at);
        reached.or(self.stages.first()).copied().unwrap_or_default()
    }
}

impl Recipient {
    /// What the person with this `id` is called.
    pub fn name_or(&self, id: &str) -> String {
        if self.name.is_empty() { id } else { &self.name }.to_owned()
    }

    pub fn zone(&self) -> Zone {
        Zone::or_utc(&self.time_zone)
    }
}

impl Span {
    /// What closes the business window, in the order of the gate's rules. None, if it is open.
    pub fn closing_rules(&self) -> impl Iterator<Item = Rule> + use<> {
        [
            (self.blackout, Rule::Blackout),
            (self.quiet, Rule::QuietHours),
            (self.time_off, Rule::TimeOff),
            (self.holiday, Rule::Holiday),
            (self.day_off, Rule::DayOff),
            (self.off_hours, Rule::OffHours),
        ]
        .into_iter()
        .filter_map(|(applies, rule)| applies.then_some(rule))
    }
}

impl Rule {
    /// Whether it closes only the business window, and leaves a person's waking hours open.
    pub fn is_for_business_only(self) -> bool {
        matches!(self, Self::Holiday | Self::DayOff | Self::OffHours)
    }
}
