//! Habits: what the owner keeps asking for, and the offers to automate it.

use daybeat_anchor::without_date_notes;
use daybeat_proto::{
    records::{
        keep_last,
        v1::{Fragment, MindErrand},
    },
    v1::{Habit, HabitState, Job, Origin, SourceKind, Task, TaskState},
};
use daybeat_runtime::id;
use jiff::{
    SignedDuration,
    civil::{DateTime, Weekday},
};

use super::{
    Psyche,
    claims::{Claim, Material, number},
    iso_dates,
    material::{kind_of, time_of},
    words::{short_line, wording},
};

const KEPT_TIMES: usize = 8;
const MAX_WATCHED: usize = 50;
/// Past this many no more offers are made, so that no refusal ever has to be forgotten.
const MAX_OFFERS: usize = 200;
/// Leaves room in a task's title for the schedule.
const MAX_REQUEST: usize = 180;
/// Asking again sooner than this is the same request.
const SAME_OCCASION: SignedDuration = SignedDuration::from_mins(30);

/// A schedule that fits when they asked: as cron, in English and in Chinese.
fn schedule(asked: &[DateTime]) -> (String, String, String) {
    let mut minutes: Vec<_> =
        asked.iter().map(|at| i32::from(at.hour()) * 60 + i32::from(at.minute())).collect();
    minutes.sort_unstable();
    let usual = minutes[(minutes.len() - 1) / 2] / 15 * 15;
    let (hour, minute, first) = (usual / 60, usual % 60, asked[0]);
    let is_weekly = asked.iter().all(|at| at.weekday() == first.weekday())
        && asked.iter().any(|at| at.date() != first.date());
    let on_weekend = |at: &DateTime| matches!(at.weekday(), Weekday::Saturday | Weekday::Sunday);
    let (days, en, zh) = if is_weekly {
        let day = first.weekday().to_sunday_zero_offset();
        let zh = ["日", "一", "二", "三", "四", "五", "六"][day as usize];
        (day.to_string(), format!("every {}", first.strftime("%A")), format!("每周{zh}"))
    } else if asked.iter().any(on_weekend) {
        ("*".to_owned(), "every day".to_owned(), "每天".to_owned())
    } else {
        ("1-5".to_owned(), "Monday to Friday".to_owned(), "周一至周五".to_owned())
    };
    let time = format!("{hour:02}:{minute:02}");
    (format!("{minute} {hour} * * {days}"), format!("{en} at {time}"), format!("{zh} {time}"))
}

/// A request as a job can repeat it: with no date but those that the owner wrote in `said`.
fn timeless(request: &str, said: &[&Fragment]) -> String {
    let is_theirs = |words: &str| said.iter().any(|line| line.text.contains(words));
    let bare = without_date_notes(request);
    let text = match said.last() {
        _ if is_theirs(request) => request,
        Some(line) if !iso_dates(&bare).all(is_theirs) => &line.text,
        _ => &bare,
    };
    short_line(text, MAX_REQUEST)
}

