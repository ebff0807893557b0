//! Reads the answers of the decide and sleep stages.

use daybeat_calendar::parse_duration;
use daybeat_proto::v1::TurnReason;
use daybeat_runtime::{Result, input::clip, outbound::Failure};
use serde_json::{Map, Value};

use super::{
    answer::{is_yes, text_of},
    model_text::{object_in, visible},
    sleep::Advice,
};

fn fields(text: &str, keys: &[&str]) -> Result<Map<String, Value>, Failure> {
    let found = object_in(&visible(text)?, keys)?;
    Ok(found.ok_or_else(|| format!("it did not answer with JSON that has {:?}", keys[0]))?.0)
}

/// Why the decide stage is against a check that has this `reason`. If it failed, the rules decide.
pub fn objection_in(
    answer: Result<String, Failure>,
    reason: TurnReason,
    notes: &mut Vec<String>,
) -> Option<String> {
    match answer.and_then(|text| read_verdict(&text)) {
        Ok((wake, why)) => (!wake).then_some(why),
        Err(failure) => {
            let note = format!("the decide stage failed, so the rules decided: {failure}");
            notes.push(clip(&note, 600));
            (reason == TurnReason::Decider).then(|| "it failed, and no rule gave a reason".into())
        }
    }
}

fn read_verdict(text: &str) -> Result<(bool, String), Failure> {
    let words = visible(text)?.to_lowercase();
    match words.split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default() {
        "yes" | "true" | "是" => return Ok((true, String::new())),
        "no" | "false" | "否" => return Ok((false, String::new())),
        _ => {}
    }
    let verdict = fields(text, &["wake", "reason"])?;
    let wake = verdict.get("wake").ok_or_else(|| "its answer has no \"wake\"".to_owned())?;
    Ok((is_yes(Some(wake)), text_of(verdict.get("reason"))))
}

/// The lengths under the first and the last of `keys`. A number counts seconds.
pub fn read_advice(text: &str, keys: &[&str]) -> Result<Advice, Failure> {
    let advice = fields(text, keys)?;
    let length = |key: &str| {
        let unit = if advice.get(key).is_some_and(Value::is_number) { "s" } else { "" };
        parse_duration(&(clip(&text_of(advice.get(key)), 64) + unit))
            .map_err(|error| format!("{key}: {error}"))
    };
    let (first, last) = (length(keys[0])?, length(keys[keys.len() - 1])?);
    Ok((first.min(last), first.max(last)))
}
