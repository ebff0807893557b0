use std::{fs, io::ErrorKind, net::TcpListener, path::Path};

use crate::support::{SMALL, Site, contains, succeeded};

/// From Tuesday's midnight in Shanghai.
const A_DAY: &str = "start = 2027-01-05\nend = \"24h\"\n";
const AT_0314: &str = "[[message]]\nat = \"03:14\"\ntext = \"Done.\"\n";

fn with_sample(name: &str) -> Site {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/examples/scenarios");
    with(&fs::read_to_string(samples.join(name)).unwrap())
}

fn with(scenario: &str) -> Site {
    let site = Site::idle();
    fs::write(site.path("s.toml"), scenario).unwrap();
    site
}

/// What it prints, with its columns closed up.
fn simulate(site: &Site, options: &str) -> String {
    let output = site.command(&format!("simulate s.toml {options}")).output().unwrap();
    println!("{}", String::from_utf8_lossy(&output.stdout));
    let said = succeeded(output);
    let lines = said.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.map(|line| line + "\n").collect()
}

fn fails(site: &Site, status: i32, parts: &[&str]) {
    let output = site.command("simulate s.toml").output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{said}");
    contains(&said, parts);
}

#[test]
fn eleven_silent_days_are_told_and_compared_with_a_timer() {
    contains(
        &simulate(&with_sample("eleven-silent-days.toml"), ""),
        &[
            "Wed 08-11 09:00 +08 mei delivered: a digest of 17 messages",
            "Thu 08-12 10:00 +08 mei is in standby",
            "Sat 08-21 10:00 +08 mei delivered on return: a digest of 209 messages",
            "\ninterruptions 10 264\nat night 0 99\noutside work hours 1 184\n",
            " 528\nlongest wait 8 d 16 h none\n",
            "6 expectations held.",
        ],
    );
}

#[test]
fn the_other_samples_meet_their_expectations_and_repeat() {
    for name in ["refund-at-0314.toml", "companions-day.toml", "three-zones.toml"] {
        let (site, page) = (with_sample(name), "--html page.html");
        let run = || (simulate(&site, page), fs::read(site.path("page.html")).unwrap());
        let first = run();
        contains(&first.0, &["expectations held."]);
        assert!(first == run(), "{name} went another way the second time");
    }
}

#[test]
fn copies_make_a_crowd() {
    let site = with_sample("large-team.toml");
    let month = fs::read_to_string(site.path("s.toml")).unwrap();
    let hour = month.replace("\"30d\"", "\"1h\"").replace("03-01 00:00", "03-01 00:30");
    fs::write(site.path("s.toml"), hour).unwrap();
    // The timer calls each of 300 agents twice.
    contains(&simulate(&site, ""), &["\nberlin-2 ", "and 88 more", " 600\n", "held."]);
    contains(&simulate(&site, "-p shanghai-30"), &["shanghai-brief-30 “Morning brief 1.”"]);
}

