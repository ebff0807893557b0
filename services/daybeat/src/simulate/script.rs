//! What people and agents do of their own accord, and when.

use daybeat_gateway::config::Source;
use daybeat_proto::v1::{Activity, Guest, Observation, Reminder, Submission, ToolCall, Urgency};
use daybeat_runtime::access::ON_CALL;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{
    cast::{Cast, Member},
    scenario::Scenario,
    table::Table,
    when::{Times, moments},
};

const MAX_MOMENTS: usize = 1_000_000;
/// All that is said stays in memory until the end.
const MAX_TEXT_MIB: usize = 256;

pub enum Act {
    Activity(Activity),
    Seen,
    Snooze(SignedDuration),
    Reminder(Reminder),
    /// With how long it lives.
    Message(Box<Submission>, Option<SignedDuration>),
    Action(ToolCall),
    Observation(Observation),
    /// The output of the agent's probes changes.
    Probe,
}

impl Act {
    fn text_bytes(&self) -> usize {
        match self {
            Self::Activity(Activity { text, .. })
            | Self::Reminder(Reminder { text, .. })
            | Self::Observation(Observation { text, .. }) => text.len(),
            Self::Message(message, _) => message.text.len(),
            Self::Action(call) => call.arguments.as_ref().map_or(0, |json| json.text.len()),
            Self::Seen | Self::Snooze(_) | Self::Probe => 0,
        }
    }
}

/// One kind of table in the script.
#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    /// The key that says whose table it is.
    subject: &'static str,
    read: fn(&mut Table, &Member, &Cast) -> Act,
}

/// What happens at one instant happens in this order.
pub const KINDS: [Kind; 8] = [
    Kind { name: "activity", subject: "person", read: activity },
    Kind { name: "seen", subject: "person", read: |_, _, _| Act::Seen },
    Kind { name: "snooze", subject: "person", read: snooze },
    Kind { name: "reminder", subject: "person", read: reminder },
    Kind { name: "message", subject: "agent", read: message },
    Kind { name: "action", subject: "agent", read: action },
    Kind { name: "observation", subject: "agent", read: observation },
    Kind { name: "probe", subject: "agent", read: |_, _, _| Act::Probe },
];

/// A table, for one of the people or agents that it names.
pub struct Step {
    pub path: String,
    pub subject: String,
    pub act: Act,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub at: Timestamp,
    pub step: usize,
    /// Which of the step's times this is, from 1.
    pub number: usize,
}

#[derive(Default)]
pub struct Script {
    pub steps: Vec<Step>,
    /// In order.
    pub moments: Vec<Moment>,
    text_bytes: usize,
}

impl Script {
    pub fn read(
        source: &mut Source<'_>,
        scenario: &Scenario,
        cast: &Cast,
        kinds: Vec<(Kind, Vec<Value>)>,
    ) -> Self {
        let mut script = Self::default();
        for (kind, tables) in kinds {
            Table::each(source, kind.name, tables, |table| {
                let subjects = cast.subjects(table, kind.subject);
                table.for_each(&subjects, &cast.people[0], |table, subject| {
                    let act = (kind.read)(table, subject, cast);
                    let concerned = match &act {
                        Act::Message(message, _) => cast.person(&message.to),
                        Act::Action(call) => cast.person(&call.to),
                        _ => None,
                    };
                    let times = Times::of(table, scenario, &concerned.unwrap_or(subject).zone);
                    script.add(table, &times, &subject.id, act);
                });
            });
        }
        script.moments.sort();
        script
    }

