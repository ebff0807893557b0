//! The task pool: adding, approving, updating and closing.

use daybeat_proto::{
    When,
    marks::approval_key,
    records::v1::OpenTask,
    stamp,
    v1::{Approval, Message, Origin, Priority, State, Submission, Task, TaskState, TaskUpdate},
};
use daybeat_runtime::{
    Result,
    input::{MAX_LABEL, check_size, clip, invalid, one_line},
};
use jiff::SignedDuration;
use tonic::Status;

use super::{Dossier, answer::Answer, settings::MAX_INSTRUCTION};

pub const MAX_NOTE: usize = 500;
const MAX_OPEN: usize = 500;
/// Leaves room in a message for the line that names the task.
const MAX_RESULT: usize = 60 * 1024;
/// A task that makes no progress in this many turns in a row has failed.
const MAX_STALLS: u32 = 10;
/// After the gate has refused a question for approval.
const ASK_AGAIN_AFTER: SignedDuration = SignedDuration::from_mins(15);

pub fn is_open(task: &Task) -> bool {
    matches!(task.state(), TaskState::AwaitingApproval | TaskState::Queued | TaskState::InProgress)
}

/// Two titles are the same if only letter case and a sentence's punctuation set them apart. Any other
/// mark may matter, as in "$1.50" and "C#".
fn same_title(one: &str, other: &str) -> bool {
    fn words(title: &str) -> impl Iterator<Item = String> {
        title.split(' ').map(|word| {
            let bare = word.trim_start_matches(|mark| "\"'“‘「".contains(mark));
            let bare = bare.trim_end_matches(|mark| "\"'”’」.,;:!?…。，；：！？".contains(mark));
            if bare.is_empty() { word } else { bare }.to_lowercase()
        })
    }
    words(one).eq(words(other))
}

fn check_task(task: &Task) -> Result<()> {
    if task.title.is_empty() {
        return Err(invalid("title", "is required"));
    }
    check_size("title", &task.title, MAX_LABEL)?;
    check_size("details", &task.details, MAX_INSTRUCTION)?;
    check_size("idempotency_key", &task.idempotency_key, MAX_LABEL)
}

impl Dossier {
    /// Without those of the last owner that have yet to be cancelled.
    pub(super) fn open_tasks(&self) -> impl Iterator<Item = (&OpenTask, &Task)> {
        let all = self.pool.open.iter().filter_map(|open| Some((open, open.task.as_ref()?)));
        all.filter(|(_, task)| !self.is_last_owners(task.id))
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.open_tasks().map(|(_, task)| task)
    }

    pub fn task(&self, id: u32) -> Option<&Task> {
        self.tasks().find(|task| task.id == id)
    }

    pub(super) fn open_task(&mut self, id: u32) -> Result<&mut OpenTask> {
        let (agent, known) = (&self.settings.id, (1..=self.pool.last_id).contains(&id));
        let found = |open: &&mut OpenTask| open.task.as_ref().is_some_and(|task| task.id == id);
        self.pool.open.iter_mut().find(found).ok_or_else(|| match known {
            true => Status::failed_precondition(format!("task {id} of {agent} is closed")),
            false => Status::not_found(format!("{agent} has no task {id}")),
        })
    }

    pub fn add_task(&mut self, mut given: Task) -> Result<Task> {
        given.title = one_line(&given.title);
        check_task(&given)?;
        let mut priority = match given.priority() {
            Priority::Unspecified => Priority::Normal,
            stated => stated,
        };
        if given.origin() != Origin::Person {
            priority = priority.min(Priority::High);
            if let Some(twin) = self.tasks().find(|task| same_title(&task.title, &given.title)) {
                return Ok(twin.clone());
            }
            let limit = self.terms.max_own_tasks as usize;
            if self.tasks().filter(|task| task.origin() != Origin::Person).count() >= limit {
                let problem = format!("the agent already has {limit} open tasks of its own making");
                return Err(Status::resource_exhausted(problem));
            }
        }
        if self.pool.open.len() >= MAX_OPEN {
            let problem =
                format!("the agent has {MAX_OPEN} open tasks; finish or cancel some first");
            return Err(Status::resource_exhausted(problem));
        }

        self.pool.last_id += 1;
        let state =
            if given.needs_confirmation { TaskState::AwaitingApproval } else { TaskState::Queued };
        let task = Task {
            agent: self.settings.id.clone(),
            id: self.pool.last_id,
            owner: self.settings.owner.clone(),
            title: given.title,
            details: given.details,
            priority: priority.into(),
            origin: given.origin,
            needs_confirmation: given.needs_confirmation,
            background: given.background,
            idempotency_key: given.idempotency_key,
            job: given.job,
            adds_job: given.adds_job,
            state: state.into(),
            created_at: stamp(self.now),
            ..Task::default()
        };
        self.pool.open.push(OpenTask {
            task: Some(Task { details: String::new(), ..task.clone() }),
            waiting_since: stamp(self.now),
            ignored_since: stamp(self.now),
            ..OpenTask::default()
        });
        self.task_rows.push(task.clone());
        // In standby, tending the pool puts the question.
        if task.needs_confirmation && !self.owner().in_standby(self.now) {
            self.ask_approval(&task);
        }
        Ok(task)
    }

