//! A CSV file of people, as spreadsheets save it.

use std::collections::{HashMap, HashSet};

use daybeat_calendar::closest;
use daybeat_proto::v1::Person;
use daybeat_runtime::input::excerpt;

use super::profile::{alias_key, mail_alias};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
const TOTALS: [&str; 6] = ["total", "totals", "grand total", "summe", "合计", "总计"];
/// Titles and notes may take up this many rows above the header.
const MAX_TITLE_ROWS: usize = 30;
const MAX_COLUMNS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Column {
    Id,
    Name,
    GivenName,
    FamilyName,
    Mail,
    TimeZone,
    Region,
    Language,
    QuietHours,
    WorkHours,
    WorkDays,
    TrackPresence,
    Shared,
    Aliases,
    /// An id at a service, which becomes an alias with this prefix.
    Account(&'static str),
}

/// Headings in lower case, with only their letters.
const HEADINGS: [(Column, &[&str]); 19] = [
    (Column::Id, &["id", "personid", "userid", "username", "login", "账号", "用户名"]),
    (Column::Name, &["name", "fullname", "displayname", "姓名", "名字"]),
    (Column::GivenName, &["firstname", "givenname"]),
    (Column::FamilyName, &["lastname", "familyname", "surname"]),
    (Column::Mail, &["email", "mail", "emailaddress", "mailaddress", "workemail", "邮箱", "郵箱"]),
    (Column::TimeZone, &["timezone", "zone", "tz", "时区", "時區"]),
    (Column::Region, &["region", "holidayregion", "country", "countrycode", "地区", "地區"]),
    (Column::Language, &["language", "lang", "locale", "语言", "語言"]),
    (Column::QuietHours, &["quiethours", "免打扰时间"]),
    (Column::WorkHours, &["workhours", "workinghours", "officehours", "工作时间", "工作時間"]),
    (Column::WorkDays, &["workdays", "workingdays", "工作日"]),
    (Column::TrackPresence, &["trackpresence"]),
    (Column::Shared, &["shared", "sharedchannel"]),
    (Column::Aliases, &["aliases", "alias", "别名"]),
    (Column::Account("slack"), &["slack", "slackid"]),
    (Column::Account("telegram"), &["telegram", "telegramid"]),
    (Column::Account("feishu"), &["feishu", "feishuid", "飞书"]),
    (Column::Account("discord"), &["discord", "discordid"]),
    (Column::Account("pagerduty"), &["pagerduty", "pagerdutyid"]),
];

/// The line of the file, and what is wrong there.
pub type Fault = (usize, String);

#[derive(Default)]
pub struct Sheet {
    pub rows: Vec<Row>,
    pub ignored_columns: Vec<String>,
    pub faults: Vec<Fault>,
}

/// Only what the row states, since a file can have 100,000 rows and a whole profile is large.
#[derive(Default)]
pub struct Row {
    pub line: usize,
    /// With no id, the person goes by their mail address.
    pub id: String,
    pub mail: String,
    texts: Vec<(Field, String)>,
    aliases: Vec<String>,
    track_presence: Option<bool>,
    shared: Option<bool>,
}

type Field = fn(&mut Person) -> &mut String;

impl Row {
    /// A blank cell keeps what the person has, and aliases are added to theirs.
    pub fn lay_over(&self, person: &mut Person) {
        for (field, stated) in &self.texts {
            field(person).clone_from(stated);
        }
        person.track_presence = self.track_presence.or(person.track_presence);
        person.shared = self.shared.unwrap_or(person.shared);
        let held: HashSet<_> = person.aliases.iter().map(|alias| alias_key(alias)).collect();
        person
            .aliases
            .extend(self.aliases.iter().filter(|it| !held.contains(&alias_key(it))).cloned());
    }
}

/// An error is one that keeps the whole file from being read.
pub fn read(text: &str) -> Result<Sheet, String> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (separator, header_line, headings) = find_header(&text).ok_or(
        "has no header row; it needs a column headed id or email, with others such as name and time_zone",
    )?;
    let mut sheet = Sheet::default();
    let columns =
        columns(&headings, &mut sheet).map_err(|fault| format!("line {header_line}: {fault}"))?;
    for (line, cells) in records(&text, separator).skip_while(|(line, _)| *line <= header_line) {
        match cells {
            // Files that were joined repeat their header.
            Ok(cells) if cells == headings || names_nobody(&cells) => {}
            cells => match cells.and_then(|cells| row(line, &columns, cells)) {
                Ok(row) => sheet.rows.push(row),
                Err(fault) => sheet.faults.push((line, fault)),
            },
        }
    }
    if sheet.rows.is_empty() && sheet.faults.is_empty() {
        return Err(format!("has no people under the header on line {header_line}"));
    }
    Ok(sheet)
}

