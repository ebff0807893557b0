//! Finds, in what a model wrote, the part that is meant to be read and the JSON object in it.

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

/// Other programs' JSON has these too.
const EVERYDAY_KEYS: [&str; 2] = ["reason", "to"];
const REASONING: [&str; 4] = ["think", "thinking", "thought", "reasoning"];
/// Each object or list that is read takes several hundred bytes.
const MAX_BRACKETS: usize = 20_000;

/// The text without the reasoning blocks that some models write. A tag inside a JSON string or
/// inline code is only mentioned.
pub fn visible(raw: &str) -> Result<String, String> {
    let raw = raw.trim_start_matches('\u{feff}').trim();
    if raw.starts_with('{') && is_json(raw) {
        return Ok(raw.to_owned());
    }
    let mut text = raw.to_owned();
    for name in REASONING {
        let (open, close) = (format!("<{name}>"), format!("</{name}>"));
        let lower = text.to_ascii_lowercase();
        let find = |tag: &str, from: usize| {
            let places = lower[from..].match_indices(tag).map(|(at, _)| from + at);
            places.into_iter().find(|at| !lower[..*at].ends_with('`'))
        };
        // Some chat templates write the opening tag themselves, so only the closing one comes back.
        let mut rest = find(&close, 0)
            .filter(|end| find(&open, 0).is_none_or(|start| *end < start))
            .map_or(0, |end| end + close.len());
        let mut kept = String::new();
        while let Some(start) = find(&open, rest) {
            kept.push_str(&text[rest..start]);
            let end =
                lower[start..].find(&close).ok_or("it stops in the middle of its reasoning")?;
            rest = start + end + close.len();
        }
        text = kept + &text[rest..];
    }
    Ok(text.trim().to_owned())
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Refuses JSON that would take far more memory to read than its length suggests.
pub fn check_brackets(json: &[u8]) -> Result<(), String> {
    if json.iter().filter(|byte| matches!(byte, b'{' | b'[')).count() > MAX_BRACKETS {
        return Err(format!("its JSON opens more than {MAX_BRACKETS} brackets"));
    }
    Ok(())
}

pub type Found = Option<(Map<String, Value>, String)>;

/// The JSON object with one of `keys` that the text is or holds, and the words beside it. It is an
/// error if the text is, or sets out to be, any other JSON.
pub fn object_in(text: &str, keys: &[&str]) -> Result<Found, String> {
    let bare = unfenced(text);
    let start = if opens_json(bare) {
        Some(text.len() - text.trim_start_matches(|letter| !"{[".contains(letter)).len())
    } else {
        let opens_answer = |at: &usize| {
            let inside = text[at + 1..].trim_start().trim_start_matches(['"', '\'']);
            let after = |key: &&str| {
                inside.strip_prefix(key).map(|rest| rest.trim_start_matches(['"', '\'', ' ']))
            };
            keys.iter().filter_map(after).any(|rest| rest.starts_with(':'))
        };
        let opened = text.match_indices('{').map(|(at, _)| at).find(opens_answer);
        // An answer may also begin with a key of the model's own.
        let quoted = format!("\"{}\":", keys[0]);
        opened.or_else(|| text[..text.find(&quoted)?].find('{'))
    };
    let Some(start) = start else { return Ok(None) };

    check_brackets(&text.as_bytes()[start..])?;
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
    let value = values.next().unwrap_or(Ok(Value::Null));
    let object = match value.map_err(|error| format!("its JSON is broken: {error}"))? {
        Value::Object(object) => object,
        _ => return Err("it is JSON, but not an object".into()),
    };
    if !object.is_empty() && !keys.iter().any(|key| object.contains_key(*key)) {
        return Err(format!("it is JSON with none of the keys {}", keys.join(", ")));
    }
    // Words that quote another program's error are words.
    let tells = |key: &&str| !EVERYDAY_KEYS.contains(key) && text.contains(&format!("\"{key}\""));
    if !opens_json(bare) && !keys.iter().any(tells) {
        return Ok(None);
    }
    let before = text[..start].trim_end().trim_end_matches("json").trim_end_matches('`');
    let after = text[start + values.byte_offset()..].trim_start().trim_start_matches('`');
    Ok(Some((object, format!("{} {}", before.trim(), after.trim()))))
}

fn unfenced(text: &str) -> &str {
    let Some(inside) = text.strip_prefix("```") else { return text };
    inside.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()).trim_start()
}

/// "[SILENT]", "[1] A note" and "{name} is due" are words.
fn opens_json(text: &str) -> bool {
    let second = text.get(1..).unwrap_or_default().trim_start();
    match text.chars().next() {
        Some('{') => second.is_empty() || second.starts_with(['"', '\'', '}']),
        Some('[') => second.starts_with('{') || is_json(text),
        _ => false,
    }
}
