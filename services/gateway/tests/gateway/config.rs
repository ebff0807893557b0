use std::{fmt::Write, fs, path::Path, sync::Arc};

use daybeat_gateway::config::{Config, Source, check, install, plan};
use daybeat_proto::v1::Team;
use daybeat_runtime::{Caller, Table};
use prost::Message;
use serde_json::json;

use crate::support::{Server, assemble};

const TEAM: &str = r#"
[team]
time_zone = "Asia/Shanghai"
blackouts = [{ from = "2027-02-01", note = "freeze" }]
policy.online_for = "20m"

[people.mei]
work_hours = "10:00-19:00"
track_presence = false
aliases = ["telegram:1"]

[agents.scout]
owner = "mei"
preset = "WORKER"
jobs = [{ id = "brief", at = "2027-01-11T10:00:00", prompt = "One\ntwo" }]
target.pull = {}

[fleet]
endpoint_concurrency = 4
"#;
const ROUTES: [&str; 4] = ["GET /v1/team", "GET /v1/people", "GET /v1/agents", "GET /v1/fleet"];

async fn everything(server: &Server) -> Vec<serde_json::Value> {
    server.ok("POST /v1/clock/advance", json!({"to": server.runtime.now().to_string()})).await;
    futures::future::join_all(ROUTES.map(|route| server.ok(route, ""))).await
}

#[tokio::test]
async fn a_file_as_people_type_it_means_the_same() {
    let typed = r#"
[Team]
Time-Zone = "asia/shanghai"
blackouts = { from = 2027-02-01, note = "freeze" }
policy.onlineFor = "20 min"

[PEOPLE.mei]
work-hours = "10:00 - 19:00"
track_presence = "No"
aliases = "telegram:1"

[agents.scout]
owner = "mei"
preset = "Worker"
target.pull = {}
[[agents.scout.jobs]]
id = "brief"
at = 2027-01-11 10:00:00
prompt = """One
two"""

[fleet]
endpoint_concurrency = "4"
"#;
    let (clean, other) = (Server::start().await, Server::start().await);
    clean.load(TEAM).await;
    other.load(&format!("\u{feff}{}", typed.replace('\n', "\r\n"))).await;
    assert_eq!(everything(&other).await, everything(&clean).await);
}

#[tokio::test]
async fn applying_a_file_again_writes_nothing_and_keeps_a_pause() {
    let server = Server::start().await;
    server.load(TEAM).await;
    server.ok("POST /v1/agents/scout/pause", "").await;
    let snapshot = async || {
        let (shown, mut rows) = (everything(&server).await, Vec::new());
        for table in ["people", "agents", "applied_config"] {
            let listed = server.runtime.store().list(Table::new(table), 0, 10).await.unwrap();
            rows.push(listed[0].row.clone());
        }
        (shown, rows)
    };
    let before = snapshot().await;
    server.load(TEAM).await;
    assert_eq!(snapshot().await, before);
    assert_eq!(server.ok("GET /v1/agents/scout", "").await["status"]["paused"], true);
}

#[tokio::test]
async fn what_leaves_the_file_is_removed_and_what_the_api_made_stays() {
    let server = Server::start().await;
    server.ok("PUT /v1/people/ana", json!({"time_zone": "UTC"})).await;
    let defaults = everything(&server).await;
    server.load(TEAM).await;
    let (_, mei) = server.token(json!({"person": "mei"})).await;

    let before = everything(&server).await;
    for text in ["", "\u{feff}# The team\r\n\r\n"] {
        server.write_config(text);
        let message = server.refusal(400, "POST /v1/config/reload", "").await;
        assert!(message.contains("write the one line [people]"), "{message}");
        assert_eq!(everything(&server).await, before);
    }

    let report = server.load("[people]").await;
    assert_eq!(report["removed_people"], json!(["mei"]));
    assert_eq!(report["removed_agents"], json!(["scout"]));
    assert_eq!(everything(&server).await, defaults);
    assert_eq!(server.status_as(&mei, "GET /v1/server", "").await, 401);
    // With nothing left to remove, an empty file is harmless.
    server.load("").await;
}

#[tokio::test]
async fn a_file_can_build_on_what_the_api_made() {
    let server = Server::start().await;
    server.ok("PUT /v1/team", json!({"time_zone": "Europe/Berlin"})).await;
    server.ok("PUT /v1/people/ana", "").await;
    server.load("[people.mei]\n[agents.scout]\nowner = 'ana'").await;
    assert_eq!(server.ok("GET /v1/people/mei/presence", "").await["time_zone"], "Europe/Berlin");
}