/// An empty row, or one of totals.
fn names_nobody(cells: &[String]) -> bool {
    let mut filled = cells.iter().filter(|cell| !cell.is_empty());
    filled
        .next()
        .is_none_or(|first| TOTALS.contains(&first.trim_end_matches(':').to_lowercase().as_str()))
        && filled.all(|cell| !cell.contains(char::is_alphabetic))
}

type Cells = Result<Vec<String>, String>;

/// The trimmed cells of each record, with the line on which it begins.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (usize, Cells)> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader =
        builder.has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    std::iter::from_fn(move || {
        let start = reader.position().clone();
        // Text in memory cannot fail to be read.
        reader.read_record(&mut record).ok().filter(|&found| found)?;
        let raw = text.get(start.byte() as usize..reader.position().byte() as usize)?;
        let blank_lines = raw.len() - raw.trim_start_matches('\n').len();
        let cells = if raw.trim().contains('\n') && raw.matches('"').count() % 2 == 1 {
            Err("has a quotation mark that is never closed".to_owned())
        } else {
            Ok(record.iter().map(trim).collect())
        };
        Some((start.line() as usize + blank_lines, cells))
    })
}

fn trim(cell: &str) -> String {
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}');
    cell.trim_matches(is_blank).to_owned()
}

/// Of the first rows under each separator, the one that names the most columns and who a row is.
fn find_header(text: &str) -> Option<(u8, usize, Vec<String>)> {
    let candidates = SEPARATORS.into_iter().flat_map(|separator| {
        let rows = records(text, separator).take(MAX_TITLE_ROWS + 1);
        rows.filter_map(move |(line, cells)| Some((separator, line, cells.ok()?)))
    });
    let known = |cells: &[String]| cells.iter().filter_map(|cell| column(cell)).collect::<Vec<_>>();
    candidates
        .filter(|(_, _, cells)| {
            known(cells).iter().any(|it| matches!(it, Column::Id | Column::Mail))
        })
        .min_by_key(|(_, line, cells)| {
            std::cmp::Reverse((known(cells).len(), std::cmp::Reverse(*line), cells.len()))
        })
}

fn column(heading: &str) -> Option<Column> {
    if heading.is_empty() {
        return None;
    }
    // A heading may explain itself, as in "Time zone (IANA)".
    let name = heading.split(['(', '（', '[']).next()?.to_lowercase();
    let name: String = name.chars().filter(|c| c.is_alphanumeric()).collect();
    HEADINGS.iter().find(|(_, spellings)| spellings.contains(&&*name)).map(|(column, _)| *column)
}

fn columns(headings: &[String], sheet: &mut Sheet) -> Result<Vec<Option<Column>>, String> {
    if headings.iter().filter(|heading| !heading.is_empty()).count() > MAX_COLUMNS {
        return Err(format!("has more than {MAX_COLUMNS} columns"));
    }
    let mut columns: Vec<_> = headings.iter().map(|heading| column(heading)).collect();
    let mut seen = HashSet::new();
    for (heading, column) in headings.iter().zip(&columns).filter(|(it, _)| !it.is_empty()) {
        let heading = excerpt(heading, 60);
        // Among short words, too many are one slip apart.
        let long = HEADINGS
            .iter()
            .flat_map(|(_, spellings)| *spellings)
            .copied()
            .filter(|it| it.len() > 7 && it.is_ascii());
        let meant = closest(&heading, long).and_then(|meant| Some((meant, self::column(meant)?)));
        match (column, meant) {
            (Some(column), _) if !seen.insert(*column) => {
                return Err(format!(
                    "the column {heading:?} says the same as an earlier one; remove one of them"
                ));
            }
            (None, Some((meant, column)))
                if !columns.contains(&Some(column)) && is_slip(&heading, meant) =>
            {
                return Err(format!(
                    "the column {heading:?} is unknown; head it {meant:?} or something unlike that"
                ));
            }
            (None, _) => sheet.ignored_columns.push(heading),
            _ => {}
        }
    }
    columns.truncate(
        headings.iter().rposition(|heading| !heading.is_empty()).map_or(0, |last| last + 1),
    );
    Ok(columns)
}

/// "Last login" is near "last name", but a slip of the fingers keeps nearly all the letters.
fn is_slip(heading: &str, meant: &str) -> bool {
    let heading = heading.to_lowercase();
    meant.chars().filter(|&letter| !heading.contains(letter)).count() <= 1
}