#[test]
fn another_seed_rolls_other_dice() {
    let site = with(&format!("{A_DAY}{AT_0314}spread = \"12h\"{SMALL}"));
    let run =
        |seed| simulate(&site, &format!("--seed {seed}")).replace(&format!("seed {seed}"), "");
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn an_unmet_expectation_is_status_1_with_its_line() {
    let expectations = r#"[[expect]]
at_night = 0
delivered_at = "08:00"
longest_wait = "under 5h"
held_by = "spacing"
[[expect]]
text = "mistyped"
at_night = 0
"#;
    fails(
        &with(&format!("{A_DAY}{expectations}{AT_0314}{SMALL}")),
        1,
        &[
            "ok      at night 0",
            "found Tue 2027-01-05 09:00 (s.toml:5)",
            "found 5 h 46 min (s.toml:6)",
            "found quiet hours (s.toml:7)",
            "found no such message (s.toml:10)",
            "4 of 5 expectations failed.",
        ],
    );
}

#[test]
fn a_wrong_scenario_is_status_2_with_its_line() {
    for (lines, error) in [
        ("sed = 3", "s.toml:3: sed: unknown key; did you mean \"seed\"?"),
        ("title = A day", "s.toml:3: title: "),
        ("config = \"gone.toml\"", "s.toml:3: config: cannot read gone.toml"),
        ("[people.ana]\ntime_zone = \"CST\"", "s.toml:4: people.ana.time_zone: "),
        ("[copies]\nmay = 3", "s.toml:4: copies.may: there is no such person"),
        ("[[activity]]\nperson = \"meii\"\nat = \"9:00\"", ":4: activity[0].person: there is no"),
        ("[[activity]]\ntext = \"Hi\"", "s.toml:3: activity[0]: needs exactly one of at, every"),
        (
            "[[activity]]\nat = \"2027-02-01 09:00\"",
            ":4: activity[0].at: Mon 2027-02-01 09:00 is out",
        ),
        ("[[activity]]\nevery = \"0s\"", "s.toml:4: activity[0].every: must be at least 1s"),
        ("[[seen]]\nevery = \"1h\"\nchance = 20", "s.toml:5: seen[0].chance: must be from 0 to 1"),
        ("[[message]]\nat = \"9:00\"", "s.toml:3: message[0].text: is required"),
        ("[[message]]\nat = \"9:00\"\ntext = 1\nurgency = \"critical\"", ":3: message[0].reason: "),
        ("[[answer]]\nsay = \"Hi\"", "s.toml:3: answer[0].agent: has no target"),
        ("[[answer]]\njob = \"brief\"", "s.toml:4: answer[0].job: is none of the agent's jobs"),
        ("[[expect]]\nperson = \"mei\"", "s.toml:3: expect[0]: expects nothing"),
        ("[[expect]]\nat_night = \"few\"", "s.toml:4: expect[0].at_night: must be a whole number"),
    ] {
        fails(&with(&format!("{A_DAY}{lines}\n{SMALL}")), 2, &[error]);
    }
    fails(
        &with(&format!("start = \"9:00\"\nend = \"1d\"{SMALL}")),
        2,
        &[":1: start: must have a date"],
    );
    fails(&with(&format!("start = 2027-01-05\nend = \"400d\"{SMALL}")), 2, &[":2: end: must be"]);

    let site = with(&format!("{A_DAY}config = \"team.toml\""));
    fs::write(site.path("team.toml"), SMALL.replace("Shanghai", "Atlantis")).unwrap();
    fails(&site, 2, &["team.toml:3: people.mei.time_zone"]);
}

#[test]
fn a_scenario_is_laid_over_the_config_however_it_was_saved() {
    let scenario = r#"config = "team/daybeat.toml"
[People.mei]
Work-Hours = "11-19"
[calendars.leave]
feed.file = "leave.ics"
"#;
    let site = with(&format!("\u{feff}{A_DAY}{scenario}{AT_0314}").replace('\n', "\r\n"));
    let calendar =
        "[calendars.leave]\nkind = \"time_off\"\npeople = \"mei\"\nfeed.url = \"env:UNSET\"";
    fs::create_dir(site.path("team")).unwrap();
    fs::write(site.path("team/daybeat.toml"), format!("{SMALL}{calendar}")).unwrap();
    let leave = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\nDTSTART:20270104T000000Z\n\
                 DTEND:20270105T020000Z\nEND:VEVENT\nBEGIN:VEVENT\nUID:2\nDTSTART:20270105T030000Z\n\
                 DTEND:20270105T040000Z\nEND:VEVENT\nEND:VCALENDAR\n";
    fs::write(site.path("leave.ics"), leave).unwrap();
    // The config's hours would let it go at 10:00, and no calendar at 11:00.
    contains(&simulate(&site, ""), &["Tue 01-05 12:00 +08 mei delivered: scout “Done.”"]);
}

#[test]
fn nothing_that_the_config_names_is_reached_and_no_secret_is_needed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let config = format!(
        r#"
[team]
time_zone = "Asia/Shanghai"
public_url = "env:UNSET"
connections.mail.smtp = {{ host = "127.0.0.1", port = {port}, from = "d@example.com" }}
connections.bot.telegram = {{ bot_token = "env:UNSET", api_url = "URL", poll = true }}
[people.mei]
channels = [{{ connection = "mail", address = "m@example.com" }}, {{ webhook.url = "URL" }}]
[calendars.leave]
kind = "blackouts"
feed.url = "URL"
[rotations.ops]
fallback = "mei"
feed.pagerduty = {{ api_key = "file:unset", schedule = "PI7DH85", base_url = "URL" }}
[tools.refund]
webhook = {{ url = "URL", secret = "env:UNSET" }}
[agents.local]
owner = "mei"
target.command = {{ run = ["touch", "ran"], env.KEY = "env:UNSET" }}
checklist = [{{ text = "A", probe.command.run = ["touch", "ran"] }}, {{ text = "B", probe.url = "URL" }}]
decide.webhook.url = "URL"
sleep.webhook.url = "URL"
[agents.model]
owner = "mei"
preset = "companion"
target.openai = {{ base_url = "URL", model = "m", api_key = "env:UNSET" }}
checklist = [{{ text = "C" }}]
decide.by = "rules_then_model"
sleep.like = "a friend"
[agents.puller]
owner = "mei"
target.pull = {{}}
jobs = [{{ id = "j", every = "5h", prompt = "Go." }}]
"#
    );
    let script = r#"config = "daybeat.toml"
answer = [{ agent = "*", say = "Word {n}.", times = 1 }]
action = [{ agent = "local", at = "10:00", tool = "refund" }]
message = [
  { agent = "local", at = "10:00", text = "Hi", guest = { connection = "mail", address = "g@example.com" } },
  { agent = "local", at = "10:00", text = "Page", to = "oncall:ops", urgency = "critical", reason = "Down" },
]
expect = [
  { agent = "local", text = "Word", delivered = 1 },
  { agent = "model", text = "Word", delivered = 1 },
  { agent = "puller", text = "Word", delivered = 1 },
  { guest = "g@example.com", delivered = 1 },
  { text = "Page", delivered_at = "10:00" },
  { text = "refund", delivered_at = "10:00" },
]
"#;
    let site = with(&format!("{A_DAY}{script}"));
    let config = config.replace("\"URL\"", &format!("\"http://127.0.0.1:{port}/\""));
    fs::write(site.path("daybeat.toml"), config).unwrap();
    contains(
        &simulate(&site, ""),
        &[
            "calendars.leave: its feed is not fetched",
            "its fallback is on call",
            "6 expectations held.",
        ],
    );
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert!(!site.path("ran").exists());
}