    pub(super) fn ask_approval(&mut self, task: &Task) {
        let (Task { id, title, agent, .. }, owner) = (task, self.owner());
        let text = owner.language.pick(
            format!("Task #{id} of {agent} is waiting for your approval: {title}"),
            format!("{agent} 的任务 #{id} 正在等待你的批准：{title}"),
        );
        let question = Submission {
            needs_decision: true,
            approval: Some(Approval { agent: agent.clone(), task: *id }),
            reply: owner.is_online(self.now),
            collapse_key: approval_key(*id),
            ..self.to_owner(text)
        };
        self.send(question).question = *id;
    }

    pub(super) fn question_refused(&mut self, id: u32) {
        let again = stamp(self.now + ASK_AGAIN_AFTER);
        if let Ok(open) = self.open_task(id) {
            open.ask_again_at = again;
        }
    }

    pub(super) fn question_asked(&mut self, id: u32, message: &Message) {
        let held = message.state() == State::Held;
        // In shadow mode nothing is held, so asking again would only repeat the question.
        // Nor is one put again that the gate had from before a crash, and of which it says nothing.
        let at_once = (message.shadow.is_none() && !message.id.is_empty()).then_some(self.now);
        let goes_at = if held { message.deliver_at.when() } else { at_once };
        match self.open_task(id) {
            Ok(open) if open.task.as_ref().is_some_and(awaits_approval) => {
                open.question.clone_from(&message.id);
                open.ask_again_at = goes_at.map(|at| (at + SignedDuration::from_mins(1)).into());
            }
            _ if held => self.withdraw(message.id.clone()),
            _ => {}
        }
    }

    /// Approving twice is the same as once.
    pub fn approve_task(&mut self, id: u32) -> Result<Task> {
        if let Some(job) = self.task(id).and_then(|task| task.adds_job.clone()) {
            return self.accept_offer(id, job);
        }
        let now = stamp(self.now);
        let open = self.open_task(id)?;
        let task = open.task.get_or_insert_default();
        if awaits_approval(task) {
            task.set_state(TaskState::Queued);
            open.waiting_since = now;
        }
        open.ignored_since = now;
        let (task, question) = (task.clone(), std::mem::take(&mut open.question));
        self.withdraw(question);
        Ok(task)
    }

    pub fn close_task(&mut self, id: u32, state: TaskState, result: &str) -> Result<Task> {
        let open = std::mem::take(self.open_task(id)?);
        self.pool.open.retain(|open| open.task.is_some());
        self.withdraw(open.question);
        let mut task = open.task.unwrap_or_default();
        (task.result, task.closed_at) = (result.to_owned(), stamp(self.now));
        task.set_state(state);
        if state == TaskState::Done {
            task.progress = 100;
        }
        self.task_rows.push(task.clone());
        Ok(task)
    }

    /// Closes a task and tells the owner. `manner` has the urgency of that message.
    pub(super) fn conclude(
        &mut self,
        id: u32,
        state: TaskState,
        result: &str,
        manner: &Answer,
    ) -> Result<Task> {
        let task = self.close_task(id, state, result)?;
        let (title, language) = (&task.title, self.owner().language);
        let outcome = match state {
            TaskState::Done => language.pick("is done", "已完成"),
            TaskState::Archived => {
                language.pick("is archived, as nobody took it up", "无人过问，已归档")
            }
            _ => language.pick("has failed", "已失败"),
        };
        let text = if state == TaskState::Done && !task.job.is_empty() {
            result.to_owned()
        } else {
            let heading = language.pick(
                format!("Task #{id} {outcome}: {title}"),
                format!("任务 #{id} {outcome}：{title}"),
            );
            format!("{heading}\n\n{result}").trim_end().to_owned()
        };
        if !text.is_empty() {
            self.send(Submission {
                urgency: manner.urgency.into(),
                reason: manner.reason.clone(),
                reply: task.origin() == Origin::Person,
                topic: task.job.clone(),
                ..self.to_owner(text)
            });
        }
        Ok(task)
    }