#[tokio::test]
async fn a_refused_file_changes_nothing() {
    let server = Server::start().await;
    server.load(TEAM).await;
    server.ok("PUT /v1/people/ana", json!({"time_zone": "UTC", "aliases": ["slack:2"]})).await;
    server.ok("PUT /v1/people/mei@example.com", json!({"time_zone": "UTC"})).await;
    server.ok("PUT /v1/agents/helper", json!({"owner": "mei"})).await;
    let before = everything(&server).await;

    let changed = TEAM.replace("20m", "25m");
    for (text, cause) in [
        (changed.replace("owner = \"mei\"", "owner = \"nobody\""), "agents.scout.owner"),
        (changed.replace("telegram:1", "slack:2"), "already stands for the person ana"),
        (changed.replace("telegram:1", "mei@example.com"), "for the person mei@example.com"),
        (changed.replace("mei", "li"), "still owns the agent helper"),
    ] {
        server.write_config(&text);
        let message = server.refusal(400, "POST /v1/config/reload", "").await;
        assert!(message.contains(cause), "{message}");
        assert_eq!(everything(&server).await, before);
    }
}

#[tokio::test]
async fn the_teams_zone_can_go_once_nobody_leans_on_it() {
    let server = Server::start().await;
    server.load("team.time_zone = 'UTC'\npeople.mei = {}").await;
    server.ok("PUT /v1/people/ana", "").await;
    let (before, own_zone) = (everything(&server).await, "people.mei.time_zone = 'Asia/Tokyo'");
    server.write_config(own_zone);
    let message = server.refusal(400, "POST /v1/config/reload", "").await;
    assert!(message.contains("the person ana"), "{message}");
    assert_eq!(everything(&server).await, before);

    server.ok("DELETE /v1/people/ana", "").await;
    server.load(own_zone).await;
    assert!(server.ok("GET /v1/team", "").await["time_zone"].is_null());
}

#[tokio::test]
async fn two_people_can_swap_aliases() {
    let server = Server::start().await;
    let file =
        |a, b| format!("team.time_zone = 'UTC'\npeople.a.aliases = {a}\npeople.b.aliases = {b}");
    server.load(&file("'irc:x'", "'irc:y'")).await;
    server.load(&file("'irc:y'", "'irc:x'")).await;
    assert_eq!(server.ok("GET /v1/people/a", "").await["aliases"], json!(["irc:y"]));
    assert_eq!(server.ok("GET /v1/people/b", "").await["aliases"], json!(["irc:x"]));
}

#[tokio::test]
async fn an_alias_taken_after_the_rehearsal_costs_nobody_theirs() {
    let server = Server::start().await;
    server.load(TEAM).await;
    server.ok("PUT /v1/people/ana", json!({"aliases": ["slack:2"]})).await;
    let text = TEAM.replace("telegram:1", "slack:2");
    let mut source = Source::parse(Path::new("team.toml"), &text).unwrap();
    let plan = plan(&mut source);
    install(&mut source, &plan, &server.runtime, &server.services).await.unwrap_err();
    assert_eq!(server.ok("GET /v1/people/mei", "").await["aliases"], json!(["telegram:1"]));
}

#[tokio::test]
async fn an_apply_that_stopped_after_the_team_can_be_repeated() {
    let server = Server::start().await;
    let rota = |id| {
        let turns = "time_zone = 'UTC'\nstarts = '2027-01-04 09:00'";
        format!("[rotations.ops]\nmembers = '{id}'\nfallback = '{id}'\n{turns}")
    };
    server.load(&format!("{TEAM}[people.old]\n{}", rota("old"))).await;
    server.ok("PUT /v1/agents/helper", json!({"owner": "mei"})).await;
    server.services.presence.put_team(Caller::Config.request(Team::default())).await.unwrap();

    let agents = server.ok("GET /v1/agents", "").await.to_string();
    assert!(agents.contains("helper") && agents.contains("does not fit the team"), "{agents}");
    server.ok("DELETE /v1/agents/helper", "").await;
    let own_zone = "people.mei.time_zone = 'Asia/Tokyo'\nagents.scout.owner = 'mei'";
    server.load(&format!("{own_zone}\n{}", rota("mei"))).await;
    assert_eq!(server.ok("GET /v1/agents/scout", "").await["status"]["time_zone"], "Asia/Tokyo");
}