#[test]
fn text_stays_text_on_the_terminal_and_the_page() {
    let text = r#""</title><script>alert(1)</script>\u001b[2J""#;
    let message = AT_0314.replace("\"Done.\"", text);
    let site = with(&format!("{A_DAY}title = {text}\nabout = {text}\n{message}{SMALL}"));
    let said = simulate(&site, "--html page.html");
    assert!(said.contains("</script>\\u{1b}[2J") && !said.contains('\u{1b}'), "{said}");
    let page = fs::read_to_string(site.path("page.html")).unwrap();
    contains(&page, &["<svg", "&lt;script&gt;alert(1)"]);
    assert!(!["<script", "src=", "href=", "url("].iter().any(|part| page.contains(part)));
}

#[test]
fn copies_and_texts_are_bounded_in_sum() {
    let agents: String = (0..5).map(|it| format!("[agents.a{it}]\nowner = 'mei'\n")).collect();
    let crowd = format!("{A_DAY}[copies]\nmei = 10000\n{agents}{SMALL}");
    fails(&with(&crowd), 2, &["copies.mei: takes the team past 50000"]);
    let flood = format!("[[message]]\nevery = '10s'\ntext = '{}'", "a".repeat(65_000));
    fails(&with(&format!("{A_DAY}{flood}{SMALL}")), 2, &["past 256 MiB of text"]);
}
