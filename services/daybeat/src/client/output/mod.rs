//! All that the client prints. Text is made harmless here and styled afterwards, so no command can
//! let an escape sequence through.

mod clock;
mod harmless;
mod table;

use std::{
    fmt::Write as _,
    io::{self, Write as _},
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use serde::Serialize;

pub use self::{clock::Clock, table::Table};
pub use daybeat_gateway::words;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WAITING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

pub struct Out {
    json: bool,
    stdout: String,
    stderr: String,
}

/// Runs a command, then prints what it had to say and any error.
pub fn print(json: bool, command: impl FnOnce(&mut Out) -> Result<()>) -> ExitCode {
    let mut out = Out { json, stdout: String::new(), stderr: String::new() };
    let outcome = command(&mut out);
    let outcome = outcome.and(out.flush());
    if let Err(error) = &outcome {
        let cause = harmless::line(&super::api::explain(error));
        let _ = writeln!(out.stderr, "{BAD}error:{BAD:#} {cause}");
    }
    // There is nowhere left to report this one's failure.
    let _ = anstream::stderr().write_all(out.stderr.as_bytes());
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

impl Out {
    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Writes what has been printed so far, so that a long output is not held in memory.
    pub fn flush(&mut self) -> Result<()> {
        let (mut stdout, text) = (anstream::stdout(), std::mem::take(&mut self.stdout));
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    pub fn json_line(&mut self, item: &impl Serialize) -> Result<()> {
        Ok(writeln!(self.stdout, "{}", harmless::json(&serde_json::to_string(item)?))?)
    }

    /// Prints `reply` as JSON if that was asked for, and else as `in_words` tells it.
    pub fn show(&mut self, reply: &impl Serialize, in_words: impl FnOnce(&mut Self)) -> Result<()> {
        if self.json {
            self.stdout = harmless::json(&serde_json::to_string_pretty(reply)?) + "\n";
        } else {
            in_words(self);
        }
        Ok(())
    }

    pub fn styled(&mut self, style: Style, line: impl AsRef<str>) {
        let line = harmless::line(line.as_ref());
        let _ = writeln!(self.stdout, "{style}{}{style:#}", line.trim_end());
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.styled(PLAIN, line);
    }

    /// What to do next.
    pub fn hint(&mut self, line: impl AsRef<str>) {
        self.styled(FAINT, line);
    }

    /// An empty line, unless nothing has been printed yet.
    pub fn gap(&mut self) {
        if !self.stdout.is_empty() {
            self.stdout.push('\n');
        }
    }

    /// Lines of someone's own, marked so that none can pass for Daybeat's.
    pub fn quote(&mut self, text: &str) {
        for line in harmless::text(text.trim_end()).lines() {
            let _ = writeln!(self.stdout, "  {FAINT}│{FAINT:#} {line}");
        }
    }

    /// Lines that are the command's whole product.
    pub fn text(&mut self, text: &str) {
        let _ = writeln!(self.stdout, "{}", harmless::text(text.trim_end()));
    }

    /// A label and its value; nothing if the value is empty.
    pub fn field(&mut self, label: &'static str, value: impl AsRef<str>) {
        self.fields(label, [value]);
    }

    pub fn fields(
        &mut self,
        mut label: &'static str,
        values: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        for value in values.into_iter().filter(|value| !value.as_ref().is_empty()) {
            let value = harmless::line(value.as_ref());
            let _ = writeln!(self.stdout, "  {FAINT}{label:<13}{FAINT:#}{value}");
            label = "";
        }
    }

    /// A remark on standard error, where a script that takes the output does not get it.
    pub fn aside(&mut self, line: impl AsRef<str>) {
        let _ = writeln!(self.stderr, "{}", harmless::line(line.as_ref()));
    }

    pub fn warn(&mut self, line: impl AsRef<str>) {
        let _ =
            writeln!(self.stdout, "{WAITING}warning:{WAITING:#} {}", harmless::line(line.as_ref()));
    }
}

/// "mei, ana, jonas and 2 others".
pub fn few(ids: &[&str]) -> String {
    match ids.split_at_checked(3) {
        Some((first, rest @ [_, ..])) => {
            format!("{} and {}", first.join(", "), counted(rest.len() as u64, "other"))
        }
        _ => ids.join(", "),
    }
}

/// "1 message", "2 messages".
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// The parts that are not empty.
pub fn joined(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let parts = parts.into_iter().filter(|part| !part.as_ref().is_empty());
    parts.map(|part| part.as_ref().to_owned()).collect::<Vec<_>>().join(", ")
}

/// `text` if `condition` holds, and else nothing.
pub fn if_so(condition: bool, text: impl Into<String>) -> String {
    if condition { text.into() } else { String::new() }
}

pub fn or<'a>(text: &'a str, otherwise: &'a str) -> &'a str {
    if text.is_empty() { otherwise } else { text }
}

/// A clause as a sentence of its own.
pub fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