    /// `by_owner` is whether a person makes the change, which counts as taking notice of the task.
    pub fn update_task(
        &mut self,
        update: &TaskUpdate,
        by_owner: bool,
        manner: &Answer,
    ) -> Result<Task> {
        check_size("note", &update.note, MAX_NOTE)?;
        check_size("result", &update.result, MAX_RESULT)?;
        if update.progress() > 100 {
            return Err(invalid("progress", "is a percentage, from 0 to 100"));
        }
        let only_result = !update.result.is_empty() && update.progress.is_none();
        let done = update.done || update.progress() == 100 || only_result;
        let now = stamp(self.now);
        let open = self.open_task(update.id)?;
        let task = open.task.get_or_insert_default();
        if awaits_approval(task) && (done || update.failed || update.progress.is_some()) {
            let problem = format!("task {} awaits its owner's approval", update.id);
            return Err(Status::failed_precondition(problem));
        }
        if by_owner {
            open.ignored_since = now;
        }
        if update.priority() != Priority::Unspecified {
            task.priority = update.priority;
        }
        if !update.note.is_empty() {
            task.note.clone_from(&update.note);
        }
        if let Some(progress) = update.progress {
            if progress > task.progress {
                open.stalls = 0;
            }
            task.progress = progress;
            task.set_state(TaskState::InProgress);
        }
        match (update.failed, done) {
            (true, _) => self.conclude(update.id, TaskState::Failed, &update.result, manner),
            (_, true) => self.conclude(update.id, TaskState::Done, &update.result, manner),
            _ => Ok(task.clone()),
        }
    }

    /// Applies an answer's updates. `current` is the task that the turn was for, or 0.
    pub(super) fn work_on_tasks(
        &mut self,
        answer: &mut Answer,
        current: u32,
        took: Option<daybeat_proto::Duration>,
        notes: &mut Vec<String>,
    ) {
        let mut updates = std::mem::take(&mut answer.updates);
        let (mut before, for_owner) = (None, self.other_recipient(answer).is_none());
        if let Ok(OpenTask { task: Some(task), .. }) = self.open_task(current) {
            let spent = task.spent.unwrap_or_default().get() + took.unwrap_or_default().get();
            (task.spent, before) = (Some(spent.into()), Some(task.progress));
            // A job's run is one turn. Words for the owner, with no sign of more to come, are the result.
            let is_result = answer.say.is_some() && answer.next_wake.is_empty() && for_owner;
            if updates.is_empty() && (!task.job.is_empty() || is_result) {
                updates.push(TaskUpdate { done: true, ..TaskUpdate::default() });
            }
        }
        for mut update in updates {
            update.id = if update.id == 0 { current } else { update.id };
            let ends = update.done || update.failed || update.progress() == 100;
            if ends && update.id == current && update.result.is_empty() && for_owner {
                let fits = |say: &mut String| say.len() <= MAX_RESULT;
                update.result = answer.say.take_if(fits).unwrap_or_default();
            }
            if let Err(refusal) = self.update_task(&update, false, answer) {
                notes.push(format!("task_update: {}", refusal.message()));
            }
        }
        if self.task(current).is_some_and(|task| Some(task.progress) <= before) {
            self.count_stall(current);
        }
    }

    pub(super) fn count_stall(&mut self, id: u32) {
        let Ok(open) = self.open_task(id) else { return };
        open.stalls += 1;
        if open.stalls >= MAX_STALLS {
            let note =
                open.task.as_ref().map(|task| clip(&task.note, MAX_NOTE)).unwrap_or_default();
            let result = self.owner().language.pick(
                format!("It made no progress in {MAX_STALLS} turns. {note}"),
                format!("连续 {MAX_STALLS} 轮没有进展。{note}"),
            );
            self.conclude(id, TaskState::Failed, result.trim_end(), &Answer::default()).ok();
        }
    }
}

pub(super) fn awaits_approval(task: &Task) -> bool {
    task.state() == TaskState::AwaitingApproval
}

#[cfg(test)]
mod tests {
    #[test]
    fn titles_differ_by_any_mark_but_a_sentences() {
        for (one, other, same) in [
            ("Tidy the wiki", "tidy the \"Wiki\".", true),
            ("整理文档", "整理文档。", true),
            ("Refund $150", "Refund $1.50", false),
            ("Upgrade the C# SDK", "Upgrade the C++ SDK", false),
            ("Wait .5 s", "Wait 5 s", false),
            ("🎂", "🚀", false),
            ("?", "!", false),
        ] {
            assert_eq!(super::same_title(one, other), same, "{one}");
        }
    }
}
