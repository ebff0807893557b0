//! What an event from a chat means: presence, words for an agent, a command or a press.

use daybeat_anchor::Language;
use daybeat_proto::v1::{
    Activity, Approval, Delivery, Person, PersonPage, Submission, channel::Kind,
};
use daybeat_runtime::{Caller, Result, access::DAYBEAT, input::MAX_TEXT, status::is_passing};
use jiff::{SignedDuration, Timestamp};
use tonic::Status;

use super::{
    Inbound,
    deeds::{language_of, own, refusal},
    events::{Act, Connection, Event},
};
use crate::policy::{
    commands::{self, Command},
    meaning::{Deed, Meaning, Question, questions, task_meant, topic_meant, was_told},
};

/// A service's clock may differ from ours by this, so a younger event counts as now.
const SKEW: SignedDuration = SignedDuration::from_mins(1);
/// A command that names nothing is about one of this many deliveries.
const RECENT: u32 = 20;

impl Connection<'_> {
    pub fn alias(&self, name: &str) -> String {
        format!("{}:{name}", self.settings.kind.as_ref().map_or("", Kind::name))
    }

    /// Where a reply goes. A chat that is not one of the person's channels is never written to, so a
    /// question from there is answered on their own channel of this connection.
    fn route(&self, person: &Person, event: &Event) -> Activity {
        let here = || person.channels.iter().filter(|channel| channel.connection == self.name);
        let same = here().find(|channel| {
            channel.address == event.chat || (event.direct && channel.address == event.user)
        });
        Activity {
            channel: same.or(here().next()).map(|channel| channel.name.clone()).unwrap_or_default(),
            thread: same.map(|_| event.thread.clone()).unwrap_or_default(),
            agent: self.settings.agent.clone(),
            ..Activity::default()
        }
    }
}

impl Inbound {
    /// `key` is the event's own. Returns what to tell whoever pressed.
    pub async fn converse(
        &self,
        on: &Connection<'_>,
        event: &Event,
        key: &str,
    ) -> Result<Option<String>> {
        // A shared channel has the chat's alias. It comes first, since what is said there is said to it.
        let mut people = Vec::new();
        if !event.direct && !event.chat.is_empty() {
            people.extend(self.person(&on.alias(&event.chat)).await?);
        }
        people.extend(self.person(&on.alias(&event.user)).await?);
        people.dedup_by(|one, other| one.id == other.id);

        let (now, age) = (self.runtime.now(), event.age());
        let at = if age < SKEW { now } else { now.checked_sub(age).unwrap_or(now) };
        let mut others = &people[..];
        match (&event.act, &people[..]) {
            (Act::Pressed(token), _) => {
                return self.pressed(on, event, token, &people).await.map(Some);
            }
            (Act::Wrote(text), [person, rest @ ..]) => {
                if !self.wrote(person, on.route(person, event), text, at, key).await? {
                    return Ok(None);
                }
                others = rest;
            }
            _ => {}
        }
        for person in others {
            self.report(person, Activity { at: Some(at.into()), ..Activity::default() }).await?;
        }
        Ok(None)
    }

    async fn pressed(
        &self,
        on: &Connection<'_>,
        event: &Event,
        token: &str,
        pressers: &[Person],
    ) -> Result<String> {
        let said = async {
            let (link, person) = self.open(token).await?;
            let is_addressee = pressers.iter().any(|presser| presser.id == person.id)
                || person
                    .channels
                    .iter()
                    .any(|it| it.connection == on.name && it.address == event.user);
            if !is_addressee {
                return Err(Status::permission_denied("the button is someone else's"));
            }
            self.press(token, &link, &person).await
        };
        let language = pressers.last().map_or(Language::En, language_of);
        or_refusal(said.await, language)
    }

    /// Returns whether it counts as activity.
    async fn wrote(
        &self,
        person: &Person,
        route: Activity,
        text: &str,
        at: Timestamp,
        key: &str,
    ) -> Result<bool> {
        let meaning = match commands::parse(text) {
            Some(command) => self.meaning(person, command, at).await?,
            None => Meaning::Talk,
        };
        let activity = Activity { at: Some(at.into()), ..Activity::default() };
        // The deed comes before the activity, which might set free what it is to hold back.
        let answer = match meaning {
            Meaning::Talk => {
                let text = text[..text.floor_char_boundary(MAX_TEXT)].to_owned();
                self.report(person, Activity { text, at: activity.at, ..route }).await?;
                return Ok(true);
            }
            Meaning::Deed(deed @ Deed::Seen(_)) => {
                self.perform(person, &deed, at).await?;
                return Ok(false);
            }
            Meaning::Deed(deed) => {
                or_refusal(self.perform(person, &deed, at).await, language_of(person))?
            }
            Meaning::Unclear(question) => question,
        };
        self.report(person, activity).await?;
        let answer = Submission {
            agent: DAYBEAT.to_owned(),
            to: person.id.clone(),
            text: answer,
            reply: true,
            channel: route.channel,
            thread: route.thread,
            idempotency_key: key.to_owned(),
            ..Submission::default()
        };
        self.services.gate.send_message(Caller::Service.request(answer)).await?;
        Ok(true)
    }

    async fn meaning(&self, person: &Person, command: Command, at: Timestamp) -> Result<Meaning> {
        Ok(match command {
            Command::Seen => Meaning::Deed(Deed::Seen(String::new())),
            Command::Snooze(length) => Meaning::Deed(Deed::Snooze(length)),
            Command::Stop(named) => {
                topic_meant(&self.recent(person, at).await?, named, language_of(person))
            }
            Command::Decide { approve, agent: Some(agent), task: Some(task) } => {
                let (approval, asked_at) = (Approval { agent, task }, Some(at.into()));
                match self.awaiting(person, &approval, asked_at).await? {
                    Some(_) => Meaning::Deed(Deed::Decide { approve, approval, asked_at }),
                    None => Meaning::Talk,
                }
            }
            Command::Decide { approve, task, .. } => {
                let asked = questions(self.recent(person, at).await?, task);
                task_meant(&self.still_open(person, asked).await?, approve, language_of(person))
            }
        })
    }

    /// What their agents had told the person by `at`, the latest first.
    async fn recent(&self, person: &Person, at: Timestamp) -> Result<Vec<Delivery>> {
        let page = PersonPage { id: person.id.clone(), page_size: RECENT, ..PersonPage::default() };
        let mut deliveries =
            self.services.gate.get_inbox(own(person, page)).await?.into_inner().deliveries;
        deliveries.retain(|delivery| was_told(delivery, at));
        Ok(deliveries)
    }

    /// The questions that still await an answer, each as it was last asked.
    async fn still_open(&self, person: &Person, asked: Vec<Question>) -> Result<Vec<Question>> {
        let mut open: Vec<Question> = Vec::new();
        for question in asked {
            if open.iter().all(|known| known.approval != question.approval)
                && self.awaiting(person, &question.approval, question.asked_at).await?.is_some()
            {
                open.push(question);
            }
        }
        Ok(open)
    }
}

/// A refusal is told to the person; a passing error is left for the service to send again.
fn or_refusal(said: Result<String>, language: Language) -> Result<String> {
    match said {
        Err(error) if !is_passing(&error) => Ok(refusal(&error, language).to_owned()),
        said => said,
    }
}
