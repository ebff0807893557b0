use daybeat_proto::v1::*;
use daybeat_runtime::Caller;
use serde_json::{Value, json};
use tonic::Code;

use crate::team::{Team, *};

fn job(schedule: Value) -> Value {
    json!({"jobs": [merged(json!({"id": "brief", "prompt": "Write the brief."}), schedule)]})
}

fn brief(_: &Call) -> Reply {
    text("The brief.")
}

#[tokio::test]
async fn a_job_at_night_runs_then_and_is_delivered_in_the_morning() {
    let team = Team::at("08-10 20:00").await;
    let stub = Stub::start(brief).await;
    let saved = team.save(stub.agent(job(json!({"cron": "14 3 * * *"})))).await;
    has(&saved.jobs[0].warning, "Wed 2027-08-11 03:14, is in quiet hours");
    team.to("08-11 12:00").await;

    assert_eq!(stub.times(), ["08-11 03:14"]);
    assert_eq!((stub.last().field("kind"), stub.last().field("agent")), ("JOB", "scout"));
    has(stub.last().prompt(), "Write the brief.");
    assert_eq!(team.inbox().await[0].0, "08-11 09:00");
    let (turn, message) = (team.last_turn().await, team.messages().await.remove(0));
    assert_eq!((turn.outcome(), turn.message_state()), (TurnOutcome::Spoke, State::Held));
    assert_eq!(
        (turn.message, turn.id, "brief"),
        (message.id, message.idempotency_key, &*message.topic)
    );
}

#[tokio::test]
async fn an_on_time_job_is_delivered_at_its_hour_and_a_late_one_waits_out_quiet_hours() {
    let team = Team::on_disk("08-10 20:00").await;
    let stub = Stub::start(brief).await;
    let saved = team.save(stub.agent(job(json!({"cron": "30 6 * * *", "on_time": true})))).await;
    assert_eq!(saved.jobs[0].warning, "");
    team.to("08-12 06:00").await;
    let team = team.restart("08-12 06:50").await;
    team.to("08-12 12:00").await;
    let times: Vec<_> = team.inbox().await.into_iter().map(|each| each.0).collect();
    assert_eq!(times, ["08-11 06:30", "08-12 08:00"]);
}

#[tokio::test]
async fn a_restart_and_a_reload_neither_reset_a_rhythm_nor_repeat_a_slot() {
    let team = Team::on_disk("08-10 09:00").await;
    let settings = json!({"jobs": [
        {"id": "often", "every": "2h", "prompt": "Look."},
        {"id": "once", "at": "in 90m", "prompt": "Look."},
    ]});
    let stub = team.hire(settings.clone(), silent).await;
    team.to("08-10 10:47").await;
    let team = team.restart("08-10 10:47").await;
    let saved = team.save(stub.agent(settings)).await;
    has(&saved.jobs[1].warning, "will not run");
    team.to("08-10 12:59").await;
    assert_eq!(stub.times(), ["08-10 10:30", "08-10 11:00"]);

    let stub = team.hire(job(json!({"cron": "0 22 * * *", "on_time": true})), brief).await;
    team.to("08-10 22:30").await;
    let team = team.restart("08-10 22:30").await;
    team.to("08-11 12:00").await;
    assert_eq!((stub.count(), team.inbox().await.len()), (1, 1));
}

/// The calls and the log after being down for a while, and five minutes more.
async fn after_downtime(cron: &str, from: &str, to: &str) -> (Stub, Vec<Turn>) {
    let team = Team::on_disk(from).await;
    let stub = team.hire(job(json!({"cron": cron})), silent).await;
    let team = team.restart(to).await;
    team.pass("5m").await;
    (stub, team.log().await)
}

#[tokio::test]
async fn a_slot_past_its_limit_is_recorded_as_missed() {
    let (stub, log) = after_downtime("0 11 * * *", "08-10 10:00", "08-10 22:10").await;
    assert_eq!((stub.count(), log.len()), (0, 1));
    assert_eq!((log[0].outcome(), log[0].missed_slots), (TurnOutcome::Missed, 1));
    has(&log[0].explanation, "11 h 10 min late");
}

#[tokio::test]
async fn missed_slots_become_one_late_run() {
    let (stub, log) = after_downtime("37 12 * * *", "08-10 12:36", "08-10 12:38").await;
    assert_eq!((stub.count(), log[0].late, log[0].missed_slots), (1, true, 0));
    has(stub.last().prompt(), "was due Tue 2027-08-10 12:37");

    let (stub, log) = after_downtime("0 * * * *", "08-10 10:30", "08-10 16:30").await;
    assert_eq!((stub.count(), log[0].late, log[0].missed_slots), (1, true, 5));
}

