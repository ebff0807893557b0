//! Reads what an agent answered. Raw or broken JSON and reasoning never become something to say.

use daybeat_anchor::silence;
use daybeat_proto::v1::{Task, TaskUpdate, Urgency};
use daybeat_runtime::input::{MAX_TEXT, clip};
use serde_json::{Map, Value};

use super::model_text::Found;
pub use super::model_text::{object_in, visible};

const KEYS: [&str; 11] = [
    "say",
    "urgency",
    "reason",
    "to",
    "thought",
    "concern",
    "propose",
    "tasks",
    "task_update",
    "remind",
    "next_wake",
];
/// The most tasks, updates or reminders in one answer.
const MAX_LISTED: usize = 10;

#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    /// Never blank, and without silence tokens.
    pub say: Option<String>,
    pub urgency: Urgency,
    pub reason: String,
    pub to: String,
    pub thought: String,
    pub concern: String,
    pub propose: String,
    pub tasks: Vec<Task>,
    pub updates: Vec<TaskUpdate>,
    /// Each a time as it was written, and a text.
    pub reminders: Vec<(String, String)>,
    pub next_wake: String,
    /// What was left out of it, and why.
    pub notes: Vec<String>,
}

impl Answer {
    pub fn read(raw: &str) -> Result<Self, String> {
        let text = visible(raw)?;
        let answer = match answer_in(&text)? {
            Some((object, beside)) => Self::from_json(&object, &beside)?,
            None => Self { say: words(&text), ..Self::default() },
        };
        match &answer.say {
            Some(say) if say.len() > MAX_TEXT => Err("it says more than a message's 64 KiB".into()),
            _ => Ok(answer),
        }
    }

    fn from_json(object: &Map<String, Value>, beside: &str) -> Result<Self, String> {
        let field = |key: &str| text_of(object.get(key));
        let say = match object.get("say") {
            Some(Value::String(say)) => sayable(say)?,
            None | Some(Value::Null | Value::Bool(false)) => None,
            Some(_) => return Err("\"say\" must be a string".into()),
        };
        let mut answer = Self {
            // Words around the JSON only introduce it, unless it has no `say` of its own.
            say: if object.contains_key("say") { say } else { sayable(beside)? },
            reason: field("reason"),
            to: field("to"),
            thought: field("thought"),
            concern: field("concern"),
            propose: sayable(&field("propose")).ok().flatten().unwrap_or_default(),
            next_wake: field("next_wake"),
            ..Self::default()
        };
        if object.get("next_wake").is_some_and(Value::is_number) {
            answer.next_wake.push('s');
        }
        match field("urgency").as_str() {
            "" => {}
            typed => match typed.parse() {
                Ok(urgency) => answer.urgency = urgency,
                Err(problem) => {
                    answer.notes.push(format!("urgency: {problem}; it counts as routine"))
                }
            },
        }
        answer.tasks = answer.list(object, "tasks").map(task).collect();
        answer.updates = answer.list(object, "task_update").map(update).collect();
        let reminder = |entry: &Value| (text_of(entry.get("at")), text_of(entry.get("text")));
        answer.reminders = answer.list(object, "remind").map(reminder).collect();
        Ok(answer)
    }

    /// The entries under `key`, which may be one or a list.
    fn list<'a>(
        &mut self,
        object: &'a Map<String, Value>,
        key: &str,
    ) -> impl Iterator<Item = &'a Value> + use<'a> {
        let entries = match object.get(key) {
            Some(Value::Array(entries)) => entries.as_slice(),
            Some(entry) => std::slice::from_ref(entry),
            None => &[],
        };
        if entries.len() > MAX_LISTED {
            self.notes.push(format!("{key}: only the first {MAX_LISTED} were taken"));
        }
        let filled = |entry: &&Value| {
            entry.as_object().map_or(!text_of(Some(entry)).is_empty(), |fields| !fields.is_empty())
        };
        entries.iter().take(MAX_LISTED).filter(filled)
    }
}

fn task(entry: &Value) -> Task {
    let priority = text_of(entry.get("priority")).parse::<daybeat_proto::v1::Priority>();
    Task {
        title: text_of(entry.get("title").or(Some(entry))),
        details: text_of(entry.get("details")),
        priority: priority.unwrap_or_default().into(),
        needs_confirmation: is_yes(entry.get("needs_confirmation")),
        background: is_yes(entry.get("background")),
        ..Task::default()
    }
}

fn update(entry: &Value) -> TaskUpdate {
    let number = |key| text_of(entry.get(key)).trim_matches(['#', '%', ' ']).parse::<f64>().ok();
    // Models also give progress as a fraction, where 1.0 is the whole.
    let has_point = text_of(entry.get("progress")).contains('.');
    let percent =
        |given: f64| if has_point && given <= 1.0 { given * 100.0 } else { given }.round() as u32;
    TaskUpdate {
        id: number("id").unwrap_or_default() as u32,
        progress: number("progress").map(|given| percent(given).min(100)),
        note: clip(&text_of(entry.get("note")), super::tasks::MAX_NOTE),
        result: sayable(&text_of(entry.get("result"))).ok().flatten().unwrap_or_default(),
        done: is_yes(entry.get("done")),
        failed: is_yes(entry.get("failed")),
        ..TaskUpdate::default()
    }
}

pub fn text_of(value: Option<&Value>) -> String {
    match value {
        Some(Value::String(text)) => text.trim().to_owned(),
        Some(Value::Number(number)) => number.to_string(),
        _ => String::new(),
    }
}

pub fn is_yes(value: Option<&Value>) -> bool {
    value.and_then(Value::as_bool).unwrap_or_else(|| {
        ["true", "yes"].iter().any(|yes| text_of(value).eq_ignore_ascii_case(yes))
    })
}

