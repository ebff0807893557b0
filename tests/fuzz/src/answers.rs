//! What an agent answers to a wake.

use daybeat_anchor::silence;
use daybeat_heartbeat::answer::{Answer, object_in, visible};
use serde_json::{Value, json};

use crate::dreams;

pub fn check(raw: &str) {
    if let Some(said) = silence::strip(raw) {
        assert!(!said.trim().is_empty());
    }
    if let Ok(answer) = Answer::read(raw) {
        check_answer(raw, &answer);
    }
    if let Ok(text) = visible(raw)
        && let Ok(Some((object, _))) = object_in(&text, &dreams::KEYS)
    {
        dreams::check(&Value::Object(object).to_string());
    }
}

fn check_answer(raw: &str, answer: &Answer) {
    assert!(answer.tasks.len().max(answer.updates.len()).max(answer.reminders.len()) <= 10);
    assert!(answer.updates.iter().all(|update| update.progress() <= 100));
    assert_eq!(
        Answer::read(&format!("\u{feff}{raw}\r\n")).as_ref().map(|it| &it.say),
        Ok(&answer.say)
    );
    let Some(say) = &answer.say else { return };
    assert!(silence::strip(say).is_some(), "{say:?} is silence");
    let is_json = serde_json::from_str(say).is_ok_and(|it: Value| it.is_object() || it.is_array());
    assert!(!is_json, "{say:?} is JSON");
    // Words can never carry orders, however often they are wrapped.
    if let Ok(wrapped) = Answer::read(&json!({"say": say}).to_string()) {
        assert_eq!(Answer { say: None, ..wrapped }, Answer::default());
    }
}
