//! Calendars, the team and its config, and the data as a whole.

use serde_json::json;

use super::{
    inputs::{by_scout, calendar, config, message, staff_list},
    table::{
        Feature,
        Size::{Among, Of},
        feature,
    },
    world::{CONFIG, World, fill},
};
use crate::{
    deployment::Deployment,
    prose::{MARK, sentence, title},
};

/// `busy` gets a calendar of time off.
pub async fn calendars(world: &World) -> Vec<Feature<'_>> {
    let events = 300 * world.scale;
    world
        .api()
        .put("/v1/people/busy", json!({"time_zone": "Europe/Berlin", "region": "DE-BY"}))
        .await;
    let put = move |serial| {
        let feed = json!({"text": calendar(events, serial)});
        json!({"id": "away", "kind": "TIME_OFF", "people": ["busy"], "feed": feed})
    };
    let among = Among(events, "events");
    vec![
        feature("import a calendar", Of(events, "events"))
            .at_most(3)
            .file("away.ics", move |serial| calendar(events, serial))
            .expect("occurrences", 1)
            .rpc("PutCalendar", put)
            .command(|serial| {
                format!("calendar|add|away{serial}|--kind|time-off|-p|busy|--file|away.ics|--json")
            }),
        feature("availability", among)
            .expect("Europe/Berlin", 1)
            .rpc("GetPresence", |_| json!({"id": "busy"}))
            .mcp("get_time", |_| json!({"person": "busy"}))
            .command(|_| "people|show|busy")
            .page("/people/busy/week"),
        feature("a verdict", among)
            .expect("explanation", 1)
            .rpc("SendMessage", |serial| {
                by_scout(json!({"to": "busy", "text": sentence(serial), "dry_run": true}))
            })
            .command(|serial| format!("send|-a|scout|-t|busy|--dry-run|--json|{}", title(serial))),
    ]
}

pub fn team(world: &World) -> Vec<Feature<'_>> {
    let (staff, pairs) = (100 * world.scale, 50 * world.scale);
    let reload = move |name, edition: fn(u32) -> u32| {
        feature(name, Of(2 * pairs, "tables"))
            .at_most(2)
            .file(CONFIG, move |serial| config(pairs, edition(serial)))
            .expect(pairs, 2)
            .rpc("ReloadConfig", |_| json!({}))
            .command(|_| "config|reload")
    };
    let (people, agents) = (Among(staff + pairs, "people"), Among(pairs, "agents"));
    vec![
        feature("import a CSV", Of(staff, "people"))
            .at_most(2)
            .file("staff.csv", move |serial| staff_list(staff, serial))
            .expect("staff", staff)
            .rpc("ImportPeople", move |serial| json!({"csv": staff_list(staff, serial)}))
            .command(|_| "people|import|staff.csv|--json"),
        reload("apply a changed config", |serial| serial + 1),
        reload("apply the same config", |_| 0),
        feature("check a config", Of(2 * pairs, "tables"))
            .expect(pairs, 2)
            .command(|_| format!("config|check|{CONFIG}")),
        feature("people, a page", people)
            .expect("staff", 5)
            .rpc("ListPeople", |_| json!({}))
            .command(|_| "people|list")
            .page("/"),
        feature("agents, a page", agents)
            .expect("helper", 5)
            .rpc("ListAgents", |_| json!({}))
            .command(|_| "agent|list")
            .page("/agents"),
        feature("status", people).expect("mei", 1).command(|_| "status"),
        feature("doctor", Of(staff + pairs, "people")).expect("channel", 1).command(|_| "doctor"),
    ]
}

/// Leavers have the same 100 messages at any scale, so their cost shows that of others' history.
pub async fn data(world: &World) -> Vec<Feature<'_>> {
    const THEIRS: u32 = 100;
    let leaver = |number: u32| format!("leaver{}", number % 3);
    fill(world.api(), 0..3, |number| {
        (format!("PUT /v1/people/{}", leaver(number)), json!({"time_zone": "UTC"}))
    })
    .await;
    fill(world.api(), 0..3 * THEIRS, |number| {
        ("POST /v1/messages", message(&leaver(number), number))
    })
    .await;
    let (store, copy) = match &world.daybeat {
        Deployment::OneProcess(server) => {
            (format!("--data|{}", server.data().display()), "--data".to_owned())
        }
        Deployment::Replicated(cluster) => {
            let nats = format!("--nats|{}", cluster.nats_urls());
            (nats.clone(), nats + "|--nats-prefix")
        }
    };
    // By now about so many messages are stored.
    let (held, stored) = (500 * world.scale, 1300 * world.scale);
    let export = |id: &'static str| move |_| json!({"id": id, "page_token": ""});
    vec![
        feature("export a person", Of(held, "messages"))
            .expect(MARK, held)
            .rpc("ExportPerson", export("mei"))
            .command(|_| "people|export|mei"),
        feature("export 100 messages", Among(stored, "messages"))
            .expect(MARK, THEIRS)
            .rpc("ExportPerson", export("leaver0"))
            .command(|_| "people|export|leaver0"),
        feature("erase 100 messages", Among(stored, "messages"))
            .at_most(1)
            .expect(THEIRS, 1)
            .rpc("ErasePerson", move |serial| json!({"id": leaver(serial)}))
            .command(move |serial| format!("people|erase|--yes|{}", leaver(serial))),
        feature("backup", Of(stored, "messages"))
            .expect("team.backup", 1)
            .command(move |_| format!("backup|team.backup|{store}")),
        feature("restore", Of(stored, "messages"))
            .at_most(1)
            .expect("Restored", 1)
            .command(move |serial| format!("restore|team.backup|{copy}|copy{serial}")),
    ]
}