fn words(text: &str) -> Option<String> {
    silence::strip(text).map(|words| words.trim().to_owned())
}

/// JSON that follows a silence token looks like words until the token is gone.
fn answer_in(text: &str) -> Result<Found, String> {
    match object_in(text, &KEYS)? {
        None => object_in(&words(text).unwrap_or_default(), &KEYS),
        found => Ok(found),
    }
}

/// A text from inside the JSON, which is no more to be trusted than the whole.
fn sayable(text: &str) -> Result<Option<String>, String> {
    let text = visible(text)?;
    match answer_in(&text)? {
        Some(_) => Err("what it has to say is itself JSON".into()),
        None => Ok(words(&text)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn said(raw: &str) -> Option<String> {
        Answer::read(raw).unwrap_or_else(|problem| panic!("{raw}: {problem}")).say
    }

    #[test]
    fn nothing_to_say() {
        for raw in [
            "",
            " \n",
            "{}",
            "<THINK>a</THINK>\n",
            "weighing it up</think> NO_REPLY",
            r#"{"say": "HEARTBEAT_OK"}"#,
            r#"{"say": null, "thought": "all calm"}"#,
            "Here is my answer:\n```json\n{\"say\": \"\"}\n```",
            r#"{"thought": "calm"} HEARTBEAT_OK"#,
            r#"HEARTBEAT_OK {"reason": "all calm"}"#,
        ] {
            assert_eq!(said(raw), None, "{raw}");
        }
    }

    #[test]
    fn words_stay_as_they_are() {
        for raw in [
            "[1] The build is red.",
            "[The log](https://example.com/log) shows it.",
            "{name} is not filled in.",
            "The API answered {\"error\": 5}, so I stopped.",
            "The API answered {\"reason\": \"quota\"}, so I stopped.",
            "```sh\nmake test\n```",
            "The model leaks `<think>` tags.",
        ] {
            assert_eq!(said(raw).as_deref(), Some(raw));
        }
    }

    #[test]
    fn json_is_found_wherever_a_model_puts_it() {
        for raw in [
            "\u{feff}{\"say\": \"Red.\"}",
            "```JSON\n{\"urgency\": \"same-day\", \"say\": \"Red.\"}\n```",
            "Sure!\n{ \"say\": \"Red.\" }\nAnything else?",
            "Sure!\n```json\n{\"status\": 1, \"say\": \"Red.\"}\n```",
            "<thinking>{\"say\": \"no\"}</thinking>{\"say\": \"Red.\"}",
            "Red.\n```json\n{\"next_wake\": \"5m\"}\n```",
            r#"{"say": "<think>hm</think>Red. HEARTBEAT_OK"}"#,
        ] {
            assert_eq!(said(raw).as_deref(), Some("Red."), "{raw}");
        }
    }

    #[test]
    fn broken_or_foreign_json_is_a_failure() {
        for raw in [
            r#"{"say": "Red"#,
            "{'say': 'Red'}",
            "{say: \"Red\"}",
            "Here you go: {\"say\": \"Red\", }",
            r#"{"ok": true}"#,
            r#"HEARTBEAT_OK {"ok": true}"#,
            r#"{"say": "[1] NO_REPLY"}"#,
            r#"[{"say": "Red"}]"#,
            "```json\n{\"status\": 1}\n```",
            r#"{"say": {"text": "Red"}}"#,
            r#"{"say": "{\"say\": \"Red\"}"}"#,
            "<think>I should say that",
        ] {
            assert!(Answer::read(raw).is_err(), "{raw}");
        }
        assert!(Answer::read(&"[{\"a\":".repeat(10_000)).is_err());
        let nested = format!(r#"{{"say": "Red", "more": [{}1]}}"#, "{},".repeat(20_000));
        assert!(Answer::read(&nested).unwrap_err().contains("brackets"));
        assert!(Answer::read(&"a".repeat(MAX_TEXT + 1)).is_err());
    }

    #[test]
    fn fields_are_read_as_models_write_them() {
        let answer = Answer::read(
            r##"{"urgency": "asap", "next_wake": 90, "tasks": ["Tidy up", {}], "remind": null,
                "task_update": {"id": "#3", "progress": 0.8, "done": "false"}}"##,
        )
        .unwrap();
        assert_eq!((answer.urgency, answer.notes.len()), (Urgency::Unspecified, 1));
        assert_eq!(answer.next_wake, "90s");
        assert_eq!(answer.tasks, [Task { title: "Tidy up".into(), ..Task::default() }]);
        assert_eq!(
            answer.updates,
            [TaskUpdate { id: 3, progress: Some(80), ..Default::default() }]
        );
        assert!(answer.reminders.is_empty());
        for (given, percent) in [("1.0", 100), ("1", 1)] {
            let answer = Answer::read(&format!(r#"{{"task_update": {{"progress": {given}}}}}"#));
            assert_eq!(answer.unwrap().updates[0].progress, Some(percent));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(4),
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_mixture_leaks_json_or_reasoning(parts in prop::collection::vec(prop::sample::select(vec![
            "<think>SECRET</think>", "{\"say\": \"好\"}", "{\"say\": ", "```json\n", "\n```\n", "好 ", "İ ",
            "}", "[", "NO_REPLY ", "{\"thought\": \"SECRET\"}",
        ]), 0..7)) {
            if let Ok(Answer { say: Some(say), .. }) = Answer::read(&parts.concat()) {
                prop_assert!(!say.contains("SECRET") && !say.contains("\"say\""), "{say}");
            }
        }
    }
}
