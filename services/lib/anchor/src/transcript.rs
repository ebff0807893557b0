//! Conversations in which every line carries its time and every change of date is marked.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::Language;
use crate::words::{is_line_break, label, local_date, local_time};

/// Starts each further line of a speaker's text, so that only Daybeat ever writes at the margin.
const CONTINUATION: &str = "\n  | ";

/// Keeps outside text off the margin, where it could pass for a line of Daybeat's own.
pub fn indented(text: &str) -> String {
    text.replace("\r\n", "\n").replace(is_line_break, CONTINUATION)
}

/// One thing that someone said.
#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub at: Timestamp,
    pub speaker: &'a str,
    pub text: &'a str,
}

/// A conversation, oldest line first, as it is read at `now`.
#[derive(Debug, Clone, Copy)]
pub struct Transcript<'a> {
    pub lines: &'a [Line<'a>],
    pub now: Timestamp,
    pub zone: &'a TimeZone,
    pub language: Language,
}

impl Transcript<'_> {
    /// The anchored text of each line, followed by a marker if the date changes after it.
    ///
    /// A line whose text is already anchored comes out the same, with its marker brought up to date.
    pub fn anchored_lines(&self) -> impl DoubleEndedIterator<Item = String> {
        (0..self.lines.len())
            .map(|index| self.stamped(&self.lines[index]) + &self.marker_after(index))
    }

    pub fn render(&self) -> String {
        self.anchored_lines().collect::<Vec<_>>().join("\n")
    }

    /// The newest lines that fit in `max_bytes`, under a note of how many were left out.
    ///
    /// If even the newest is too long, its end is cut. If not even its time fits, the result is empty.
    pub fn render_newest(&self, max_bytes: usize) -> String {
        let mut kept = Vec::new();
        let mut size = 0;
        for line in self.anchored_lines().rev() {
            size += line.len() + usize::from(!kept.is_empty());
            if size > max_bytes {
                size -= line.len() + usize::from(!kept.is_empty());
                break;
            }
            kept.push(line);
        }
        while size + self.omission(self.lines.len() - kept.len()).len() > max_bytes
            && let Some(oldest) = kept.pop()
        {
            size = size.saturating_sub(oldest.len() + 1);
        }
        if kept.is_empty() {
            return self.newest_cut_to(max_bytes).unwrap_or_default();
        }
        kept.reverse();
        self.omission(self.lines.len() - kept.len()) + &kept.join("\n")
    }

    fn newest_cut_to(&self, max_bytes: usize) -> Option<String> {
        let (newest, older) = self.lines.split_last()?;
        let (above, below) = (self.omission(older.len()), self.marker_after(older.len()));
        let room = max_bytes.checked_sub(above.len() + '…'.len_utf8() + below.len())?;
        let line = self.stamped(newest);
        (room >= self.stamp(newest).len())
            .then(|| format!("{above}{}…{below}", &line[..line.floor_char_boundary(room)]))
    }

    fn stamp(&self, line: &Line<'_>) -> String {
        format!("[{}] {}: ", local_time(line.at, self.zone, self.language), label(line.speaker))
    }

    fn stamped(&self, line: &Line<'_>) -> String {
        let stamp = self.stamp(line);
        let unmarked = match line.text.rsplit_once('\n') {
            Some((said, last))
                if last.starts_with(self.marker_opening()) && last.ends_with(" ---") =>
            {
                said
            }
            _ => line.text,
        };
        let is_anchored = unmarked.starts_with(&stamp)
            && unmarked
                .match_indices(is_line_break)
                .all(|(at, _)| unmarked[at..].starts_with(CONTINUATION));
        if is_anchored {
            return unmarked.to_owned();
        }
        stamp + &indented(line.text)
    }

    fn marker_opening(&self) -> &'static str {
        self.language.pick("--- The date changes to ", "--- 日期变为 ")
    }

    fn marker_after(&self, index: usize) -> String {
        let next = self.lines.get(index + 1).map_or(self.now, |line| line.at);
        let [above, below] =
            [self.lines[index].at, next].map(|at| self.zone.to_datetime(at).date());
        if above == below {
            return String::new();
        }
        let opening = self.marker_opening();
        let [above, below] = [above, below].map(|date| local_date(date, self.language));
        match self.language {
            Language::En => {
                format!("\n{opening}{below}. Just above, \"today\" is another day: {above} ---")
            }
            Language::Zh => format!("\n{opening}{below}。上文的“今天”是另一天：{above} ---"),
        }
    }

    fn omission(&self, count: usize) -> String {
        match (count, self.language) {
            (0, _) => String::new(),
            (_, Language::En) => format!("--- Earlier lines left out: {count} ---\n"),
            (_, Language::Zh) => format!("--- 已省略更早的 {count} 条 ---\n"),
        }
    }
}
