//! Builds prompts. The anchor always opens the turn's own message; templates write the rest.

mod dreams;
mod template_limits;
mod templates;

use daybeat_anchor::{Anchor, Line, Transcript, date_relative_words, indented};
use daybeat_proto::{
    When,
    records::v1::{Jotting, TurnIntent},
    v1::{Activity, Message, Rule, State, Task, Wake, WakeKind},
};
use daybeat_runtime::{
    access::ON_CALL,
    input::{clip, excerpt},
};
use serde::Serialize;

use crate::policy::{
    Dossier,
    owner::{Owner, day_of},
};
pub use dreams::dream;
pub use templates::check_overrides;
use templates::render;

const MAX_LINE: usize = 2000;
const MAX_NOTE: usize = 300;

/// Both sides, each newest first.
#[derive(Default)]
pub struct Conversation {
    pub said: Vec<Activity>,
    pub sent: Vec<Message>,
}

/// The variables of templates.
#[derive(Default, Serialize)]
pub struct Facts<'a> {
    agent: &'a str,
    owner: &'a str,
    persona: &'a str,
    goals: &'a [String],
    recipients: Vec<String>,

    conversation: String,
    messages: Vec<Fate>,
    feedback: Vec<Dated>,
    thoughts: Vec<Dated>,
    concerns: Vec<Dated>,
    memories: Vec<Dated>,
    questions: Vec<Dated>,
    declined: Vec<Dated>,

    reason: &'static str,
    note: &'a str,
    checklist: Vec<Item<'a>>,
    observations: Vec<Dated>,
    follow_up: bool,
    job: &'a str,
    instruction: &'a str,
    due: String,
    late: bool,
    task: TaskLine<'a>,
    tasks: Vec<TaskLine<'a>>,
    subject: &'static str,
    love: u32,
    curiosity: u32,
    freedom: u32,
    /// For the sleep stage.
    like: &'a str,
}

#[derive(Serialize)]
struct Dated {
    at: String,
    text: String,
}

#[derive(Serialize)]
struct Fate {
    text: String,
    state: &'static str,
    /// When it ended or, while held, when it can go.
    at: String,
    why: String,
    answered: bool,
}

#[derive(Serialize)]
struct Item<'a> {
    text: &'a str,
    /// Its probe's output, if that has changed.
    output: Option<String>,
}

#[derive(Default, Serialize)]
struct TaskLine<'a> {
    id: u32,
    title: &'a str,
    progress: u32,
    note: &'a str,
    state: &'static str,
}

impl<'a> From<&'a Task> for TaskLine<'a> {
    fn from(task: &'a Task) -> Self {
        let Task { id, title, progress, note, .. } = task;
        Self { id: *id, title, progress: *progress, note, state: task.state().name() }
    }
}

impl<'a> Facts<'a> {
    fn of(dossier: &'a Dossier, person: &'a Owner) -> Self {
        let agent = &dossier.settings;
        Self {
            agent: &agent.id,
            owner: &person.name,
            persona: agent.persona.trim(),
            goals: &agent.goals,
            recipients: (agent.may_speak_to.iter().take(20).cloned())
                .chain(agent.may_page.iter().take(20).map(|name| format!("{ON_CALL}{name}")))
                .collect(),
            ..Self::default()
        }
    }
}

fn newest<'a>(
    page: impl DoubleEndedIterator<Item = &'a Jotting>,
    count: usize,
    person: &Owner,
) -> Vec<Dated> {
    let dated = |jotting: &Jotting| Dated {
        at: person.local(jotting.at.instant()),
        text: indented(&clip(&jotting.text, MAX_NOTE)),
    };
    let mut newest: Vec<_> = page.rev().take(count).map(dated).collect();
    newest.reverse();
    newest
}

fn fate(message: &Message, person: &Owner) -> Fate {
    let delivered = message.state() == State::Delivered;
    Fate {
        text: excerpt(&message.text, 50),
        state: message.state().name(),
        at: message
            .finished_at
            .or(message.deliver_at)
            .when()
            .map(|at| person.local(at))
            .unwrap_or_default(),
        why: if delivered || message.rule() == Rule::Withdrawn {
            String::new()
        } else {
            clip(&message.explanation, 160)
        },
        answered: delivered && person.outlook.last_activity > message.finished_at,
    }
}

fn transcript(
    dossier: &Dossier,
    person: &Owner,
    conversation: &Conversation,
    bytes: usize,
) -> String {
    let zone = person.tz();
    let delivered = conversation.sent.iter().rev().filter(|sent| sent.state() == State::Delivered);
    let own = delivered.map(|message| {
        let (written, read) = (message.created_at.instant(), message.finished_at.instant());
        let mut text = clip(&message.text, MAX_LINE);
        if day_of(written, zone).0 != day_of(read, zone).0 {
            text = date_relative_words(&text, written, zone).into_owned();
        }
        (read, dossier.settings.id.as_str(), text)
    });
    let theirs = conversation.said.iter().rev();
    let theirs =
        theirs.map(|said| (said.at.instant(), person.name.as_str(), clip(&said.text, MAX_LINE)));
    let mut spoken: Vec<_> = theirs.chain(own).collect();
    spoken.sort_by_key(|line| line.0);
    let lines: Vec<_> =
        spoken.iter().map(|(at, speaker, text)| Line { at: *at, speaker, text }).collect();
    Transcript { lines: &lines, now: dossier.now, zone, language: person.language }
        .render_newest(bytes)
}

