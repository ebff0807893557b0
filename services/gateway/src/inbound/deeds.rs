//! Carrying out what a person asked for by a link, a button or a command, with their own rights.

use daybeat_anchor::{Language, local_time};
use daybeat_calendar::Zone;
use daybeat_proto::{
    Timestamp,
    v1::{
        Activity, Approval, Link, LinkRequest, Person, PersonPage, Press, SeenRequest,
        SnoozeRequest, Task, TaskId, TaskState, TopicRequest,
    },
};
use daybeat_runtime::{Caller, Result, input::excerpt, status::is_passing};
use jiff::SignedDuration;
use tonic::{Code, Status};

use super::Inbound;
use crate::policy::meaning::Deed;

pub const USUAL_SNOOZE: SignedDuration = SignedDuration::from_hours(2);
/// Replicas' clocks differ by less than this.
const SKEW: SignedDuration = SignedDuration::from_secs(10);

pub fn language_of(person: &Person) -> Language {
    Language::of(&person.language)
}

pub fn own<T>(person: &Person, message: T) -> tonic::Request<T> {
    Caller::Person(person.id.clone()).request(message)
}

/// Why a link or a command did nothing.
pub fn refusal(error: &Status, language: Language) -> &'static str {
    match error.code() {
        _ if is_passing(error) => {
            language.pick("Daybeat is busy. Please try again.", "Daybeat 正忙，请再试一次。")
        }
        Code::FailedPrecondition => language.pick("This has expired.", "已过期。"),
        Code::AlreadyExists => language.pick("This has already been used.", "已经用过了。"),
        Code::Aborted => {
            language.pick("This no longer awaits a decision.", "这件事已不再等待决定。")
        }
        Code::PermissionDenied => language.pick("This is for someone else.", "这不是发给你的。"),
        Code::NotFound => language.pick("This link is not valid.", "链接无效。"),
        _ => language.pick("That cannot be done.", "无法完成。"),
    }
}

impl Inbound {
    /// What a link stands for, and whose it is. It changes nothing.
    pub async fn open(&self, token: &str) -> Result<(Link, Person)> {
        let request =
            Caller::Service.request(LinkRequest { token: token.to_owned(), spend: false });
        let link = self.services.gate.open_link(request).await?.into_inner();
        let person = self.person(&link.person).await?;
        Ok((link, person.ok_or_else(|| Status::not_found("the person has been removed"))?))
    }

    /// Acts on an opened link. It is spent last, so that a failure leaves it good for another try.
    pub async fn press(&self, token: &str, link: &Link, person: &Person) -> Result<String> {
        let message = link.message.clone().unwrap_or_default();
        let seen = Deed::Seen(link.delivery.clone());
        let deed = match link.press() {
            Press::Snooze => Some(Deed::Snooze(None)),
            Press::StopTopic => Some(Deed::Stop(message.topic)),
            press @ (Press::Approve | Press::Reject) => Some(Deed::Decide {
                approve: press == Press::Approve,
                approval: message.approval.unwrap_or_default(),
                asked_at: message.created_at,
            }),
            Press::Seen | Press::Read | Press::Unspecified => None,
        };
        let now = self.runtime.now();
        let said = self.perform(person, deed.as_ref().unwrap_or(&seen), now).await?;
        if deed.is_some() {
            self.perform(person, &seen, now).await?;
            self.report(person, Activity::default()).await?;
        }
        let spent = Caller::Service.request(LinkRequest { token: token.to_owned(), spend: true });
        self.services.gate.open_link(spent).await?;
        metrics::counter!("daybeat_presses_total", "press" => link.press().name()).increment(1);
        Ok(said)
    }

    pub async fn report(&self, person: &Person, activity: Activity) -> Result<()> {
        let activity = Activity { id: person.id.clone(), ..activity };
        self.services.presence.report_activity(own(person, activity)).await.map(drop)
    }

    /// Returns what to tell the person. `at` is when they asked.
    pub async fn perform(
        &self,
        person: &Person,
        deed: &Deed,
        at: jiff::Timestamp,
    ) -> Result<String> {
        let (gate, id, language) = (&self.services.gate, person.id.clone(), language_of(person));
        Ok(match deed {
            Deed::Seen(delivery) => {
                gate.mark_seen(own(person, SeenRequest { id, delivery: delivery.clone() })).await?;
                language.pick("Marked as seen.", "已标记为已读。").to_owned()
            }
            Deed::Snooze(length) => self.snooze(person, *length, at).await?,
            Deed::Stop(topic) => {
                gate.mute(own(person, TopicRequest { id, topic: topic.clone() })).await?;
                let topic = excerpt(topic, 60);
                language.pick(
                    format!("\"{topic}\" now goes only to your inbox."),
                    format!("“{topic}”今后只进收件箱。"),
                )
            }
            Deed::Decide { approve, approval, asked_at } => {
                let task = self.awaiting(person, approval, *asked_at).await?;
                let task = task.ok_or_else(|| Status::aborted("the task awaits no approval"))?;
                let request = own(person, TaskId { agent: task.agent, id: task.id });
                let (heartbeat, title) = (&self.services.heartbeat, excerpt(&task.title, 100));
                if *approve {
                    heartbeat.approve_task(request).await?;
                    language.pick(format!("Approved: {title}"), format!("已批准：{title}"))
                } else {
                    heartbeat.reject_task(request).await?;
                    language.pick(format!("Rejected: {title}"), format!("已拒绝：{title}"))
                }
            }
        })
    }

    /// The task, if it awaits approval. An agent that is added again numbers its tasks afresh, so one
    /// that is newer than the question is another task.
    pub async fn awaiting(
        &self,
        person: &Person,
        Approval { agent, task }: &Approval,
        asked_at: Option<Timestamp>,
    ) -> Result<Option<Task>> {
        let request = own(person, TaskId { agent: agent.clone(), id: *task });
        let task = match self.services.heartbeat.get_task(request).await {
            Ok(task) => task.into_inner(),
            Err(error) if is_passing(&error) => return Err(error),
            Err(_) => return Ok(None),
        };
        let is_newer = asked_at
            .zip(task.created_at)
            .is_some_and(|(asked, created)| created.get().duration_since(asked.get()) > SKEW);
        Ok((task.state() == TaskState::AwaitingApproval && !is_newer).then_some(task))
    }

    async fn snooze(
        &self,
        person: &Person,
        length: Option<SignedDuration>,
        at: jiff::Timestamp,
    ) -> Result<String> {
        let (gate, id, language) = (&self.services.gate, &person.id, language_of(person));
        let page = PersonPage { id: id.clone(), page_size: 1, ..PersonPage::default() };
        let queue = gate.get_queue(own(person, page)).await?.into_inner();
        let kept = queue.preferences.and_then(|it| it.snoozed_until).filter(|_| length.is_none());
        let until =
            at.checked_add(length.unwrap_or(USUAL_SNOOZE)).ok().map(Timestamp::from).max(kept);
        let set = gate.snooze(own(person, SnoozeRequest { id: id.clone(), until })).await?;
        let Some(until) = set.into_inner().snoozed_until else {
            return Ok(language.pick("Do-not-disturb is off.", "免打扰已关闭。").to_owned());
        };
        let zone = Zone::or_utc(&queue.time_zone);
        let until = local_time(until.get(), zone.tz(), language);
        Ok(language.pick(
            format!("Snoozed until {until}. Critical messages and replies still come."),
            format!("免打扰到 {until}。紧急消息和回复照常送达。"),
        ))
    }
}
