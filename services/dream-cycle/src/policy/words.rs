//! Texts as sets of terms, in English and Chinese, for telling whether two say the same.

use daybeat_anchor::{FindingKind, check_dates, date_relative_words};
use daybeat_calendar::plain;
use daybeat_runtime::input::{clip, one_line};
use jiff::{Timestamp, tz::TimeZone};

/// Chinese characters that carry no subject of their own.
const CHINESE_FILLERS: &str =
    "的了是在我你他她它们們这這那个個和与與吗嗎呢吧啊就都也还還很把被给給请請有说說";

fn is_filler(word: &str) -> bool {
    matches!(
        word,
        "a" | "about"
            | "after"
            | "again"
            | "all"
            | "also"
            | "am"
            | "an"
            | "and"
            | "any"
            | "are"
            | "as"
            | "at"
            | "be"
            | "been"
            | "but"
            | "by"
            | "can"
            | "could"
            | "d"
            | "did"
            | "do"
            | "does"
            | "for"
            | "from"
            | "had"
            | "has"
            | "have"
            | "he"
            | "her"
            | "him"
            | "his"
            | "how"
            | "i"
            | "if"
            | "in"
            | "into"
            | "is"
            | "it"
            | "its"
            | "just"
            | "ll"
            | "m"
            | "me"
            | "my"
            | "of"
            | "on"
            | "or"
            | "our"
            | "please"
            | "re"
            | "s"
            | "she"
            | "should"
            | "so"
            | "that"
            | "the"
            | "their"
            | "them"
            | "then"
            | "there"
            | "they"
            | "this"
            | "to"
            | "us"
            | "ve"
            | "was"
            | "we"
            | "were"
            | "what"
            | "when"
            | "whether"
            | "which"
            | "who"
            | "will"
            | "with"
            | "would"
            | "you"
            | "your"
    )
}

/// Scripts that are written without spaces.
fn is_ideograph(letter: char) -> bool {
    matches!(letter, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..)
        && letter.is_alphanumeric()
}

/// Takes off the commonest English endings, so that "migrated" meets "migration".
fn stem(word: &str) -> &str {
    const ENDINGS: [&str; 12] =
        ["ions", "ings", "ion", "ing", "ies", "ied", "ed", "es", "ly", "s", "e", "y"];
    let shortened = |ending| word.strip_suffix(ending).filter(|stem| stem.len() >= 3);
    let stem = ENDINGS.into_iter().find_map(shortened).unwrap_or(word);
    match stem.as_bytes() {
        [_, _, .., before, last] if before == last && last.is_ascii_alphabetic() => {
            &stem[..stem.len() - 1]
        }
        _ => stem,
    }
}

/// FNV-1a.
fn hash(text: &str) -> u64 {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, mix)
}

/// Hashes of stems and of Chinese characters, sorted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms(Vec<u64>);

impl Terms {
    pub fn of(text: &str) -> Self {
        Self::read(text, false)
    }

    /// Also each pair of Chinese characters, which tells a word from its characters far apart.
    pub fn with_pairs(text: &str) -> Self {
        Self::read(text, true)
    }

    fn read(text: &str, pairs: bool) -> Self {
        let (text, mut terms) = (plain(text), Vec::new());
        let words = text.split(|letter: char| !letter.is_alphanumeric() || is_ideograph(letter));
        terms.extend(words.filter(|word| !word.is_empty() && !is_filler(word)).map(stem).map(hash));
        let mut previous = None;
        for (at, letter) in text.char_indices() {
            let here = is_ideograph(letter).then_some(at);
            if here.is_some() {
                let end = at + letter.len_utf8();
                terms.extend((!CHINESE_FILLERS.contains(letter)).then(|| hash(&text[at..end])));
                terms.extend(previous.filter(|_| pairs).map(|start| hash(&text[start..end])));
            }
            previous = here;
        }
        terms.into_iter().collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, term: u64) -> bool {
        self.0.binary_search(&term).is_ok()
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.0.retain(|term| !other.contains(*term));
        self
    }

    pub fn shared(&self, other: &Self) -> usize {
        self.iter().filter(|term| other.contains(*term)).count()
    }

    /// The share of these terms that `other` has too; 0 if there are none.
    pub fn covered_by(&self, other: &Self) -> f64 {
        self.shared(other) as f64 / self.len().max(1) as f64
    }

