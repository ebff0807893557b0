//! Which task runs next, and what time does to the others: ageing, decay and standby.

use std::cmp::Reverse;

use daybeat_calendar::letters_and_digits;
use daybeat_proto::{
    When,
    records::v1::{OpenTask, Spending, TurnIntent},
    stamp,
    v1::{Activity, Origin, Priority, Task, TaskState, TurnReason, WakeKind},
};
use jiff::Timestamp;

use super::{
    Dossier,
    answer::Answer,
    plan::{Cause, Want},
    tasks::awaits_approval,
};

/// A question is put again in standby until one is held for the return digest, but no more often.
const MAX_STANDBY_QUESTIONS: u32 = 3;

impl Dossier {
    fn effective_priority(&self, open: &OpenTask, task: &Task) -> Priority {
        if task.origin() != Origin::Person || awaits_approval(task) {
            return task.priority();
        }
        let waited = self.now.duration_since(open.waiting_since.instant());
        let steps = (waited.as_secs() / self.terms.task_ages_after.as_secs()).clamp(0, 2) as i32;
        let aged = (task.priority + steps).min(Priority::High.into());
        Priority::try_from(aged).unwrap_or_default().max(task.priority())
    }

    /// Why a task cannot run now. `turns_left` is how many of its turns in standby must remain.
    fn obstacle(&self, open: &OpenTask, task: &Task, turns_left: u32) -> Option<&'static str> {
        if awaits_approval(task) {
            return Some("its owner's approval");
        }
        let finishing = task.state() == TaskState::InProgress
            && task.progress >= self.terms.finishing_percent
            && open.standby_turns + turns_left <= self.terms.finishing_turns;
        let goes_on = task.background || finishing || !task.job.is_empty();
        (self.owner().in_standby(self.now) && !goes_on).then_some("its owner's return from standby")
    }

    /// Whether a turn that has been counted for this task may still take place.
    pub(super) fn may_go_on(&self, id: u32) -> bool {
        self.open_tasks()
            .any(|(open, task)| task.id == id && self.obstacle(open, task, 0).is_none())
    }

    fn rank(&self, open: &OpenTask, task: &Task) -> impl Ord + use<> {
        let blocked = self.obstacle(open, task, 1).is_some();
        (
            blocked,
            Reverse(self.effective_priority(open, task)),
            open.waiting_since,
            task.turns,
            task.id,
        )
    }

    /// The open tasks as callers see them, in the order in which they would run, after the first
    /// `skipped`.
    pub fn ordered_tasks(&self, skipped: usize) -> impl Iterator<Item = Task> {
        let mut tasks: Vec<_> = self.open_tasks().collect();
        tasks.sort_by_cached_key(|(open, task)| self.rank(open, task));
        tasks.into_iter().skip(skipped).map(|(open, task)| self.shown(open, task))
    }

    pub fn shown_task(&self, id: u32) -> Option<Task> {
        self.open_tasks().find(|(_, task)| task.id == id).map(|(open, task)| self.shown(open, task))
    }

    fn shown(&self, open: &OpenTask, task: &Task) -> Task {
        Task {
            effective_priority: self.effective_priority(open, task).into(),
            waiting_for: self.obstacle(open, task, 1).unwrap_or_default().to_owned(),
            ..task.clone()
        }
    }

    pub(super) fn task_want(&self) -> Option<Want> {
        let runnable =
            self.open_tasks().filter(|(open, task)| self.obstacle(open, task, 1).is_none());
        let (open, task) = runnable.min_by_key(|(open, task)| self.rank(open, task))?;
        let urgent = task.priority() == Priority::Urgent;
        let moving =
            task.origin() == Origin::Person && open.stalls == 0 && self.record.breaker.is_none();
        let rested = self.pool.last_turn.when().map(|last| match moving {
            true if task.turns == 0 && (urgent || !task.job.is_empty()) => last,
            true => last + self.terms.min_sleep,
            false => last + self.sleep_after(last),
        });
        let at = open.waiting_since.instant().max(rested.unwrap_or(Timestamp::MIN));
        let cause = if urgent { Cause::UrgentTask(task.id) } else { Cause::Task(task.id) };
        Some(match task.job.is_empty() {
            true => Want::new(cause, at, WakeKind::Task),
            false => Want { spending: Spending::Personal, ..Want::new(cause, at, WakeKind::Job) },
        })
    }

    pub(super) fn task_intent(&self, id: u32, base: TurnIntent) -> TurnIntent {
        TurnIntent {
            reason: TurnReason::Task.into(),
            explanation: format!("task #{id} was next"),
            task: id,
            job: self.task(id).map(|task| task.job.clone()).unwrap_or_default(),
            ..base
        }
    }

    pub(super) fn begin_task(&mut self, id: u32, attempt: u32) {
        let (now, standby) = (stamp(self.now), self.owner().in_standby(self.now));
        self.pool.last_turn = now;
        let Ok(open) = self.open_task(id) else { return };
        open.waiting_since = now;
        let task = open.task.get_or_insert_default();
        task.set_state(TaskState::InProgress);
        if attempt == 1 {
            task.turns += 1;
            open.standby_turns += u32::from(standby);
        }
    }

    /// Lets ignored tasks decay, and keeps waiting approvals before the owner. Returns when there is
    /// next something of the kind to do.
    pub(super) fn tend_tasks(&mut self) -> Option<Timestamp> {
        if self.pool.open.is_empty() || !self.owner().known {
            return None;
        }
        let (now, period) = (self.now, self.terms.task_decays_after);
        let standby = self.owner().in_standby(now);
        let standby_from = self.owner().stage_start(|stage| !stage.new_work);
        let working_on = self.record.claim.as_ref().and_then(|claim| claim.intent.as_ref());
        let working_on = working_on.map_or(0, |intent| intent.task);
        let (mut archived, mut questions, mut chores) = (Vec::new(), Vec::new(), Vec::new());
        for open in &mut self.pool.open {
            let task = open.task.get_or_insert_default();
            if !standby {
                (open.standby_turns, open.standby_questions) = (0, 0);
            }
            if awaits_approval(task) {
                let due = match open.standby_questions {
                    // The gate has refused every question so far.
                    _ if open.question.is_empty() && open.ask_again_at.is_some() => {
                        open.ask_again_at.when()
                    }
                    0 => standby_from,
                    MAX_STANDBY_QUESTIONS.. => None,
                    _ => open.ask_again_at.when(),
                };
                if due.is_some_and(|due| due <= now) {
                    (open.standby_questions, open.ask_again_at) =
                        (open.standby_questions + 1, None);
                    questions.push(task.clone());
                } else {
                    chores.extend(due);
                }
            } else if task.origin() != Origin::Person && task.id != working_on {
                while task.priority > 0 && open.ignored_since.instant() + period <= now {
                    task.priority -= 1;
                    open.ignored_since = stamp(open.ignored_since.instant() + period);
                }
                if task.priority() == Priority::Unspecified {
                    task.set_priority(Priority::Low);
                    archived.push(task.id);
                } else {
                    chores.push(open.ignored_since.instant() + period);
                }
            }
        }
        questions.iter().for_each(|task| self.ask_approval(task));
        for id in archived {
            self.conclude(id, TaskState::Archived, "", &Answer::default()).ok();
        }
        chores.into_iter().min()
    }

    pub fn has_decaying_tasks(&self) -> bool {
        self.tasks().any(|task| task.origin() != Origin::Person)
    }

    /// A task that the owner has mentioned starts its decay afresh.
    pub fn hear(&mut self, utterances: &[Activity]) {
        for said in utterances {
            let words = letters_and_digits(&said.text);
            for open in self.pool.open.iter_mut().filter(|open| open.ignored_since < said.at) {
                if open.task.as_ref().is_some_and(|task| mentions(&said.text, &words, task)) {
                    open.ignored_since = said.at;
                }
            }
        }
    }
}

