use std::fs;

use daybeat_gateway::config::check;

use crate::support::assemble;

/// The lines of the error, each from its line number on.
async fn problems(text: impl AsRef<[u8]>) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("team.toml");
    fs::write(&file, text).unwrap();
    let error = check(&file, assemble).await.unwrap_err();
    error.message().lines().map(|line| line.split_once("team.toml:").unwrap().1.into()).collect()
}

fn assert_begin(actual: &[String], expected: &[&str]) {
    let fits = |(actual, expected): (&String, &&str)| actual.starts_with(expected);
    assert!(actual.len() == expected.len() && actual.iter().zip(expected).all(fits), "{actual:#?}");
}

#[tokio::test]
async fn all_problems_are_listed_with_their_lines_and_no_follow_on_ones() {
    let text = r#"[people.mei]
time_zone = "UTC+8"
Quiet-Hours = "late"

[people."a.b"]
timezon = "UTC"
policy.online_for = "soon"
policy.max_held = "many"

[agents.scout]
owner = "mei"
target.pull = {}
jobs = [
  { id = "a", cron = "0 9 * * *", prompt = "Hi" },
  { id = "b", cron = "often", prompt = "Hi" },
]

[agents.typo]
owner = "a.b"
target.command.run = "python3 scout.py"

[agent.x]
"#;
    assert_begin(
        &problems(text).await,
        &[
            "2: people.mei.time_zone: ",
            "3: people.mei.quiet_hours: ",
            "6: people.a.b.timezon: unknown key; did you mean \"time_zone\"?",
            "7: people.a.b.policy.online_for: ",
            "8: people.a.b.policy.max_held: must be a whole number",
            "15: agents.scout.jobs[1].cron: ",
            "20: agents.typo.target.command.run: no shell splits this",
            "22: agent: unknown section; did you mean \"agents\"?",
        ],
    );
}

#[tokio::test]
async fn mistakes_of_form_get_their_fix() {
    let cases: [(&[u8], &str, &str); 8] = [
        (b"[people.mei]\nquiet_hours = 23:00-08:00", "2: quiet_hours: ", "put the value in quotes"),
        ("[people.mei]\nname = “Mei”".as_bytes(), "2: name: ", "use straight quotes"),
        (b"[people.mei]\n[people.mei]", "2: ", "keep one"),
        (b"[[people]]\nid = 'mei'", "1: people: ", "[people.ID]"),
        (b"[people.mei]\nid = 'ana'", "2: people.mei.id: ", "leave it out"),
        (b"[team]\ntime-zone = 'UTC'\ntime_zone = 'UTC'", "3: team.time_zone: ", "given twice"),
        (b"[people.mei]\nchannels.webhook = 'hush'", "2: people.mei.channels[0]", "such as url"),
        (b"\xff\xfe[\0", " ", "save it as UTF-8"),
    ];
    for (text, start, fix) in cases {
        let found = problems(text).await;
        assert_begin(&found, &[start]);
        assert!(found[0].contains(fix) && !found[0].contains("hush"), "{found:?}");
    }
}

#[tokio::test]
async fn absurd_files_get_a_short_answer() {
    for text in [format!("a = {}", "[".repeat(30_000)), format!("{}a = 1", "a.".repeat(30_000))] {
        assert!(problems(text).await.concat().len() < 1000);
    }
    let many: String = (0..100).map(|n| format!("people.p{n}.colour = 1\n")).collect();
    assert_eq!(problems(many).await.last().unwrap(), " and 80 more");
}

#[tokio::test]
async fn a_large_file_has_only_its_first_error_of_syntax_told_and_a_huge_one_is_not_read() {
    assert_begin(&problems(format!("[team]\n{}", "= =\n".repeat(70_000))).await, &["2: "]);
    assert_begin(&problems("#".repeat((8 << 20) + 1)).await, &[" it is larger than 8 MiB"]);
    assert_begin(&problems("= =\n".repeat(250_001)).await, &[" it has more than 1000000 words"]);
    let wordy = format!("colour = '{}'", "a.b ".repeat(400_000));
    assert_begin(&problems(wordy).await, &["1: colour"]);
    assert_begin(&problems("a.b = [{}]\n".repeat(10_001)).await, &[" it has more than 30000 dots"]);
}

#[tokio::test]
async fn what_cannot_be_seen_in_a_file_is_named() {
    let told = problems("[team]\ntime_zone\u{a0}= 'UTC'").await;
    assert!(told[0].starts_with("2: ") && told[0].contains("no-break"), "{told:?}");
    let empty = tempfile::NamedTempFile::new().unwrap();
    assert!(check(empty.path(), assemble).await.unwrap().warnings[0].contains("no tables"));
}
