//! Tells a date from the same words in a name, a saying, a habit or a duration.
//!
//! A wrong date does more harm than a missing one, so mixed evidence means no date.

mod habits;
mod identifiers;
mod names;
mod sayings;

use std::ops::Range;

use jiff::civil::Weekday;

use super::phrase::{Form, Phrase};
use super::tense::{self, sentence_after, sentence_before};
use super::vocabulary::{month_named, number_named, weekday_named};
use crate::dates::listed;
use crate::dates::meaning::{Direction, Meaning};

const DETERMINERS: &str = "the a an my your his its our their every each any one per whose";
const DEADLINE_LEADS: &str = "by before until till til due through thru eta deadline";
const DAY_LEADS: &str = "on by before until till til due since from for to after of";
const BEFORE_NAMED_WEEKDAY: &str = "black cyber good easter palm ash super fat shrove maundy holy giving patch taco \
    casual happy blue bloody manic freaky ruby throwback meatless tgi man girl first second third fourth other \
    following previous preceding same that typical";
const AFTER_NAMED_WEEKDAY: &str =
    "school roast best blues scaries quarterback quarterbacks quarterbacking driver";
/// What shows that "in three days" looks ahead from now, and is not how long something takes.
const PENDING: &str = "will ll should let please remind is are am m re s due back again out up see expect expires \
    expire ends starts start begins launches launch opens closes arrives arriving ships renews leaves leave leaving \
    lands returns resumes completes finishes goes going have has need needs i we";

pub struct Context<'a> {
    pub text: &'a str,
    pub starts: &'a [usize],
    pub words: &'a [&'a str],
    /// The phrase, in words and in bytes.
    pub phrase: Range<usize>,
    pub bytes: Range<usize>,
}

