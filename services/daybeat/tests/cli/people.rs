use serde_json::json;

use crate::support::{SMALL, Site};

#[test]
fn set_changes_only_what_is_named() {
    let site = Site::serving("");
    site.says("people", &["daybeat people add"]);
    site.refuses("people add ana --zone +08:00", &["time_zone", "Asia/"]);
    let mut expected = site.json(
        "people add ana --zone europe/berlin --region de-by --alias telegram:1 --work-hours 8-16 \
         --webhook http://127.0.0.1:1/hook?key=k --webhook-secret whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw \
         --set policy.hourly_cap=5",
    );
    site.refuses("people add ana --zone UTC", &["already there", "people set ana"]);

    expected["name"] = json!("Ana Silva");
    expected["aliases"] = json!(["slack:2"]);
    let changed =
        site.json("people set --name 'Ana Silva' --alias slack:2 --remove-alias telegram:1");
    assert_eq!(changed, expected);
    site.says(
        "people show",
        &["Europe/Berlin", "08:00-16:00", "23:00-08:00", "policy.hourly_cap=5"],
    );
    site.refuses("people set --remove-channel mail", &["no channel \"mail\"", "webhook"]);
    site.says("people set --remove-channel webhook", &["inbox only"]);

    site.run("people remove ana");
    site.refuses("people show ana", &["there is no person"]);
}

#[test]
fn time_off_moves_the_next_window() {
    let site = Site::serving(SMALL);
    let add = "people time-off 2027-01-04 2027-01-05 --note skiing";
    site.says(add, &["1  2027-01-04 to 2027-01-05, skiing", "comes from the config file"]);
    site.says("status", &["opens Wed 09:00"]);
    site.refuses("people time-off --remove 2", &["no period 2"]);
    site.says("people time-off --remove 1", &["has no time off"]);
    site.says("status", &["opens Mon 09:00"]);
}

#[test]
fn a_name_is_needed_only_when_there_is_a_choice() {
    let site = Site::serving(SMALL);
    site.run("people add ana --zone Europe/Berlin");
    site.refuses("queue", &["which person", "mei, ana"]);
    site.refuses("clock advance 9:00", &["--person"]);
    site.says("queue -a scout", &["held for mei"]);
    site.says("active -a scout", &["activity of mei"]);
    for command in ["queue", "inbox", "seen", "active"] {
        site.says(&format!("{command} -p ana"), &["ana"]);
    }
    site.says("anchor -p ana", &["Europe/Berlin"]);
    site.says("clock advance 1m", &["19:15 UTC"]);
    assert_eq!(site.get("send hello", "/to"), "mei");

    let token = site.run("token create --person ana");
    site.says(&format!("queue --token {token}"), &["held for ana", "Sun 2027-01-03 20:15"]);
}

#[test]
fn status_shows_a_screenful_of_a_large_team_and_json_all_of_it() {
    let person = |number| format!("[people.p{number}]\ntime_zone = \"Asia/Shanghai\"\n");
    let site = Site::serving(&(0..1001).map(person).collect::<String>());
    site.says("status", &["Mon 03:14", "Only 20 shown", "and 17 others"]);
    let all = site.json("status");
    assert_eq!(all["people"]["people"].as_array().unwrap().len(), 1001);
    assert_eq!(all["queues"].as_object().unwrap().len(), 1001);
}

#[test]
fn a_person_changes_their_own_hours_time_off_and_channels() {
    let site = Site::serving(SMALL);
    site.run("people set --webhook http://127.0.0.1:1/hook --alias telegram:1");
    let own = format!("--token {}", site.run("token create --person mei"));
    site.says(&format!("people time-off 2027-01-05 {own}"), &["1  2027-01-05"]);
    site.says(&format!("people time-off --remove 1 {own}"), &["has no time off"]);
    let set = format!("people set --work-hours 8-16 --remove-channel webhook {own}");
    site.says(&set, &["08:00-16:00", "inbox only"]);
    site.refuses(&format!("people set --work-hours 9-12 --name May {own}"), &["may not"]);
    site.says("people show", &["08:00-16:00", "telegram:1"]);
}
