//! The file's text, and its problems with the lines on which they stand.

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    path::Path,
};

use daybeat_proto::same_word;
use daybeat_runtime::{Result, input::excerpt};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};
use toml_parser::lexer::TokenKind;
use tonic::Status;

const MAX_MIB: u64 = 8;
/// A running server checks its config, and the memory for that follows these and not the bytes.
const MAX_TOKENS: usize = 1_000_000;
/// Each `.`, `[` or `{` can open a table, which takes 2 KiB or more however short its text.
const MAX_OPENINGS: usize = 30_000;
/// In a larger file only the first error of syntax is told, since collecting them all takes far more.
const MAX_RECOVERED: usize = 256 << 10;
/// More would bury the first, and would not fit in a gRPC error.
const MAX_SHOWN: usize = 20;
const MAX_KEY: usize = 160;

pub fn load(file: &Path) -> Result<String> {
    let advice = "add a large team with `daybeat people import`";
    let text = load_text(file, advice)?;
    let (mut tokens, mut openings) = (0, 0);
    for token in toml_parser::Source::new(&text).lex() {
        use TokenKind::{Dot, LeftCurlyBracket, LeftSquareBracket};
        tokens += 1;
        openings += usize::from(matches!(token.kind(), Dot | LeftSquareBracket | LeftCurlyBracket));
    }
    let excess = if openings > MAX_OPENINGS {
        format!("{MAX_OPENINGS} dots and opening brackets outside strings")
    } else if tokens > MAX_TOKENS {
        format!("{MAX_TOKENS} words, signs and spaces outside strings")
    } else {
        return Ok(text);
    };
    let file = file.display();
    Err(Status::invalid_argument(format!(
        "cannot read {file}: it has more than {excess}; {advice}"
    )))
}

pub fn load_scenario(file: &Path) -> Result<String> {
    load_text(file, "make a large team with `[copies]`")
}

fn load_text(file: &Path, advice: &str) -> Result<String> {
    let read = || {
        let text = io::read_to_string(File::open(file)?.take((MAX_MIB << 20) + 1))?;
        if text.len() as u64 > MAX_MIB << 20 {
            return Err(io::Error::other(format!("it is larger than {MAX_MIB} MiB; {advice}")));
        }
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    };
    read().map_err(|error: io::Error| {
        let problem = match error.kind() {
            io::ErrorKind::InvalidData => "it is not UTF-8 text; save it as UTF-8".to_owned(),
            _ => error.to_string(),
        };
        Status::invalid_argument(format!("cannot read {}: {problem}", file.display()))
    })
}

/// The keys that lead to a table, as they are typed: `["people", "mei"]`.
pub type Place = Vec<String>;

pub struct Source<'a> {
    pub file: &'a Path,
    text: &'a str,
    pub root: DeValue<'a>,
    /// Each with its offset in the text, if it has one.
    problems: Vec<(Option<usize>, String)>,
}

impl<'a> Source<'a> {
    pub fn parse(file: &'a Path, text: &'a str) -> Result<Self> {
        let parsed = match text.len() {
            ..=MAX_RECOVERED => Ok(DeTable::parse_recoverable(text)),
            _ => DeTable::parse(text).map(|root| (root, Vec::new())),
        };
        let (root, errors) = match parsed {
            Ok((root, errors)) => (root.into_inner(), errors),
            Err(first) => (DeTable::default(), vec![first]),
        };
        let mut source = Self { file, text, root: DeValue::Table(root), problems: Vec::new() };
        let mut lines_with_errors = Vec::new();
        for error in errors.iter().take(1000) {
            let offset = error.span().map(|span| span.start);
            let line = offset.map(|offset| line_around(text, offset));
            // Later errors on a line mostly follow from its first.
            if !lines_with_errors.contains(&line) {
                let typed = line.clone().and_then(|line| text.get(line)).unwrap_or_default();
                source.problems.push((offset, explain_syntax(typed, error.message())));
                lines_with_errors.push(line);
            }
        }
        source.finish().map(|()| source)
    }

    pub fn is_empty(&self) -> bool {
        !matches!(&self.root, DeValue::Table(table) if !table.is_empty())
    }