impl Psyche<'_> {
    /// The model says which requests are the same; the counting is done here, on the owner's own lines.
    pub(super) fn note_request(&mut self, mut claim: Claim<'_>, material: &Material<'_>) {
        let habits = &mut self.record.habits;
        let same_as = number(&claim.item["same_as"]);
        let known = habits.iter().position(|habit| Some(habit.id) == same_as);
        if (known.is_none() || claim.cited.is_empty()) && !material.ground(&mut claim, 0.0) {
            return;
        }
        let lines = claim.cited.iter().map(|place| &material.lines[*place]);
        let theirs: Vec<_> = lines.filter(|line| kind_of(line) == SourceKind::Utterance).collect();
        if theirs.is_empty() {
            return;
        }
        let request = timeless(&claim.text, &theirs);
        let words = wording(&request);
        let known = known.or_else(|| habits.iter().position(|it| wording(&it.request) == words));
        let mut habit = known.map(|place| habits.remove(place)).unwrap_or_else(|| {
            self.record.last_habit += 1;
            Habit {
                id: self.record.last_habit,
                request,
                state: HabitState::Watched.into(),
                ..Habit::default()
            }
        });
        for at in theirs.into_iter().map(time_of) {
            if habit.asked_at.iter().all(|old| old.get().duration_since(at).abs() >= SAME_OCCASION)
            {
                habit.asked_at.push(at.into());
                habit.times += 1;
            }
        }
        keep_last(&mut habit.asked_at, KEPT_TIMES);

        let is_watched = |habit: &Habit| habit.state() == HabitState::Watched;
        let watched = habits.iter().filter(|habit| is_watched(habit)).count();
        let has_room = habits.len() - watched < MAX_OFFERS;
        if let Some(stalest) = habits.iter().position(is_watched).filter(|_| watched >= MAX_WATCHED)
        {
            habits.remove(stalest);
        }
        let limit = self.situation.settings.automate_after();
        if is_watched(&habit) && has_room && limit > 0 && habit.times > limit {
            self.offer(&mut habit);
        }
        self.record.habits.push(habit);
    }

    /// The offer is a task that awaits approval, so every way to approve a task accepts it.
    fn offer(&mut self, habit: &mut Habit) {
        let situation = self.situation;
        let asked: Vec<_> =
            habit.asked_at.iter().map(|at| situation.tz().to_datetime(at.get())).collect();
        let (cron, en, zh) = schedule(&asked);
        let Habit { request, times, .. } = &*habit;
        let job = Job {
            id: id::derived("habit", &[&self.record.id, &habit.id.to_string()])[..12].to_owned(),
            cron,
            prompt: request.clone(),
            on_time: true,
            ..Job::default()
        };
        let task = Task {
            title: situation.language.pick(
                format!("Automate \"{request}\", {en} (asked {times} times)"),
                format!("{zh} 自动执行“{request}”（你已提过 {times} 次）"),
            ),
            origin: Origin::Diary.into(),
            needs_confirmation: true,
            adds_job: Some(job.clone()),
            ..Task::default()
        };
        (habit.cron, habit.job) = (job.cron, job.id);
        habit.set_state(HabitState::Offered);
        self.queue(MindErrand { task: Some(task), habit: habit.id, ..MindErrand::default() });
    }

    /// `task` is `None` if heartbeat refused it. Then the next time that they ask brings the offer.
    pub fn offer_made(&mut self, habit: u32, task: Option<&Task>) {
        let Some(habit) = self.record.habits.iter_mut().find(|it| it.id == habit) else { return };
        match task {
            Some(task) => habit.task = task.id,
            None => habit.set_state(HabitState::Watched),
        }
        task.into_iter().for_each(|task| self.offer_answered(task));
    }

    pub fn offer_answered(&mut self, task: &Task) {
        let state = match task.state() {
            TaskState::AwaitingApproval => return,
            TaskState::Done => HabitState::Automated,
            _ => HabitState::Refused,
        };
        let offered = self.record.habits.iter_mut().filter(|habit| habit.task == task.id);
        offered.for_each(|habit| habit.set_state(state));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_keeps_only_the_dates_that_the_owner_wrote() {
        let request = |model: &str, said: &str| {
            timeless(model, &[&Fragment { text: said.to_owned(), ..Fragment::default() }])
        };
        let said = "Sum up today's tickets";
        assert_eq!(request("List today's (2027-01-04) tickets", said), "List today's tickets");
        assert_eq!(request("List the tickets of 2027-01-04", said), said);
        assert_eq!(request("总结今天（2027-01-04）的工单", "总结今天的工单"), "总结今天的工单");
        assert_eq!(
            request("Count days to 2027-05-01", "Days to 2027-05-01?"),
            "Count days to 2027-05-01"
        );
    }

    #[test]
    fn the_schedule_follows_when_they_asked() {
        let cron = |asked: [&str; 4]| {
            schedule(&asked.map(|at| format!("2027-01-{at}").parse().unwrap())).0
        };
        assert_eq!(cron(["04 09:05", "05 09:20", "06 16:00", "08 08:55"]), "0 9 * * 1-5");
        assert_eq!(cron(["03 20:40", "10 20:31", "17 21:00", "24 20:35"]), "30 20 * * 0");
        assert_eq!(cron(["08 07:15", "09 07:20", "10 07:25", "11 07:29"]), "15 7 * * *");
    }
}