impl Context<'_> {
    pub fn is_about_a_date(&self, phrase: &Phrase<'_>) -> bool {
        let (previous, next) = (self.previous(), self.next());
        let is_date = match phrase.form {
            Form::DayWord => !self.is_figurative(),
            Form::Pointed => !self.is_one_of_a_series(),
            Form::BareWeekday => self.is_one_weekday(),
            Form::Deadline => self.is_one_deadline(),
            Form::Counted => !self.ends_a_number(),
            Form::In => !self.is_duration(phrase.meaning),
            Form::Within => {
                self.says_before("will ll please need") && !listed("of after from", next)
            }
            Form::Stretch => {
                let is_counted = self.own().len() > 3
                    || self.own()[0] != "the"
                    || !listed("last next", self.own()[1]);
                // Not "it shows the last 30 days" or "batteries last two weeks".
                let is_subject = !is_word(previous) || listed("and but so these", previous);
                !listed("of before after", next)
                    && (is_counted && is_subject
                        || listed("in over for within during from spent", previous))
            }
            Form::Overnight => {
                !is_word(next)
                    && tense::of(self.before(), &[]) == Some(Direction::Past)
                    && !self.says_before(
                        "become became happen built change changed sensation success famous",
                    )
            }
            Form::Definite => {
                (listed(DEADLINE_LEADS, previous) || listed("on over since for to", previous))
                    && (!is_word(next)
                        || listed(
                            "at and or but so if to we i you because instead please with",
                            next,
                        ))
                    && !self.is_habit()
            }
        };
        is_date
            && !(self.is_part_of_identifier()
                || self.is_name(phrase.form)
                || self.is_in_a_saying()
                || self.is_timeless(phrase.form))
    }

    /// "Monday's review" may lie on either side of now, unless a verb says which.
    pub fn leaves_direction_open(&self) -> bool {
        self.next() == "'"
            && !listed("for before until", self.previous())
            && tense::of(self.before(), self.after()) != Some(Direction::Past)
            && !sentence_after(self.after()).contains(&"will")
    }

    /// Whether a weekday here would have to agree with a date beside it.
    pub fn may_label_a_date(&self) -> bool {
        self.is_capitalised(self.phrase.start) && self.range_partner().is_none()
    }

    fn before(&self) -> &[&str] {
        &self.words[..self.phrase.start]
    }

    fn own(&self) -> &[&str] {
        &self.words[self.phrase.clone()]
    }

    fn after(&self) -> &[&str] {
        &self.words[self.phrase.end..]
    }

    fn previous(&self) -> &str {
        self.before().last().unwrap_or(&"")
    }

    fn next(&self) -> &str {
        self.after().first().unwrap_or(&"")
    }

    fn says_before(&self, list: &str) -> bool {
        sentence_before(self.before()).iter().any(|word| listed(list, word))
    }

    fn says_after(&self, list: &str) -> bool {
        sentence_after(self.after()).iter().any(|word| listed(list, word))
    }

    fn says(&self, list: &str) -> bool {
        self.says_before(list) || self.says_after(list)
    }

    /// Where the sentence lies, in words.
    fn sentence(&self) -> Range<usize> {
        self.phrase.start - sentence_before(self.before()).len()
            ..self.phrase.end + sentence_after(self.after()).len()
    }

    /// Someone who speaks of their own affairs usually means a real day.
    fn is_personal(&self) -> bool {
        self.says("i we my our us please")
    }

    /// "66,000 years ago", "1 200 days ago", "two hundred and five days ago", "one point five days ago".
    fn ends_a_number(&self) -> bool {
        let are_digits = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        let is_a_group = self.own()[0].len() == 3 && are_digits(self.own()[0]);
        match self.before() {
            [.., "hundred" | "thousand"] | [.., "hundred" | "thousand", "and"] => true,
            [.., whole, "point"] => *whole != "a" && number_named(whole).is_some(),
            [.., group] if is_a_group && group.len() <= 3 && are_digits(group) => true,
            _ => matches!(
                self.text.as_bytes()[..self.bytes.start],
                [.., b'0'..=b'9', b',' | b'.' | b'\'']
            ),
        }
    }

    /// "The last week of March", "our last night in Rome".
    fn is_one_of_a_series(&self) -> bool {
        let is_coming = listed("coming upcoming", self.own()[0]);
        let is_verb_or_noun =
            self.own().last().is_some_and(|word| listed("sat sun wed fall march may", word))
                && self.own()[0] == "this"
                && !self.is_capitalised(self.phrase.end - 1)
                && self.own() != ["this", "fall"];
        match self.own()[0] {
            "this" => is_verb_or_noun,
            // "She is coming Friday" and "the coming Friday" are both dates.
            _ if is_coming => false,
            _ => {
                listed(DETERMINERS, self.previous()) && self.next() != "'"
                    || self.next() == "of"
                    || (self.own().contains(&"day") && listed("delivery shipping", self.next()))
            }
        }
    }

    /// The weekday at the other end of "Monday to Friday".
    fn range_partner(&self) -> Option<Weekday> {
        let is_link = |word| listed("to through thru - – —", word);
        let named = |word: &&str| weekday_named(word);
        match (self.before(), self.after()) {
            (_, [link, day, ..]) if is_link(link) && named(day).is_some() => named(day),
            ([.., day, link], _) if is_link(link) => named(day),
            (before, after) => after.first().and_then(named).or(before.last().and_then(named)),
        }
    }

    fn is_one_weekday(&self) -> bool {
        let (previous, next, name) = (self.previous(), self.next(), self.own()[0]);
        let has_time =
            self.own().len() > 1 || next.starts_with(|c: char| c.is_ascii_digit()) || next == "at";
        let has_lead = listed(DAY_LEADS, previous);
        let is_clear = match name {
            "sat" | "sun" | "wed" | "mon" | "thu" => {
                (self.is_capitalised(self.phrase.start)
                    && (has_time || has_lead && !self.is_capitalised(self.phrase.end)))
                    || (listed("on by until till", previous) && name != "sun")
            }
            _ => true,
        };
        let is_working_week =
            self.range_partner().zip(weekday_named(name)).is_some_and(|(other, own)| {
                let mut ends = [own, other].map(Weekday::to_monday_one_offset);
                ends.sort_unstable();
                matches!(ends, [1, 5..=7] | [4, 7]) && !self.says_before("out off away ooo")
            });
        let is_general = matches!(
            self.after(),
            ["comes" | "follows" | "means" | "count" | "counts", ..]
                | ["the", "13", ..]
                | ["of", ..]
        ) || (matches!(
            self.before(),
            [.., "week" | "weeks", "start" | "starts" | "begin" | "begins", "on"]
        )) || matches!(self.before(), [.., "comes", "after" | "before"]);
        is_clear
            && !(is_working_week || is_general || self.is_habit() || self.is_opening_time())
            && !(listed(DETERMINERS, previous)
                || previous == "in" && !self.says_before("come comes coming be am m is re check"))
            && !(listed(BEFORE_NAMED_WEEKDAY, previous) && self.is_directly_modified())
            && !listed(AFTER_NAMED_WEEKDAY, next)
    }

    /// "That Friday" is some other Friday, but "confirm that Friday works" is the coming one.
    fn is_directly_modified(&self) -> bool {
        self.previous() != "that" || !listed("works is ' will would suits", self.next())
    }

    fn is_one_deadline(&self) -> bool {
        let is_saying = self.before().ends_with(&["at", "the"])
            && self.own() == ["end", "of", "the", "day"]
            && (self.next() == ","
                || sentence_before(self.before()).len() <= 3
                || !self.says_before("will ll"));
        let is_attribute = is_word(self.next())
            && !listed(
                "at and or but so if to we i you please in for with is at unless because",
                self.next(),
            );
        let has_lead = listed(DEADLINE_LEADS, self.previous());
        // "End of the month" needs no preposition, while "EOM" and "year-end" have other uses.
        let is_spelt_out = self.own().contains(&"of")
            && !self.text[self.bytes.clone()].contains('-')
            || self.own().contains(&"in");
        let is_clear = has_lead
            || is_spelt_out && (self.own().contains(&"the") || !is_attribute)
            || !is_attribute
                && (listed("at for around :", self.previous())
                    || listed("eod eow midweek", self.own()[0]));
        let has_own_date = match self.after().strip_prefix(&["on"]).unwrap_or(self.after()) {
            [year, "-", ..] => year.len() == 4,
            [word, ..] => month_named(word).is_some() || *word == "of",
            [] => false,
        };
        is_clear && !(is_saying || has_own_date || self.is_habit())
    }

    /// "Built in three days", "twice in a week", "seven days in a week".
    fn is_duration(&self, meaning: Meaning) -> bool {
        let previous = self.previous();
        // "Exam in 3 days!"
        let is_note = sentence_before(self.before()).len() <= 2 && !is_word(self.next());
        let is_estimate = self.own().iter().any(|word| listed("to - –", word));
        tense::of(self.before(), &[]) == Some(Direction::Past)
            || (is_word(previous) && !is_note && !self.says_before(PENDING))
            || (is_estimate && !self.says_before("will ll should i we your"))
            || listed("once twice times time days hours minutes seconds weeks months", previous)
            || listed("of '", self.next())
            || (self.says_before("time worst best biggest highest lowest largest can")
                && !self.says_before("will ll i we let"))
            || (meaning == Meaning::days(1) && self.own()[1] != "1" && !self.says_before("will ll"))
            || self.is_habit()
    }
}

/// Whether the words hold one of the comma-separated runs of words.
fn holds_any(words: &[&str], runs: &str) -> bool {
    runs.split(", ").any(|run| {
        let first = run.split(' ').next();
        (0..words.len()).filter(|&at| Some(words[at]) == first).any(|at| {
            let mut rest = words[at..].iter();
            run.split(' ').all(|word| rest.next() == Some(&word))
        })
    })
}

/// A plural, or a verb such as "sleeps".
fn has_s_ending(word: &str) -> bool {
    word.len() > 3
        && word.ends_with('s')
        && !["ss", "us", "is"].iter().any(|end| word.ends_with(end))
}

fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic())
}