    /// The share of the terms of either that both have.
    pub fn likeness(&self, other: &Self) -> f64 {
        let shared = self.shared(other);
        shared as f64 / (self.len() + other.len() - shared).max(1) as f64
    }
}

impl FromIterator<u64> for Terms {
    fn from_iter<I: IntoIterator<Item = u64>>(terms: I) -> Self {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_unstable();
        terms.dedup();
        Self(terms)
    }
}

/// A text's stems and Chinese characters in their order. Two statements are the same only if these are:
/// "not", "to" for "from", or who comes first each makes another.
pub fn wording(text: &str) -> Vec<u64> {
    let text = plain(text);
    let runs = text.split(|letter: char| !letter.is_alphanumeric());
    let words = runs.flat_map(|run| run.split_inclusive(is_ideograph));
    let telling = words.filter(|word| !matches!(*word, "" | "a" | "an" | "the" | "please" | "了"));
    telling.map(|word| if word.is_ascii() { stem(word) } else { word }).map(hash).collect()
}

/// The text on one line, cut to `bytes` with an ellipsis.
pub fn short_line(text: &str, bytes: usize) -> String {
    clip(&one_line(text), bytes)
}

/// One line with its relative words dated. A cut that would part one from its date falls before it.
pub fn dated_line(text: &str, written: Timestamp, zone: &TimeZone, bytes: usize) -> String {
    let mut line = short_line(&date_relative_words(&one_line(text), written, zone), bytes);
    while let Some(undated) = (check_dates(&line, written, zone, None).into_iter())
        .find(|finding| finding.kind == FindingKind::RelativeWord)
    {
        line = format!("{}…", line[..undated.range.start].trim_end());
    }
    line
}

/// Each with its closing mark. Together they are the whole text.
pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let clauses = text.split_inclusive(['\n', '。', '！', '？', '；', '!', '?', ';']);
    clauses.flat_map(|clause| clause.split_inclusive(". "))
}

/// The whole text in parts of at most `bytes`, which end where a sentence does if they can.
pub fn parts(mut text: &str, bytes: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    while text.len() > bytes {
        let head = &text[..text.floor_char_boundary(bytes)];
        let whole = head.len() - sentences(head).last().map_or(0, str::len);
        let (part, rest) = text.split_at(if whole > bytes / 2 { whole } else { head.len() });
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_cut_never_parts_a_word_from_its_date() {
        let line = |bytes| {
            dated_line(
                "Today we plan.\nIt ships tomorrow.",
                Timestamp::UNIX_EPOCH,
                &TimeZone::UTC,
                bytes,
            )
        };
        assert_eq!(line(59), "Today (1970-01-01) we plan. It ships tomorrow (1970-01-02).");
        for bytes in 48..59 {
            assert_eq!(line(bytes), "Today (1970-01-01) we plan. It ships…");
        }
    }

    #[test]
    fn forms_of_a_word_meet() {
        for (one, other) in [
            ("migrated", "Migrations"),
            ("stopping", "stops"),
            ("ＰＲ ２", "pr 2"),
            ("the summaries", "a summary"),
            ("classes", "class"),
            ("我的胃疼", "胃疼了"),
        ] {
            assert_eq!(Terms::of(one), Terms::of(other), "{one}");
        }
        assert!(Terms::of("likes coffee").likeness(&Terms::of("does not like coffee")) < 0.7);
    }

    #[test]
    fn opposites_are_worded_differently() {
        for (one, other) in [
            ("I prefer Slack to email", "I prefer email to Slack"),
            ("Moved to Dublin", "Moved from Dublin"),
            ("I owe him", "He owes me"),
            ("我欠他钱", "他欠我钱"),
        ] {
            assert_ne!(wording(one), wording(other), "{one}");
        }
        assert_eq!(wording("The office moved."), wording("office moves"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(5),
            ..ProptestConfig::default()
        })]

        #[test]
        fn parts_lose_nothing(text in "[a好é. 。\n]{0,300}", bytes in 8..60_usize) {
            let parts = parts(&text, bytes);
            prop_assert!(parts.iter().all(|part| part.len() <= bytes));
            prop_assert_eq!(parts.concat(), text.as_str());
            prop_assert!(short_line(&text, bytes).len() <= bytes);
            prop_assert!(Terms::of(&text).len() <= Terms::with_pairs(&text).len());
        }
    }
}