#[tokio::test]
async fn several_replicas_apply_one_file_at_once() {
    let server = Server::start().await;
    let file = |people: std::ops::Range<u32>| {
        people.fold("team.time_zone = 'UTC'\n".to_owned(), |mut text, n| {
            writeln!(text, "people.p{n} = {{}}\nagents.a{n}.owner = 'p{n}'").unwrap();
            text
        })
    };
    server.load(&file(0..30)).await;
    let path = server.write_config(&file(15..45));
    let replicas =
        [(); 3].map(|()| Config::new(&path, &server.runtime, &server.services, assemble));
    let applying = replicas.map(|config| async { Arc::new(config).apply().await });
    futures::future::try_join_all(applying).await.unwrap();

    let agents = server.ok("GET /v1/agents", "").await;
    assert_eq!(agents["agents"].as_array().unwrap().len(), 30);
    server.refusal(404, "GET /v1/people/p14", "").await;
}

#[tokio::test]
async fn relative_paths_start_at_the_files_folder() {
    let server = Server::start().await;
    let folder = server.folder.path().to_str().unwrap().to_owned();
    fs::write(format!("{folder}/key"), "hush").unwrap();
    std::os::unix::fs::symlink("/bin/sh", format!("{folder}/agent")).unwrap();
    let text = r#"
        people.mei.time_zone = "UTC"
        [agents.scout]
        owner = "mei"
        persona = "file:key"
        target.command = { run = ["./agent", "./x"], env.My-Key = "file:key" }"#;
    server.load(text).await;

    let agent = server.ok("GET /v1/agents/scout", "").await;
    let command = json!({
        "run": [format!("{folder}/agent"), "./x"],
        "directory": folder,
        "env": {"My-Key": format!("file:{folder}/key")},
    });
    assert_eq!((&agent["target"]["command"], &agent["persona"]), (&command, &json!("file:key")));
}

#[tokio::test]
async fn the_sample_is_valid_and_names_every_key() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/examples/daybeat.toml");
    assert_eq!(check(&sample, assemble).await.unwrap().warnings, [""; 0]);

    let text = fs::read_to_string(sample).unwrap();
    let api = prost_types::FileDescriptorSet::decode(daybeat_proto::DESCRIPTOR).unwrap();
    let messages: Vec<_> = api.file.into_iter().flat_map(|file| file.message_type).collect();
    let output_only = [
        "from_config",
        "presence",
        "status",
        "usage",
        "added_by",
        "self_added",
        "next_run",
        "warning",
        "warnings",
    ];
    let mut waiting = vec!["Team", "Person", "Agent", "Fleet"];
    while let Some(name) = waiting.pop() {
        let message = messages.iter().find(|message| message.name() == name);
        for field in message.into_iter().flat_map(|message| &message.field) {
            if output_only.contains(&field.name()) || (name, field.name()) == ("Job", "agent") {
                continue;
            }
            let is_named =
                [" =", "]", "."].iter().any(|end| text.contains(&(field.name().to_owned() + end)));
            assert!(is_named, "the sample lacks {name}.{}", field.name());
            waiting.extend(field.type_name().strip_prefix(".daybeat.v1."));
        }
    }
}

#[tokio::test]
async fn the_samples_policy_is_the_default_one() {
    let server = Server::start().await;
    let defaults = everything(&server).await;
    server.load(include_str!("../../../../deploy/examples/daybeat.toml")).await;
    let sample = everything(&server).await;
    assert_eq!(sample[0]["policy"], defaults[0]["policy"]);
    assert_eq!(sample[0]["history"], defaults[0]["history"]);
    assert_eq!(sample[3], defaults[3]);
}

#[tokio::test]
async fn a_clash_with_an_alias_from_the_api_is_found_before_anything_changes() {
    let server = Server::start().await;
    server.ok("PUT /v1/people/bob", json!({"time_zone": "UTC", "aliases": ["Bobby"]})).await;
    for clash in
        ["people.mei.aliases = ['BOBBY']", "people.mei.aliases = ['bob']", "[people.bobby]"]
    {
        server.write_config(&format!("team.time_zone = 'UTC'\npeople.ana = {{}}\n{clash}"));
        let refusal = server.refusal(400, "POST /v1/config/reload", "").await;
        assert!(refusal.contains("team.toml:3"), "{refusal}");
        server.refusal(404, "GET /v1/people/ana", "").await;
    }
}
