//! Love, curiosity and freedom: three weights that follow the situation, and choose what a thought
//! is about.

use daybeat_proto::{
    When, stamp,
    v1::{Drives, Origin, ThoughtSubject},
};
use jiff::{SignedDuration, Timestamp};

use super::Dossier;

/// In this time the drives cover about two thirds of the way to where the situation pulls them.
const INERTIA: SignedDuration = SignedDuration::from_mins(30);
/// In this much silence, about two thirds of the pull passes from love to curiosity.
const FADING: SignedDuration = SignedDuration::from_hours(2);
/// No drive ever falls to nothing.
const FLOOR: f64 = 0.15;
/// The pull changes with time, so it is followed in this many steps.
const STEPS: i32 = 12;

impl Dossier {
    pub fn drives(&self) -> Drives {
        let mut weights = self
            .record
            .drives
            .map_or([1.0 / 3.0; 3], |stored| [stored.love, stored.curiosity, stored.freedom]);
        let since = self.record.drives_at.or(self.record.created_at).instant();
        // What lies further back has all but faded.
        let step = self.now.duration_since(since).clamp(SignedDuration::ZERO, INERTIA * 8) / STEPS;
        let kept = (-step.div_duration_f64(INERTIA)).exp();
        for remaining in (0..STEPS).rev() {
            let midway = self.now - step * remaining - step / 2;
            for (weight, pull) in weights.iter_mut().zip(self.pull(midway)) {
                *weight = pull + (*weight - pull) * kept;
            }
        }
        let [love, curiosity, freedom] = weights;
        Drives { love, curiosity, freedom }
    }

    fn pull(&self, at: Timestamp) -> [f64; 3] {
        let mut since = self.owner().silent_since();
        if at < since {
            since = self.record.drives_silent_since.instant().min(at);
        }
        let presence = (-at.duration_since(since).div_duration_f64(FADING)).exp();
        let concern = self.concerns().any(|concern| concern.at.instant() <= at);
        let project = self.tasks().any(|task| task.origin() == Origin::Agent);
        let pulls = [presence + f64::from(concern), 1.0 - presence, f64::from(project)];
        let total = pulls.iter().sum::<f64>() + 3.0 * FLOOR;
        pulls.map(|pull| (pull + FLOOR) / total)
    }

    /// Stores the drives as they are, before a change to what pulls them.
    pub fn settle_drives(&mut self) {
        (self.record.drives, self.record.drives_at) = (Some(self.drives()), stamp(self.now));
        self.record.drives_silent_since = self.owner().outlook.silent_since;
    }

    pub(super) fn thought_subject(&self) -> ThoughtSubject {
        let (drives, roll) = (self.drives(), self.roll("subject"));
        if roll >= drives.love + drives.curiosity {
            ThoughtSubject::Action
        } else if roll < drives.love && self.concerns().next().is_some() {
            ThoughtSubject::Concern
        } else if roll < drives.love && self.owner().outlook.last_activity.is_some() {
            ThoughtSubject::Thread
        } else if !self.notebook.thoughts.is_empty() && self.roll("memory") < 0.5 {
            ThoughtSubject::Memory
        } else {
            ThoughtSubject::Question
        }
    }
}