    fn add(&mut self, table: &mut Table, times: &Times, subject: &str, act: Act) {
        let (step, room) = (self.steps.len(), MAX_MOMENTS - self.moments.len());
        let mut planned =
            moments(table, times, &mut times.scenario.dice(&table.path, subject), room + 1);
        if planned.len() > room {
            return table.blame("", format!("takes the script past {MAX_MOMENTS} events"));
        }
        let text_bytes = self.text_bytes + planned.len() * act.text_bytes();
        if text_bytes > MAX_TEXT_MIB << 20 {
            return table.blame("", format!("takes the script past {MAX_TEXT_MIB} MiB of text"));
        }
        self.text_bytes = text_bytes;
        planned.sort();
        self.moments.extend(planned.into_iter().zip(1..).map(|(at, number)| Moment {
            at,
            step,
            number,
        }));
        self.steps.push(Step { path: table.path.clone(), subject: subject.to_owned(), act });
    }
}

/// `{n}` in a text counts its repeats.
pub fn numbered(text: &str, number: usize) -> String {
    text.replace("{n}", &number.to_string())
}

/// For a copy of a person, the same copy of the agent.
fn own_agent(table: &mut Table, person: &Member, cast: &Cast) -> String {
    let named = table.parse("agent", |name| cast.agents_named(name)).unwrap_or_default();
    let own = named.iter().find(|agent| agent.person == person.id);
    own.or(named.first()).map_or(String::new(), |agent| agent.id.clone())
}

fn activity(table: &mut Table, person: &Member, cast: &Cast) -> Act {
    Act::Activity(Activity {
        id: person.id.clone(),
        agent: own_agent(table, person, cast),
        text: table.text("text"),
        ..Activity::default()
    })
}

fn snooze(table: &mut Table, _: &Member, _: &Cast) -> Act {
    let length = table.length("for");
    table.require("for");
    Act::Snooze(length.unwrap_or_default())
}

fn reminder(table: &mut Table, person: &Member, cast: &Cast) -> Act {
    Act::Reminder(Reminder {
        to: person.id.clone(),
        agent: own_agent(table, person, cast),
        text: table.required_text("text"),
        at: table.required_text("due"),
        ..Reminder::default()
    })
}

/// Whom it is for: a person or a rotation, or else a guest.
fn recipient(table: &mut Table, agent: &Member, cast: &Cast) -> (String, Option<Guest>) {
    let to = table.parse("to", |name| {
        if name.starts_with(ON_CALL) {
            return Ok(name.to_owned());
        }
        let named = cast.people_named(name)?;
        match named.iter().find(|person| person.id == agent.person).unwrap_or(&named[0]) {
            person if name.trim() != "*" => Ok(person.id.clone()),
            _ => Err("must be one person, or oncall:ROTATION".to_owned()),
        }
    });
    let guest = table.inner("guest", |guest| Guest {
        connection: guest.text("connection"),
        address: guest.required_text("address"),
        time_zone: guest.text("time_zone"),
    });
    (
        to.unwrap_or_else(|| if guest.is_some() { String::new() } else { agent.person.clone() }),
        guest,
    )
}

fn message(table: &mut Table, agent: &Member, cast: &Cast) -> Act {
    let (to, guest) = recipient(table, agent, cast);
    let message = Submission {
        agent: agent.id.clone(),
        to,
        guest,
        text: table.required_text("text"),
        urgency: table.parse("urgency", str::parse::<Urgency>).unwrap_or_default().into(),
        reason: table.text("reason"),
        reply: table.flag("reply"),
        topic: table.text("topic"),
        collapse_key: table.text("collapse_key"),
        needs_decision: table.flag("needs_decision"),
        cancel_on_activity: table.flag("cancel_on_activity"),
        ..Submission::default()
    };
    Act::Message(Box::new(message), table.length("expires_in"))
}

fn action(table: &mut Table, agent: &Member, cast: &Cast) -> Act {
    let (to, guest) = recipient(table, agent, cast);
    let arguments = table.value("arguments").map(|it| (&it).into());
    Act::Action(ToolCall {
        agent: agent.id.clone(),
        tool: table.required_text("tool"),
        arguments,
        to,
        guest,
        ..ToolCall::default()
    })
}

fn observation(table: &mut Table, agent: &Member, _: &Cast) -> Act {
    Act::Observation(Observation {
        agent: agent.id.clone(),
        text: table.required_text("text"),
        ..Observation::default()
    })
}