    /// Notes a problem with `field`, a path such as `channels[0].url`, of the table at `place`.
    pub fn blame(&mut self, place: &[String], field: &str, problem: &str) {
        let offset = self.offset_of(place, field);
        let key = place.iter().map(String::as_str).chain([field]).filter(|part| !part.is_empty());
        let key = excerpt(&key.collect::<Vec<_>>().join("."), MAX_KEY);
        self.problems.push((offset, format!("{key}: {problem}")));
    }

    /// The line of `field`, a path from the top of the file.
    pub fn line_of(&self, field: &str) -> Option<usize> {
        self.offset_of(&[], field).map(|offset| self.line_at(offset))
    }

    fn offset_of(&self, place: &[String], field: &str) -> Option<usize> {
        let steps = field.split(['.', '[', ']']).filter(|step| !step.is_empty());
        let (mut value, mut offset) = (&self.root, None);
        for step in place.iter().map(String::as_str).chain(steps) {
            match child(value, step) {
                Some((at, inner)) => (value, offset) = (inner.get_ref(), Some(at)),
                // A single item may stand for a list.
                None if step == "0" => {}
                None => break,
            }
        }
        offset
    }

    fn line_at(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
    }

    /// Notes a service's refusal of the table at `place`.
    pub fn blame_refusal(&mut self, place: &[String], refusal: &Status) {
        let (field, problem) = field_and_problem(refusal);
        self.blame(place, field, problem);
    }

    /// Fails if any problem has been noted.
    pub fn finish(&mut self) -> Result<()> {
        if self.problems.is_empty() {
            return Ok(());
        }
        self.problems.sort();
        let file = self.file.display();
        let mut lines: Vec<_> = (self.problems.iter().take(MAX_SHOWN))
            .map(|(offset, problem)| match offset {
                Some(offset) => format!("{file}:{}: {problem}", self.line_at(*offset)),
                None => format!("{file}: {problem}"),
            })
            .collect();
        if self.problems.len() > MAX_SHOWN {
            lines.push(format!("{file}: and {} more", self.problems.len() - MAX_SHOWN));
        }
        Err(Status::invalid_argument(lines.join("\n")))
    }
}

/// Services word their refusals as "field.path: problem". The field is empty if this one names none.
pub fn field_and_problem(refusal: &Status) -> (&str, &str) {
    let named = refusal.message().split_once(": ").filter(|(field, _)| !field.contains(' '));
    named.unwrap_or(("", refusal.message()))
}

fn child<'v, 'a>(value: &'v DeValue<'a>, step: &str) -> Option<(usize, &'v Spanned<DeValue<'a>>)> {
    match value {
        DeValue::Array(items) => {
            items.get(step.parse::<usize>().ok()?).map(|item| (item.span().start, item))
        }
        DeValue::Table(table) => (table.get_key_value(step))
            .or_else(|| table.iter().find(|(key, _)| same_word(key.get_ref(), step)))
            .map(|(key, item)| (key.span().start, item)),
        _ => None,
    }
}

fn line_around(text: &str, offset: usize) -> Range<usize> {
    let (before, after) = text.split_at(text.floor_char_boundary(offset));
    let start = before.rfind('\n').map_or(0, |end| end + 1);
    start..before.len() + after.find('\n').unwrap_or(after.len())
}

/// The parser's message, with the likely fix. The line is not shown, since it may hold a secret.
fn explain_syntax(line: &str, message: &str) -> String {
    let assignment = line.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
    let is_key = |key: &str| key.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
    let assignment = assignment.filter(|(key, _)| is_key(key));
    let fix = match assignment {
        _ if message.contains("duplicate") => "; keep one",
        _ if line.contains(['“', '”', '‘', '’']) => {
            "; use straight quotes (\"), not curly ones"
        }
        _ if line.contains(['\u{a0}', '\u{3000}']) => {
            "; the line has a no-break or wide space, so type its spaces again"
        }
        _ if line.contains(['，', '＝', '【']) => "; outside text, use ASCII punctuation",
        _ if message.contains("unquoted key") => "; put the key in quotes",
        Some((_, value)) if !value.starts_with(['"', '\'', '[', '{']) => {
            "; put the value in quotes"
        }
        Some((_, value)) if value.contains('\\') => {
            "; put text with a backslash in 'single quotes'"
        }
        _ => "",
    };
    match assignment {
        Some((key, _)) => format!("{}: {message}{fix}", excerpt(key, MAX_KEY)),
        None => format!("{message}{fix}"),
    }
}
