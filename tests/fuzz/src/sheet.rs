//! CSV files of people.

use daybeat_presence_tracker::sheet::{self, Sheet};
use daybeat_proto::v1::Person;

pub fn check(text: &str) {
    let Ok(sheet) = sheet::read(text) else { return };
    let lines = 2..=text.split(['\n', '\r']).count();
    assert!(sheet.rows.is_sorted_by(|above, below| above.line < below.line));
    assert!(sheet.rows.iter().all(|row| lines.contains(&row.line)));
    assert!(sheet.faults.iter().all(|(line, _)| lines.contains(line)));
    assert!(sheet.rows.iter().all(|row| !row.id.is_empty() || row.mail.contains('@')));
    if !text.contains('\r') {
        let on_windows = sheet::read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        assert_eq!((people(&on_windows), &on_windows.faults), (people(&sheet), &sheet.faults));
    }
}

/// Importing a row again changes nothing.
fn people(sheet: &Sheet) -> Vec<Person> {
    let people = sheet.rows.iter().map(|row| {
        let mut person = Person::default();
        row.lay_over(&mut person);
        let once = person.clone();
        row.lay_over(&mut person);
        assert_eq!(person, once);
        person
    });
    people.collect()
}
