//! Forgiveness for how people type.

/// The known word that `typed` is most likely a slip for, if any is near enough to suggest.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = letters_and_digits(typed);
    let length = typed.chars().count();
    let allowed_slips = (length / 3).clamp(1, 3);
    known
        .into_iter()
        .filter_map(|word| {
            let candidate = letters_and_digits(word);
            // Spares the quadratic comparison for text of any length.
            if candidate.chars().count().abs_diff(length) > allowed_slips {
                return None;
            }
            let slips = strsim::osa_distance(&typed, &candidate);
            (slips <= allowed_slips && slips < length).then_some((slips, word))
        })
        .min_by_key(|&(slips, _)| slips)
        .map(|(_, word)| word)
}

/// Those alone, in lower case.
pub fn letters_and_digits(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Lower case, single spaces, and ASCII for what word processors and Chinese keyboards produce.
pub fn plain(text: &str) -> String {
    let ascii = |c: char| match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' | '~' | '～' | '〜' => '-',
        '、' => ',',
        '！'..='｝' => char::from_u32(u32::from(c) - 0xFEE0).unwrap_or(c),
        _ => c,
    };
    let text: String = text.chars().map(ascii).flat_map(char::to_lowercase).collect();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Digits alone: `str::parse` would also take a sign.
pub(crate) fn number<T: std::str::FromStr>(digits: &str) -> Option<T> {
    digits.bytes().all(|b| b.is_ascii_digit()).then(|| digits.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_what_is_near() {
        let known = ["time_zone", "quiet_hours", "work_hours", "id"];
        assert_eq!(closest("TimeZone", known), Some("time_zone"));
        assert_eq!(closest("quite_hours", known), Some("quiet_hours"));
        assert_eq!(closest("colour", known), None);
        assert_eq!(closest("i", known), None);
        assert_eq!(closest("", known), None);
    }
}
