use serde_json::json;

use crate::support::{SMALL, Site, contains, failed, succeeded};

/// The team, with an agent that runs `script`.
fn running(script: &str) -> Site {
    Site::serving(&format!("{SMALL}target.command.run = [\"sh\", \"-c\", {script:?}]\n"))
}

#[test]
fn set_changes_only_what_is_named() {
    let site = Site::serving("[people.mei]\ntime_zone = \"Asia/Shanghai\"\n");
    site.says("agents", &["daybeat agent add"]);
    site.says("send hello", &["daybeat to mei"]);
    site.says(
        "agent add clerk --pull --check 'Is the build green?'",
        &["assistant of mei", "pulling"],
    );
    site.refuses("agent add clerk", &["already there"]);
    site.run("agent jobs add brief 'Write the brief.' --cron '0 9 * * 1-5'");
    site.says("agent pause", &["Paused clerk"]);

    let mut expected = site.json("agent show");
    let mut changed = site.json("agent set --goal ship --daily-calls 50 --set rhythm.max_sleep=2h");
    expected["goals"] = json!(["ship"]);
    expected["budget"] = json!({"calls": 50});
    expected["rhythm"] = json!({"max_sleep": "7200s"});
    assert_eq!(changed["status"].take()["paused"], true);
    expected["status"].take();
    assert_eq!(changed, expected);
    site.says("agents", &["clerk", "0/50"]);

    site.run("agent remove clerk");
    site.refuses("agent log", &["no agents yet"]);
}

#[test]
fn the_log_says_why_it_woke_and_what_it_cost() {
    let site = running("echo The disk is fine.");
    site.says("agent log", &["daybeat agent wake scout"]);
    site.refuses("agent set --goal ship", &["local command", "daybeat config reload"]);
    site.says("agent jobs add disk 'How full?' --at 4:00", &["Mon 04:00 (in 46 min)"]);
    site.refuses("agent jobs add disk again --every 1h", &["--replace"]);
    site.says("agent jobs scout", &["disk", "once", "How full?"]);
    site.says("status", &["job Mon 04:00"]);

    site.run("clock advance 1h");
    let parts =
        ["Mon 04:00 (14 min ago)  job disk: spoke", "why", "1 call", "quiet hours", "1 of 200"];
    site.says("agent log", &parts);
    site.run("agent jobs add daily again --every 1d");
    site.says("agent wake --job daily", &["job daily: spoke", "The disk is fine.", "held until"]);
    site.run("agent jobs remove daily");
    site.refuses("agent wake --job daily", &["daily"]);
}

#[test]
fn a_failing_agent_fails_the_wake_and_shows_in_status() {
    let site = running("echo broken >&2; exit 3");
    let output = site.command("agent wake").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    contains(&String::from_utf8(output.stderr).unwrap(), &["the turn failed"]);
    site.says("status", &["scout has failed 1 turn in a row"]);
}

#[test]
fn a_paused_fleet_keeps_observations_for_later() {
    let site = running("grep -o 'mail from Ana' | head -n 1");
    site.run("agent pause --all");
    site.says("status", &["all agents are paused"]);
    site.run("agent observe 'mail from Ana' --source mail");
    site.run("clock advance 2h");
    site.says("agent show", &["1 observation"]);
    site.run("agent resume --all");
    site.run("clock advance 2h");
    site.says("queue", &["mail from Ana"]);
}

#[test]
fn reminders_are_read_in_the_persons_zone_on_the_servers_clock() {
    let site = Site::serving(SMALL);
    site.says("remind 'in 20m' stretch", &["Mon 03:34 (in 20 min)", "daybeat withdraw msg_"]);
    assert_eq!(site.get("remind 'tomorrow 9:00' call", "/deliver_at"), "2027-01-05T01:00:00Z");
    site.refuses("remind 9 call", &["ambiguous"]);
    site.refuses("remind 'today 1:00' call", &["has passed", "Mon 2027-01-04 03:14"]);
    site.run("clock advance 20m");
    site.says("inbox", &["stretch"]);
}

#[test]
fn tasks_wait_for_approval_and_end_with_a_result() {
    let site = Site::serving(SMALL);
    site.says("task", &["no open tasks", "daybeat task add"]);
    site.says("task add 'Refund 订单 7' --needs-confirmation --priority HIGH", &["task approve 1"]);
    site.run("task add Tidy --needs-confirmation");
    site.run("task add Collect --background");
    site.says("status", &["2 tasks awaiting approval"]);
    site.says("task list scout", &["awaiting approval", "high", "Refund 订单 7"]);

    assert_eq!(site.get("task approve 1", "/state"), "QUEUED");
    assert_eq!(site.get("task reject 2", "/state"), "REJECTED");
    assert_eq!(site.get("task cancel 3", "/state"), "CANCELLED");
    site.says("task update 1 --progress 40", &["40%"]);
    site.run("task update 1 --result Refunded.");
    site.says("task show 1", &["done", "Refunded."]);
    assert_eq!(site.json("task list --closed")["tasks"].as_array().unwrap().len(), 3);
}

#[test]
fn prompts_are_anchored_and_dates_checked() {
    let site = Site::serving(SMALL);
    site.says("anchor", &["2027-01-04T03:14:00+08:00", "Asia/Shanghai"]);
    let line = br#"{"at": "2027-01-03T02:00:00Z", "speaker": "mei", "text": "ship it today"}"#;
    contains(&succeeded(site.piping("anchor --transcript", line)), &["10:00", "ship it today"]);
    let exported = br#"{"at": "2027-01-03T02:00:00Z", "id": 7, "speaker": "mei", "text": null}"#;
    succeeded(site.piping("anchor --transcript", exported));
    let misnamed = site.piping("anchor --transcript", br#"{"content": "Hi"}"#);
    contains(&failed(misnamed), &["entry 1 of the transcript has no \"text\""]);

    site.says("check-dates '明天开会'", &["2027-01-05"]);
    site.says("check-dates 'Ship tomorrow' --zone America/Denver", &["2027-01-04"]);
    site.says("check-dates 'Ship on 2027-01-05' --strict", &["No relative"]);
    let strict = site.command("check-dates 'Ship tomorrow' --strict").output().unwrap();
    assert_eq!(strict.status.code(), Some(1));
}

#[test]
fn adding_a_tool_again_keeps_it_signed() {
    let site = Site::serving(SMALL);
    let add = "tool add refund --webhook http://127.0.0.1:1/refund";
    site.run(&format!("{add} --webhook-secret whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"));
    assert_eq!(site.get(&format!("{add} --description Refunds"), "/webhook/secret"), "[redacted]");
    site.refuses(&format!("{add}/elsewhere"), &["give the secret"]);
    assert!(site.json(&format!("{add} --webhook-secret ''"))["webhook"].get("secret").is_none());
}
