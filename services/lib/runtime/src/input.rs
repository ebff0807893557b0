//! Checks that every service makes on what callers send.

use std::fmt::Display;

use tonic::Status;

use crate::Result;

/// The most text in one message, utterance or prompt.
pub const MAX_TEXT: usize = 64 * 1024;
/// The largest request.
pub const MAX_REQUEST: usize = 1024 * 1024;
/// The longest key, topic, name or subject.
pub const MAX_LABEL: usize = 256;

/// A 400 that reads "field: problem". `field` is a path such as `channels[0].webhook.url`, by which
/// the config reader finds the line.
pub fn invalid(field: impl Display, problem: impl Display) -> Status {
    Status::invalid_argument(format!("{field}: {problem}"))
}

/// Checks the id of a person, agent or job.
pub fn check_id(field: &str, id: &str) -> Result<()> {
    if id.is_empty() {
        return Err(invalid(field, "is required"));
    }
    let fits = id.starts_with(char::is_alphanumeric)
        && id.chars().count() <= 64
        && id.chars().all(|letter| letter.is_alphanumeric() || "-_.@".contains(letter));
    if fits {
        return Ok(());
    }
    let rule =
        "use up to 64 letters, digits, '-', '_', '.' and '@', starting with a letter or digit";
    Err(invalid(field, format_args!("{:?} is not a valid id; {rule}", excerpt(id, 70))))
}

/// Whether `text` is 1 to 64 ASCII letters, digits, '-' and '_', as outside services want of a name.
pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
}

pub fn check_size(field: impl Display, text: &str, limit: usize) -> Result<()> {
    if text.len() <= limit {
        return Ok(());
    }
    let in_kib = if limit >= 1024 { format!(" ({} KiB)", limit / 1024) } else { String::new() };
    Err(invalid(
        field,
        format_args!("is {} bytes long, and the limit is {limit}{in_kib}", text.len()),
    ))
}

/// A request's `page_size`, with its default and its limit.
pub fn page_size(asked: u32) -> usize {
    if asked == 0 { 50 } else { asked.min(1000) as usize }
}

pub fn bad_page_token() -> Status {
    invalid("page_token", "is not one that this list gave out")
}

/// The number in a page token, or `None` for the first page.
pub fn page_token(token: &str) -> Result<Option<u64>> {
    // Stores count in signed numbers, so no list gives out a larger one.
    let number = || u64::try_from(token.parse::<i64>().ok()?).ok();
    (!token.is_empty()).then(|| number().ok_or_else(bad_page_token)).transpose()
}

/// Where a walk through a table goes on.
pub fn cursor_of(token: &str) -> Result<u64> {
    page_token(token).map(Option::unwrap_or_default)
}

/// The words of `text` with single spaces between them, and no control characters.
pub fn one_line(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// At most `bytes` of `text`, counting the ellipsis that it ends with if it was cut.
pub fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))])
}

/// The first line of `text`, cut to `chars` characters.
pub fn excerpt(text: &str, chars: usize) -> String {
    let line = text.trim_start().lines().next().unwrap_or_default().trim_end();
    match line.char_indices().nth(chars) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_letters_and_kept_to_one_line() {
        assert_eq!([clip("早上好", 9), clip("早上好", 8)], ["早上好", "早…"]);
        assert_eq!(one_line(" a\r\n\u{1b}b\u{2028}c\0"), "a b c");
    }

    #[test]
    fn a_page_token_is_empty_or_a_number_that_a_store_can_hold() {
        assert_eq!([page_token("").unwrap(), page_token("7").unwrap()], [None, Some(7)]);
        for token in ["-1", "x", "9223372036854775808"] {
            assert!(page_token(token).is_err(), "{token}");
        }
    }
}