#[tokio::test]
async fn cron_follows_daylight_saving() {
    for (zone, cron, from, to, expected) in [
        (
            "Europe/Berlin",
            "0 9 * * 1-5",
            "03-26 00:00",
            "03-30 00:00",
            &["03-26T08:00", "03-29T07:00"][..],
        ),
        ("America/New_York", "30 2 * * *", "03-14 08:00", "03-15 08:00", &["03-14T07:00"]),
        ("America/New_York", "30 1 * * *", "11-07 08:00", "11-08 08:00", &["11-07T05:30"]),
    ] {
        let team = Team::at(from).await;
        let stub = team.hire(job(json!({"cron": cron})), silent).await;
        team.person(json!({"time_zone": zone})).await;
        team.to(to).await;
        let times: Vec<_> =
            stub.calls().iter().map(|call| call.at().to_string()[5..16].to_owned()).collect();
        assert_eq!(times, expected, "{cron} in {zone}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_cut_off_by_a_crash_runs_once_more_under_the_same_id() {
    let team = Team::on_disk("08-10 10:00").await;
    let stub = team.hire(job(json!({"cron": "1 10 * * *"})), |_: &Call| Reply::Hang).await;
    let mut team = team;
    team.runtime.clock().skip_to(at("08-10 10:01"));
    for calls in [1, 2] {
        until(async || stub.count() == calls).await;
        team = team.crash_copy("08-10 10:02").await;
    }
    team.to("08-10 12:00").await;
    assert_eq!(team.story().await, ["INTERRUPTED SCHEDULE"; 2]);
    let ids: Vec<_> = stub.calls().iter().map(|call| call.headers["webhook-id"].clone()).collect();
    assert!(ids.len() == 2 && ids[0] == ids[1]);
}

#[tokio::test]
async fn a_stop_leaves_a_hung_check_as_interrupted_and_it_is_not_run_again() {
    let team = Team::on_disk("08-10 10:00").await;
    let stub = team.hire(json!({}), |_: &Call| Reply::Hang).await;
    team.heartbeat.wake_agent(admin(json!({"id": "scout"}))).await.unwrap();
    until(async || stub.count() == 1).await;
    let team = team.restart("08-10 10:01").await;
    team.pass("2h").await;
    assert_eq!((stub.count(), team.story().await), (1, vec!["INTERRUPTED ASKED".to_owned()]));
}

#[tokio::test]
async fn a_job_is_tried_again_when_its_endpoint_says() {
    let team = Team::at("08-10 10:00").await;
    let script = |call: &Call| match call.number {
        0 => Reply::Error(429, "300"),
        1 => Reply::Error(503, ""),
        _ => text("The brief."),
    };
    let stub = team.hire(job(json!({"cron": "0 11 * * *"})), script).await;
    team.to("08-10 11:01").await;
    team.observe("Mail").await;
    team.to("08-10 11:04").await;
    assert_eq!(
        (stub.count(), &*team.status().await.summary),
        (1, "waiting as long as its endpoint asked")
    );
    team.to("08-10 12:00").await;
    let jobs = stub.of_kind("JOB");
    let times: Vec<_> = jobs.iter().map(|call| local(call.at())).collect();
    assert_eq!(times, ["08-10 11:00", "08-10 11:05", "08-10 11:07"]);
    assert_eq!(jobs[0].field("id"), jobs[2].field("id"));
}

#[tokio::test]
async fn a_prompted_job_asks_once_and_runs_only_when_approved() {
    let team = Team::at("08-10 10:00").await;
    let stub = team.hire(job(json!({"every": "1h", "mode": "prompted"})), brief).await;
    team.to("08-10 14:30").await;
    assert_eq!((stub.count(), team.messages().await.len()), (0, 1));
    has(&team.inbox().await[0].1, "waiting for your approval: brief: Write the brief.");

    let mei = Caller::Person("mei".into());
    team.heartbeat.approve_task(by(&mei, json!({"agent": "scout", "id": 1}))).await.unwrap();
    team.settle().await;
    assert_eq!((stub.count(), stub.last().field("kind")), (1, "JOB"));
    has(stub.last().prompt(), "Write the brief.");
    assert_eq!(team.inbox().await[1], ("08-10 14:30".into(), "The brief.".into()));
}

#[tokio::test]
async fn an_agents_own_job_survives_a_reload_and_sleeps_in_standby() {
    let team = Team::at("08-10 10:00").await;
    let stub = team.hire(job(json!({"cron": "0 12 * * *"})), silent).await;
    let own = json!({"agent": "scout", "id": "own", "cron": "0 13 * * *", "prompt": "Tidy."});
    team.heartbeat.put_job(by(&scout_itself(), own.clone())).await.unwrap();
    let saved = team.save(stub.agent(job(json!({"cron": "0 12 * * *"})))).await;
    assert_eq!(saved.jobs[1].added_by(), Origin::Agent);
    team.to("08-15 00:00").await;
    let runs = |id: &str| stub.calls().iter().filter(|call| call.field("job") == id).count();
    assert_eq!((runs("brief"), runs("own")), (5, 2));

    for (change, code) in [
        (json!({"on_time": true}), Code::PermissionDenied),
        (json!({"id": "brief"}), Code::FailedPrecondition),
    ] {
        let refusal =
            team.heartbeat.put_job(by(&scout_itself(), merged(own.clone(), change))).await;
        assert_eq!(refusal.unwrap_err().code(), code);
    }
    team.mei_writes("").await;
    team.to("08-15 14:00").await;
    assert_eq!(runs("own"), 3);
    team.heartbeat
        .delete_job(by(&scout_itself(), json!({"agent": "scout", "id": "own"})))
        .await
        .unwrap();
    team.to("08-16 14:00").await;
    assert_eq!(runs("own"), 3);
}

#[tokio::test]
async fn reminders_go_on_time_with_no_call() {
    let team = Team::at("08-10 22:00").await;
    let stub = team.hire(json!({}), silent).await;
    let mei = Caller::Person("mei".into());
    for (caller, time) in [(&scout_itself(), "6:30"), (&mei, "3pm"), (&mei, "2027-08-11T07:10:00Z")]
    {
        team.heartbeat.set_reminder(by(caller, json!({"text": time, "at": time}))).await.unwrap();
    }
    team.to("08-11 20:00").await;
    let times: Vec<_> = team.inbox().await.into_iter().map(|each| each.0).collect();
    assert_eq!(times, ["08-11 06:30", "08-11 15:00", "08-11 15:10"]);
    let senders: Vec<_> = team.messages().await.into_iter().map(|each| each.agent).collect();
    assert_eq!(
        (senders, stub.count()),
        (vec!["scout".into(), "daybeat".into(), "daybeat".into()], 0)
    );

    for (caller, reminder, code) in [
        (&scout_itself(), json!({"at": "3:00"}), Code::PermissionDenied),
        (&mei, json!({"at": "2027-08-01 09:00"}), Code::InvalidArgument),
        (&mei, json!({"at": "9:00", "to": "ana"}), Code::PermissionDenied),
        (&Caller::Viewer, json!({"at": "9:00", "to": "mei"}), Code::PermissionDenied),
    ] {
        let refusal =
            team.heartbeat.set_reminder(by(caller, merged(reminder, json!({"text": "Up"})))).await;
        assert_eq!(refusal.unwrap_err().code(), code);
    }
}

#[tokio::test]
async fn a_changed_one_off_job_is_put_off_and_a_repeated_one_is_not() {
    let team = Team::at("08-10 10:00").await;
    team.hire(json!({}), silent).await;
    let put = async |prompt: &str| {
        let job = json!({"agent": "scout", "id": "j", "at": "in 20m", "prompt": prompt});
        local(team.heartbeat.put_job(admin(job)).await.unwrap().get_ref().next_run.unwrap().get())
    };
    assert_eq!(put("Look.").await, "08-10 10:20");
    team.pass("15m").await;
    assert_eq!([put("Look.").await, put("Look again.").await], ["08-10 10:20", "08-10 10:35"]);
}

#[tokio::test]
async fn a_run_that_cannot_connect_is_tried_again() {
    let team = Team::at("08-10 10:00").await;
    // Bound and not listening, so that nobody else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let target = json!({"webhook": {"url": format!("http://{}", socket.local_addr().unwrap())}});
    let jobs = json!([{"id": "j", "cron": "0 11 * * *", "prompt": "Go."}]);
    team.save(json!({"target": target, "jobs": jobs})).await;
    team.to("08-10 11:10").await;
    assert_eq!(team.story().await, ["FAILED SCHEDULE"; 3]);
}
