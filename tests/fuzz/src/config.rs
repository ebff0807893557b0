//! The config file, as far as its rehearsal, and scenarios, as far as their script.

use std::path::Path;

use daybeat::{serve::assemble, simulate};
use daybeat_gateway::config::{self, Source};
use daybeat_proto::same_word;
use daybeat_runtime::{Clock, Result};
use serde_json::Value;
use tonic::Code;

use crate::setting::{self, block_on};

const FILE: &str = "/no-such-folder/fuzz.toml";

pub fn check(text: &str) {
    let Err(refusal) = block_on(read(text)) else { return };
    assert_eq!(refusal.code(), Code::InvalidArgument, "{refusal}");
    // Each problem has a line of its own, which points into the file.
    for problem in refusal.message().lines() {
        let rest = problem.strip_prefix(FILE).unwrap_or_else(|| panic!("{:?}", refusal.message()));
        if let Some(Ok(line)) = rest.split(':').nth(1).map(str::parse) {
            assert!((1..=text.split('\n').count()).contains(&line), "{problem}");
        }
    }
}

async fn read(text: &str) -> Result<()> {
    let mut source = Source::parse(Path::new(FILE), text)?;
    let sections = source.sections();
    let is_scenario = sections.contains_key("start");
    let is_contained = !reaches_outside(&sections.into());
    if is_scenario && is_contained {
        return simulate::prepare(&mut source, &Default::default()).await.map(drop);
    }
    let plan = config::plan(&mut source);
    source.finish()?;
    if is_contained && !source.is_empty() {
        let clock = Clock::stopped_at(setting::of(text).1);
        config::rehearse_alone(&mut source, &plan, clock, assemble).await?;
    }
    Ok(())
}

/// Whether a rehearsal could read one of this machine's files or variables.
fn reaches_outside(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("file:") || text.contains("env:"),
        Value::Array(items) => items.iter().any(reaches_outside),
        Value::Object(fields) => fields.iter().any(|(key, value)| {
            same_word(key, "file") || same_word(key, "config") || reaches_outside(value)
        }),
        _ => false,
    }
}