/// By its number, or by most of the words of its title. Chinese has no spaces, so there each pair
/// of characters counts as a word.
fn mentions(text: &str, plain_text: &str, task: &Task) -> bool {
    let number =
        |after: &str| after.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok();
    if text.split(['#', '＃']).skip(1).any(|after| number(after) == Some(task.id)) {
        return true;
    }
    let mut words = Vec::new();
    for word in task.title.split(|letter: char| !letter.is_alphanumeric()).map(letters_and_digits) {
        let letters: Vec<char> = word.chars().collect();
        if letters.iter().any(|letter| *letter >= '\u{3400}') {
            words.extend(letters.windows(2).map(String::from_iter));
        } else if letters.len() > 3 {
            words.push(word);
        }
    }
    let found = words.iter().filter(|word| plain_text.contains(*word)).count();
    found * 2 > words.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_is_the_number_or_most_of_the_title() {
        let mentioned = |text: &str, title: &str| {
            mentions(
                text,
                &letters_and_digits(text),
                &Task { id: 7, title: title.into(), ..Task::default() },
            )
        };
        assert!(mentioned("how is #7 going?", "Tidy the wiki"));
        assert!(!mentioned("how is #71 going?", "Tidy the wiki"));
        assert!(mentioned("Any news on the Release Notes?", "Draft the release notes"));
        assert!(!mentioned("the release is late", "Draft the release notes"));
        assert!(mentioned("发布说明写好了吗", "起草发布说明"));
        assert!(!mentioned("明天发布", "起草发布说明"));
    }
}