/// The conversation with `person` and the agent's notes, within its `history_bytes`, and then its memory.
pub fn history(dossier: &Dossier, person: &Owner, conversation: &Conversation) -> String {
    let limit = dossier.terms.history_bytes as usize;
    if limit == 0 {
        return String::new();
    }
    let mut facts = Facts::of(dossier, person);
    // Daybeat takes back a question whose task is decided, and that is no news to the agent.
    let is_news = |sent: &&Message| sent.approval.is_none() || sent.state() != State::Withdrawn;
    let latest: Vec<_> = conversation.sent.iter().filter(is_news).take(5).collect();
    facts.messages = latest.into_iter().rev().map(|sent| fate(sent, person)).collect();
    if person.id == dossier.settings.owner {
        facts.feedback = newest(dossier.feedback(), 5, person);
        facts.thoughts = newest(dossier.notebook.thoughts.iter(), 3, person);
        facts.concerns = newest(dossier.concerns(), 3, person);
    }
    let notes = render(dossier, "history", person.language, &facts).len();
    // The heading takes a little, and the conversation gets half even when the notes want more.
    let room = limit.saturating_sub(notes + 64).max(limit / 2);
    facts.conversation = transcript(dossier, person, conversation, room);
    let history = clip(&render(dossier, "history", person.language, &facts), limit);
    format!("{history}\n\n{}", dreams::memory(dossier, person)).trim().to_owned()
}

/// `details` are those of the turn's task.
pub fn wake(
    dossier: &Dossier,
    intent: &TurnIntent,
    anchor: &Anchor,
    conversation: &Conversation,
    details: &str,
) -> Wake {
    let (owner, drives) = (dossier.owner(), dossier.drives());
    let percent = |weight: f64| (weight * 100.0).round() as u32;
    let job = dossier.job_index(&intent.job).map(|index| &dossier.settings.jobs[index]);
    let facts = Facts {
        reason: intent.reason().name(),
        note: &intent.note,
        checklist: checklist(dossier, intent),
        observations: observations(dossier, intent),
        follow_up: intent.follow_up,
        job: &intent.job,
        instruction: job.filter(|_| intent.task == 0).map_or(details, |job| &job.prompt),
        due: owner.local(intent.due_at.instant()),
        late: intent.late,
        task: dossier.task(intent.task).map(TaskLine::from).unwrap_or_default(),
        tasks: dossier
            .tasks()
            .filter(|task| task.id != intent.task)
            .take(8)
            .map(TaskLine::from)
            .collect(),
        concerns: newest(dossier.concerns().next().into_iter(), 1, owner),
        questions: dreams::dated(dossier.open_question()),
        subject: intent.subject().name(),
        love: percent(drives.love),
        curiosity: percent(drives.curiosity),
        freedom: percent(drives.freedom),
        ..Facts::of(dossier, owner)
    };
    let template = match intent.kind() {
        WakeKind::Job => "job",
        WakeKind::Thought => "thought",
        WakeKind::Explore => "explore",
        WakeKind::Task => "task",
        WakeKind::Unspecified | WakeKind::Check | WakeKind::Dream => "check",
    };
    let parts = [
        anchor.render(owner.language),
        history(dossier, owner, conversation),
        render(dossier, template, owner.language, &facts),
    ];
    Wake {
        id: intent.id.clone(),
        agent: dossier.settings.id.clone(),
        kind: intent.kind,
        prompt: parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"),
        system: render(dossier, "system", owner.language, &Facts::of(dossier, owner)),
        owner: owner.id.clone(),
        reason: intent.reason,
        job: intent.job.clone(),
        task: intent.task,
        attempt: intent.attempt,
        drives: Some(drives),
        answer_schema: None,
    }
}

fn checklist<'a>(dossier: &'a Dossier, intent: &TurnIntent) -> Vec<Item<'a>> {
    let items = dossier.settings.checklist.iter().zip(&dossier.record.items);
    let output = |key| dossier.notebook.sightings.iter().find(|seen| seen.number == key);
    items
        .filter(|(_, clock)| intent.items.contains(&clock.key))
        .map(|(item, clock)| Item {
            text: &item.text,
            output: output(clock.key).map(|seen| indented(seen.text.trim())),
        })
        .collect()
}

fn observations(dossier: &Dossier, intent: &TurnIntent) -> Vec<Dated> {
    let covered =
        dossier.notebook.observations.iter().filter(|waiting| waiting.number <= intent.observed);
    covered
        .filter_map(|waiting| waiting.observation.as_ref())
        .map(|seen| {
            let separator = if seen.source.is_empty() { "" } else { ": " };
            let text = indented(format!("{}{separator}{}", seen.source, seen.text).trim());
            Dated { at: dossier.owner().local(seen.at.instant()), text }
        })
        .collect()
}

/// The prompt that the agent would get, and the question whether it should.
pub fn decide(dossier: &Dossier, wake: &Wake) -> String {
    let owner = dossier.owner();
    let facts = Facts { reason: wake.reason().name(), ..Facts::of(dossier, owner) };
    format!("{}\n\n{}", wake.prompt, render(dossier, "decide", owner.language, &facts))
}

pub fn sleep(dossier: &Dossier) -> String {
    let owner = dossier.owner();
    let like = dossier.settings.sleep.as_ref().map_or("", |sleep| &sleep.like);
    let question =
        render(dossier, "sleep", owner.language, &Facts { like, ..Facts::of(dossier, owner) });
    format!("{}\n\n{question}", owner.anchor(dossier.now).render(owner.language))
}
