//! The tools with which an agent keeps its own jobs, tasks, notes and memory.

use daybeat_anchor::{Language, local_time};
use daybeat_calendar::{Zone, format_duration};
use daybeat_proto::{
    marks::ON_TIME_ADVICE,
    v1::{Agent, ById, Job, Task, TaskState},
};
use daybeat_runtime::{Result, input::invalid};

use super::{Toolbox, arguments::Arguments};
use crate::words;

const RECALLED: u32 = 20;
const NO_TARGET: &str = "Daybeat has no way to wake you until an admin gives you a target";

fn job_line(job: &Job, zone: &Zone) -> String {
    let schedule = match job.every {
        Some(every) => format!("every {}", format_duration(every.get())),
        None => format!("{}{}", job.cron, job.at),
    };
    let next = job.next_run.map_or_else(
        || "it will not run again".to_owned(),
        |at| format!("next run {}, {zone} time", local_time(at.get(), zone.tz(), Language::En)),
    );
    format!("{} ({schedule}): {next}.", job.id)
}

fn task_line(task: &Task) -> String {
    let state = words(task.state().name());
    let Task { id, title, progress, waiting_for, .. } = task;
    let waiting = match task.state() {
        TaskState::AwaitingApproval => " Your owner will be asked. Do not start it.".to_owned(),
        _ if waiting_for.is_empty() => String::new(),
        _ => format!(" It waits for: {waiting_for}."),
    };
    format!("Task {id} {title:?}: {state}, {progress}% done.{waiting}")
}

fn task_in_full(task: &Task) -> String {
    let parts = [("Details", &task.details), ("Note", &task.note), ("Result", &task.result)];
    let parts = parts.iter().filter(|(_, text)| !text.is_empty());
    parts.fold(task_line(task), |whole, (label, text)| format!("{whole}\n{label}: {text}"))
}

fn listed(lines: impl Iterator<Item = String>, if_none: &str) -> String {
    lines.reduce(|list, line| list + "\n" + &line).unwrap_or_else(|| if_none.to_owned())
}

impl Toolbox {
    async fn own_agent(&self) -> Result<Agent> {
        let request = self.request(ById { id: self.agent.clone() });
        Ok(self.services.heartbeat.get_agent(request).await?.into_inner())
    }

    pub async fn schedule_job(&self, mut arguments: Arguments) -> Result<String> {
        let heartbeat = &self.services.heartbeat;
        let agent = self.own_agent().await?;
        let zone = Zone::or_utc(&agent.status.unwrap_or_default().time_zone);
        arguments.set("agent", &*self.agent);
        match &*arguments.take("action") {
            "list" => {
                let line = |job| format!("{} Prompt: {:?}", job_line(job, &zone), job.prompt);
                Ok(listed(agent.jobs.iter().map(line), "You have no jobs."))
            }
            "delete" => {
                heartbeat.delete_job(self.request(arguments.read("JobId")?)).await?;
                Ok("The job is deleted.".to_owned())
            }
            _ => {
                let job =
                    heartbeat.put_job(self.request(arguments.read("Job")?)).await?.into_inner();
                // That advice is for people: a job that is on time goes round the gate.
                let warning = job.warning.trim_end_matches(ON_TIME_ADVICE);
                let note = match warning {
                    _ if agent.target.is_none() => format!(" {NO_TARGET}, so it will not run."),
                    "" => String::new(),
                    warning => format!(" Note: {warning}."),
                };
                Ok(format!("Saved the job {}{note}", job_line(&job, &zone)))
            }
        }
    }

    pub async fn tasks(&self, mut arguments: Arguments) -> Result<String> {
        let (heartbeat, action) = (&self.services.heartbeat, arguments.take("action"));
        if !matches!(&*action, "list" | "add") && !arguments.has("id") {
            return Err(invalid("id", format_args!("is required for {action}")));
        }
        arguments.set("agent", &*self.agent);
        let task = match &*action {
            "list" => {
                let page = heartbeat.list_tasks(self.request(arguments.read("TaskPage")?)).await?;
                let page = page.into_inner();
                let more = (!page.next_page_token.is_empty()).then(|| "There are more.".to_owned());
                return Ok(listed(page.tasks.iter().map(task_line).chain(more), "There are none."));
            }
            "add" => {
                let is_woken = self.own_agent().await?.target.is_some();
                let task = heartbeat.add_task(self.request(arguments.read("Task")?)).await?;
                let line = task_line(task.get_ref());
                return Ok(if is_woken {
                    line
                } else {
                    format!("{line} {NO_TARGET}, so it starts no turn.")
                });
            }
            "update" => heartbeat.update_task(self.request(arguments.read("TaskUpdate")?)).await,
            "cancel" => heartbeat.cancel_task(self.request(arguments.read("TaskId")?)).await,
            _ => heartbeat.get_task(self.request(arguments.read("TaskId")?)).await,
        };
        Ok(if action == "show" { task_in_full } else { task_line }(task?.get_ref()))
    }

    pub async fn record(&self, mut arguments: Arguments) -> Result<String> {
        let (heartbeat, kind) = (&self.services.heartbeat, arguments.take("kind"));
        arguments.set("agent", &*self.agent);
        if kind == "fact" {
            self.services.dreams.add_memory(self.request(arguments.read("Memory")?)).await?;
            return Ok("Recorded. search_memory will find it.".to_owned());
        }
        if kind == "observation" {
            let is_woken = self.own_agent().await?.target.is_some();
            heartbeat.observe(self.request(arguments.read("Observation")?)).await?;
            return Ok(match is_woken {
                true => "Recorded. Your next check will show it.".to_owned(),
                false => format!(
                    "Recorded, but {NO_TARGET}, so no check will show it. To see it in get_time, record it as a thought."
                ),
            });
        }
        arguments.set("concern", kind == "concern");
        heartbeat.add_thought(self.request(arguments.read("PrivateThought")?)).await?;
        Ok("Recorded. Your next prompts, and get_time, will show it.".to_owned())
    }

    pub async fn search_memory(&self, mut arguments: Arguments) -> Result<String> {
        arguments.set("agent", &*self.agent);
        arguments.set("page_size", RECALLED);
        let request = self.request(arguments.read("MemoryPage")?);
        let found = self.services.dreams.list_memories(request).await?.into_inner();
        let lines = found.memories.iter().map(|memory| {
            let closed = if memory.closed_at.is_some() { ", closed" } else { "" };
            format!("- [{}, {}{closed}] {}", memory.date, words(memory.kind().name()), memory.text)
        });
        let more = (!found.next_page_token.is_empty())
            .then(|| "There is more; narrow the search.".to_owned());
        Ok(listed(lines.chain(more), "Nothing is remembered about that."))
    }

    pub async fn check_dates(&self, arguments: Arguments) -> Result<String> {
        let request = self.request(arguments.read("DateCheckRequest")?);
        let check = self.services.heartbeat.check_dates(request).await?.into_inner();
        let lines = check.findings.iter().map(|it| format!("- {:?}: {}", it.text, it.explanation));
        Ok(listed(lines, "The dates are in order."))
    }
}