fn row(line: usize, columns: &[Option<Column>], cells: Vec<String>) -> Result<Row, String> {
    if cells.iter().skip(columns.len()).any(|cell| !cell.is_empty()) {
        return Err(
            "has more cells than the header; put quotes around a cell that holds the separator"
                .into(),
        );
    }
    let mut row = Row { line, ..Row::default() };
    let mut name_parts = [String::new(), String::new()];
    for (column, cell) in columns.iter().zip(cells).filter(|(_, cell)| !cell.is_empty()) {
        match column {
            None => {}
            Some(Column::Id) => row.id = cell,
            Some(Column::Name) => row.texts.push((|it| &mut it.name, cell)),
            Some(Column::GivenName) => name_parts[0] = cell,
            Some(Column::FamilyName) => name_parts[1] = cell,
            Some(Column::TimeZone) => row.texts.push((|it| &mut it.time_zone, cell)),
            Some(Column::Region) => row.texts.push((|it| &mut it.region, cell)),
            Some(Column::Language) => row.texts.push((|it| &mut it.language, cell)),
            Some(Column::QuietHours) => row.texts.push((|it| &mut it.quiet_hours, cell)),
            Some(Column::WorkHours) => row.texts.push((|it| &mut it.work_hours, cell)),
            Some(Column::WorkDays) => row.texts.push((|it| &mut it.work_days, cell)),
            Some(Column::TrackPresence) => {
                row.track_presence = Some(truth("track_presence", &cell)?)
            }
            Some(Column::Shared) => row.shared = Some(truth("shared", &cell)?),
            Some(Column::Mail) => {
                row.mail = address(&cell)?;
                row.aliases.push(mail_alias(&row.mail));
            }
            Some(Column::Aliases) => {
                let aliases = cell.split([',', ';', '|', '\n']).map(trim);
                row.aliases.extend(aliases.filter(|alias| !alias.is_empty()));
            }
            Some(Column::Account(service)) => row.aliases.push(account(service, &cell)?),
        }
    }
    row.aliases.sort();
    let name = trim(&name_parts.join(" "));
    if !name.is_empty() {
        // It comes first, so that a column with the whole name wins.
        row.texts.insert(0, (|it| &mut it.name, name));
    }
    if row.id.is_empty() && row.mail.is_empty() {
        return Err("has no id or email".into());
    }
    Ok(row)
}

fn truth(field: &str, cell: &str) -> Result<bool, String> {
    match &*cell.to_lowercase() {
        "true" | "yes" | "y" | "1" | "on" | "x" | "wahr" | "vrai" | "是" => Ok(true),
        "false" | "no" | "n" | "0" | "off" | "falsch" | "faux" | "否" => Ok(false),
        _ => Err(format!("{field}: {:?} is neither yes nor no", excerpt(cell, 40))),
    }
}

fn address(cell: &str) -> Result<String, String> {
    let address = cell.rsplit('<').next().unwrap_or(cell).trim_end_matches('>').to_lowercase();
    let address = address.trim_start_matches("mailto:");
    let is_one = cell.matches('@').count() == 1 && address.contains('@');
    if !is_one || address.contains(char::is_whitespace) {
        return Err(format!("email: {:?} is not one mail address", excerpt(cell, 70)));
    }
    Ok(address.to_owned())
}

fn account(service: &str, cell: &str) -> Result<String, String> {
    let prefix = format!("{service}:");
    let id = cell.strip_prefix(&prefix).unwrap_or(cell);
    let id = match service {
        "telegram" | "discord" => whole_number(id),
        _ => {
            id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)).then(|| id.to_owned())
        }
    };
    let problem = match cell.to_lowercase().contains("e+") {
        true => {
            "may have lost digits to a spreadsheet; format the column as text and type it again"
        }
        false => "is not an id there; leave the cell blank if the person has none",
    };
    id.map(|id| prefix + &id).ok_or_else(|| format!("{service}: {:?} {problem}", excerpt(cell, 40)))
}

/// Undoes a spreadsheet's formatting, as in "47,110,001" and "47110001.0".
fn whole_number(cell: &str) -> Option<String> {
    let cell = daybeat_calendar::plain(cell);
    if let Some((mantissa, exponent)) = cell.split_once("e+") {
        let (units, decimals) = mantissa.split_once(['.', ','])?;
        let has_every_digit = exponent.parse() == Ok(decimals.len());
        return format!("{units}{decimals}")
            .parse::<i64>()
            .ok()
            .filter(|_| has_every_digit)
            .map(|it| it.to_string());
    }
    let whole =
        [".0", ",0", ".00", ",00"].iter().find_map(|zero| cell.strip_suffix(zero)).unwrap_or(&cell);
    let groups: Vec<_> = whole.split([',', '.', ' ', '\'']).collect();
    let number: i64 = groups.concat().parse().ok()?;
    groups.iter().skip(1).all(|group| group.len() == 3).then(|| number.to_string())
}

/// Rows that are sound by themselves, but name the same person or alias as an earlier one. Each
/// is its line, id and aliases.
pub fn clashes<'a>(rows: impl Iterator<Item = (usize, &'a String, &'a [String])>) -> Vec<Fault> {
    let mut lines = HashMap::new();
    let clash = |(line, id, aliases): (usize, &String, &[String])| {
        [id].into_iter().chain(aliases).find_map(|name| {
            let first = *lines.entry(alias_key(name)).or_insert(line);
            (first != line).then(|| (line, format!("{name:?} is on line {first} too; keep one")))
        })
    };
    rows.filter_map(clash).collect()
}
