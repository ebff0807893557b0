//! Generated requests and files. `edition` changes a file, so that reading it again is not idle.

use std::time::Duration;

use daybeat_tests::now;
use serde_json::{Value, json};

use crate::prose::{ZONES, paragraph, sentence, title};

const REGIONS: [&str; 5] = ["US-CA", "BR", "DE-BY", "IN", "CN"];
const HOURS: [&str; 3] = ["09:00-18:00", "08:00-16:30", "10:00-19:00"];
const NAMES: [&str; 6] = ["Ana Souza", "林梅", "Jonas Müller", "Priya Nair", "Zoë O'Neil", "Lee"];

fn nth(choices: &[&'static str], number: u32) -> &'static str {
    choices[number as usize % choices.len()]
}

/// An MCP tool's arguments as the request of an rpc, which has to name the agent.
pub fn by_scout(mut arguments: Value) -> Value {
    arguments["agent"] = "scout".into();
    arguments
}

/// A routine message from `scout`.
pub fn message(to: &str, number: u32) -> Value {
    json!({
        "agent": "scout",
        "to": to,
        "text": paragraph(number),
        "topic": nth(&["", "", "build", "billing", "support"], number),
        "needs_decision": number.is_multiple_of(17),
        "idempotency_key": format!("{to}-{number}"),
    })
}

/// Turns of a conversation that ends now, 17 minutes apart.
pub fn transcript(lines: u32) -> Vec<Value> {
    let line = |number: u32| {
        let at = now() - (lines - number) * Duration::from_mins(17);
        let speaker = nth(&["Mei", "agent"], number);
        json!({"at": at.to_string(), "speaker": speaker, "text": sentence(number)})
    };
    (0..lines).map(line).collect()
}

/// Meetings in several zones, whole days, and a short series with an exception, over 20 months.
pub fn calendar(events: u32, edition: u32) -> String {
    let event = |number: u32| {
        let day = |later: u32| {
            (now() + (number * 7 % 600 + later) * Duration::from_hours(24)).strftime("%Y%m%d")
        };
        let (zone, hour) = (nth(&ZONES, number), 8 + number % 9);
        let at = |name, later, hour| {
            format!(
                "{name};TZID={zone}:{}T{hour:02}{:02}00\r\n",
                day(later),
                (number + edition) % 60
            )
        };
        let meeting = at("DTSTART", 0, hour) + &at("DTEND", 0, hour + 1);
        let times = match number % 50 {
            0 => format!("DTSTART;VALUE=DATE:{}\r\nDTEND;VALUE=DATE:{}\r\n", day(0), day(2)),
            1..=4 => format!("{meeting}RRULE:FREQ=WEEKLY;COUNT=6\r\n{}", at("EXDATE", 14, hour)),
            _ => meeting,
        };
        let summary: String = title(number).chars().take(20).collect();
        format!(
            "BEGIN:VEVENT\r\nUID:{number}@example.com\r\nDTSTAMP:20260101T000000Z\r\n\
             {times}SUMMARY:{summary}\r\nEND:VEVENT\r\n"
        )
    };
    let events: String = (0..events).map(event).collect();
    format!(
        "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//Daybeat//bench//EN\r\n\
         {events}END:VCALENDAR\r\n"
    )
}

/// The people `staff0`, `staff1` and so on.
pub fn staff_list(people: u32, edition: u32) -> String {
    let row = |number| {
        let (name, hours) = (nth(&NAMES, number + edition), nth(&HOURS, number + edition));
        let (zone, region) = (nth(&ZONES, number), nth(&REGIONS, number));
        format!("staff{number},{name},staff{number}@example.com,{zone},{region},{hours}\r\n")
    };
    "ID,Name,E-mail,Time Zone,Region,Work Hours\r\n".to_owned()
        + &(0..people).map(row).collect::<String>()
}

/// Each person has an agent.
pub fn config(people: u32, edition: u32) -> String {
    let pair = |number| {
        let (zone, region) = (nth(&ZONES, number), nth(&REGIONS, number));
        let (hours, goal) = (nth(&HOURS, number + edition), json!(sentence(number + edition)));
        format!(
            "[people.user{number}]\ntime_zone = '{zone}'\nregion = '{region}'\n\
             work_hours = '{hours}'\n\n\
             [agents.helper{number}]\nowner = 'user{number}'\ngoals = [{goal}]\n\
             jobs = [{{ id = 'brief', cron = '0 11 * * 1-5', prompt = 'Write the brief.' }}]\n\n"
        )
    };
    (0..people).map(pair).collect()
}
