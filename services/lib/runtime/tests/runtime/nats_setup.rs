//! Connecting to NATS, and what Daybeat keeps there.

use std::process::Command;

use data_encoding::BASE64URL_NOPAD;
use daybeat_runtime::{NatsOptions, Runtime, store::Write, testing::NatsCluster};
use futures::{StreamExt, future::join_all};
use nkeys::KeyPair;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
    time::timeout,
};

use crate::support::*;

async fn refusal(options: NatsOptions) -> String {
    Runtime::on_nats(options).await.err().expect("a refusal").to_string()
}

async fn config(runtime: &Runtime, stream: &str) -> Value {
    operate(runtime, &format!("STREAM.INFO.{stream}"), Value::Null).await["config"].take()
}

#[tokio::test]
async fn ten_processes_start_at_once_and_share_the_work() {
    let servers = NatsCluster::start().await;
    let mut replicas = join_all((0..10).map(async |_| {
        let runtime = Runtime::on_nats(servers.options()).await.unwrap();
        let seen = follow(&runtime, "reader", &["thing.made"]);
        runtime.start().await.unwrap();
        (runtime, seen)
    }))
    .await;
    let first = replicas[0].0.clone();
    for stream in ["DAYBEAT_RECORDS", "DAYBEAT_EVENTS"] {
        assert_eq!(config(&first, stream).await["num_replicas"], 3);
    }

    let mut handled_by = std::collections::HashSet::new();
    for key in (0..10_000).map(|number| number.to_string()) {
        publish(&first, "thing.made", &key).await;
        let handlers = replicas.iter_mut().map(|(_, seen)| Box::pin(seen.next()));
        let (handled, replica, _) = futures::future::select_all(handlers).await;
        assert_eq!(handled, key);
        if handled_by.insert(replica) && handled_by.len() == 10 {
            return;
        }
    }
    panic!("only the replicas {handled_by:?} were given work");
}

#[tokio::test]
async fn a_lone_server_is_reached_with_a_password_and_certificates() {
    let files = tempfile::tempdir().unwrap();
    let (certificate, key) = (files.path().join("cert.pem"), files.path().join("key.pem"));
    let request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -out cert.pem -keyout key.pem \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let made = Command::new("openssl").args(request.split(' ')).current_dir(&files).output();
    assert!(made.expect("openssl to be installed").status.success());
    let settings = format!(
        "authorization {{ user: mei, password: \"p@ss/word\" }}\n\
         tls {{ cert_file: {certificate:?}, key_file: {key:?}, ca_file: {certificate:?}, verify: true }}"
    );
    let server = NatsCluster::with(1, &settings).await;
    let signed_in = |password: &str| NatsOptions {
        tls_ca: Some(certificate.clone()),
        tls_cert: Some(certificate.clone()),
        tls_key: Some(key.clone()),
        ..NatsOptions::new([server.urls()[0].replace("//", &format!("//mei:{password}@"))])
    };
    let good = signed_in("p%40ss%2Fword");

    let wrong = refusal(signed_in("hunter2")).await;
    assert!(wrong.contains("authorization violation") && !wrong.contains("hunter2"), "{wrong}");
    for (options, cause) in [
        (NatsOptions { tls_key: None, ..good.clone() }, "needs both"),
        (NatsOptions { tls_ca: Some(files.path().join("none")), ..good.clone() }, "cannot read"),
        (NatsOptions { credentials: Some(key.clone()), ..good.clone() }, "NATS credentials"),
        (NatsOptions { replicas: Some(3), ..good.clone() }, "a lone server keeps 1"),
        (NatsOptions { prefix: "a.b".into(), ..good.clone() }, "lower-case letters"),
        (NatsOptions::new([" , "]), "no NATS URL"),
        (NatsOptions::new(["http://127.0.0.1:1"]), "must look like nats://"),
    ] {
        let refusal = refusal(options).await;
        assert!(refusal.contains(cause), "{refusal}");
    }

    let runtime = Runtime::on_nats(good).await.unwrap();
    assert_eq!(config(&runtime, "DAYBEAT_RECORDS").await["num_replicas"], 1);
    let mut fired = clear_timers(&runtime);
    runtime.start().await.unwrap();
    commit(&runtime, [put(NOTES, "a", ""), timed("a", in_millis(500))]).await.unwrap();
    assert_eq!(fired.next().await, "a");
}

/// The stand-in only greets and answers pings, which is all that happens before the refusal.
#[tokio::test]
async fn a_server_that_will_not_do_is_refused_by_name() {
    for (version, jetstream, max_payload, cause) in [
        ("2.9.10", true, 1 << 20, "is nats-server 2.9.10, and Daybeat needs 2.15"),
        ("2.14.6", true, 1 << 20, "is nats-server 2.14.6"),
        ("2.15.1", false, 1 << 20, "without JetStream"),
        ("2.15.1", true, 65536, "max_payload of 65536"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let options = NatsOptions::new([listener.local_addr().unwrap().to_string()]);
        let info =
            json!({ "version": version, "jetstream": jetstream, "max_payload": max_payload });
        tokio::spawn(async move {
            let mut lines = BufReader::new(listener.accept().await?.0).lines();
            lines.get_mut().write_all(format!("INFO {info}\r\n").as_bytes()).await?;
            while let Some(line) = lines.next_line().await? {
                if line == "PING" {
                    lines.get_mut().write_all(b"PONG\r\n").await?;
                }
            }
            std::io::Result::Ok(())
        });
        let refusal = refusal(options).await;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_stream_that_was_changed_is_refused() {
    let server = NatsCluster::with(1, "").await;
    let runtime = Runtime::on_nats(server.options()).await.unwrap();
    let original = config(&runtime, "DAYBEAT_RECORDS").await;
    for (setting, value, cause) in [
        ("metadata", json!({ "daybeat.format": "99" }), "format 99"),
        ("metadata", json!({}), "is not Daybeat's"),
        ("max_bytes", json!(1 << 20), "has max_bytes set to 1048576"),
    ] {
        let mut changed = original.clone();
        changed[setting] = value;
        operate(&runtime, "STREAM.UPDATE.DAYBEAT_RECORDS", changed).await;
        let refusal = refusal(server.options()).await;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_full_account_says_so_and_keeps_no_half_commit() {
    let account =
        "accounts { A { jetstream { max_file: 300KB }, users: [{ user: a }] } }\nno_auth_user: a";
    let servers = NatsCluster::with(3, account).await;
    let single = NatsOptions { replicas: Some(1), prefix: "single".into(), ..servers.options() };
    assert!(refusal(single).await.contains("use three replicas"));

    let runtime = Runtime::on_nats(servers.options()).await.unwrap();
    commit(&runtime, [put(THINGS, "small", "")]).await.unwrap();
    let writes = [put(NOTES, "large", vec![0; 400_000]), put(NOTES, "small", "")];
    let failure = commit(&runtime, writes).await.unwrap_err().to_string();
    assert!(failure.contains("no storage left"), "{failure}");
    assert!(keys(&runtime, NOTES).await.is_empty());
}

#[tokio::test]
async fn everything_but_live_rows_expires() {
    let server = NatsCluster::with(1, "").await;
    let runtime = Runtime::on_nats(server.options()).await.unwrap();
    let (mut started, _permits) = crate::work::hold_timers(&runtime, 2);
    runtime.start().await.unwrap();
    let writes =
        [timed("now", in_millis(0)), timed("later", in_millis(600)), Write::delete(NOTES, "a")];
    commit(&runtime, writes).await.unwrap();
    publish(&runtime, "thing.made", "a").await;
    assert_eq!([started.next().await, started.next().await], ["now", "later"]);

    for (subject, expires) in [
        ("row.things.now", false),
        ("row.notes.a", true),
        ("due.things.ordinary.now", true),
        ("due.things.ordinary.later", true),
        ("event.thing.made.*", true),
    ] {
        let call = format!("$JS.API.DIRECT.GET.DAYBEAT_RECORDS.daybeat.store.{subject}");
        let message = runtime.nats().unwrap().request(call, "".into()).await.unwrap();
        assert_eq!(message.headers.unwrap().get("Nats-TTL").is_some(), expires, "{subject}");
    }
}

#[tokio::test]
async fn others_can_follow_and_replay_events_and_see_nothing_else() {
    // The permissions are those in docs/events.md.
    let users = r#"no_auth_user: daybeat
        authorization { users: [{ user: daybeat }, { user: follower, password: x, permissions: {
          subscribe: ["daybeat.v1.events.>", "follower_inbox.>"]
          publish: [
            "$JS.API.STREAM.INFO.DAYBEAT_EVENTS"
            "$JS.API.CONSUMER.CREATE.DAYBEAT_EVENTS"
            "$JS.API.CONSUMER.*.DAYBEAT_EVENTS.>"
            "$JS.API.CONSUMER.MSG.NEXT.DAYBEAT_EVENTS.*"
            "$JS.ACK.DAYBEAT_EVENTS.>"
            "$JS.ACK.*.*.DAYBEAT_EVENTS.>"
          ]
        } }] }"#;
    let servers = NatsCluster::with(3, users).await;
    let runtime = Runtime::on_nats(servers.options()).await.unwrap();
    let follower =
        async_nats::ConnectOptions::with_user_and_password("follower".into(), "x".into());
    let follower =
        follower.custom_inbox_prefix("follower_inbox").connect(servers.urls()).await.unwrap();
    let mut live = follower.subscribe("daybeat.v1.events.thing.*").await.unwrap();
    let jetstream = async_nats::jetstream::new(follower);
    assert!(jetstream.get_stream("DAYBEAT_RECORDS").await.is_err());
    let stream = jetstream.get_stream("DAYBEAT_EVENTS").await.unwrap();

    commit(&runtime, [put(NOTES, "private", "words")]).await.unwrap();
    publish(&runtime, "thing.made", "a").await;
    publish(&runtime, "thing.made", "a").await;
    publish(&runtime, "other.lost", "b").await;
    let first = timeout(PATIENCE, live.next()).await.unwrap().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&first.payload).unwrap()["key"], "a");

    let replay = stream.create_consumer(async_nats::jetstream::consumer::pull::Config::default());
    let messages = replay.await.unwrap().messages().await.unwrap();
    let subjects = messages.take(3).map(|message| message.unwrap().subject.to_string());
    let expected = ["thing.made", "thing.made", "other.lost"]
        .map(|topic| format!("daybeat.v1.events.{topic}"));
    assert_eq!(timeout(PATIENCE, subjects.collect::<Vec<_>>()).await.unwrap(), expected);
}

/// A NATS JWT about `subject`, as the `nsc` tool makes them.
fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = 2.into();
    let header = json!({ "typ": "JWT", "alg": "ed25519-nkey" });
    let body = json!({ "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims });
    let signed = [header, body].map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes()));
    let signed = signed.join(".");
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
}

#[tokio::test]
async fn a_creds_file_signs_in_to_an_operators_account() {
    let (operator, system, account) =
        (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({ "subs": -1, "conn": -1, "data": -1, "payload": -1, "disk_storage": -1,
                         "streams": -1, "consumer": -1 });
    let settings = format!(
        "operator: {:?}\nsystem_account: {system_key}\nresolver: MEMORY\n\
         resolver_preload: {{ {system_key}: {:?}, {}: {:?} }}",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        jwt(&operator, &system, json!({ "type": "account" })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "limits": limits })),
        system_key = system.public_key(),
    );
    let (server, files) = (NatsCluster::with(1, &settings).await, tempfile::tempdir().unwrap());
    let signed_by = |issuer: &KeyPair| {
        let (user, path) = (KeyPair::new_user(), files.path().join("user.creds"));
        let token =
            jwt(issuer, &user, json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 }));
        let block =
            |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n");
        let blocks = [block("NATS USER JWT", token), block("USER NKEY SEED", user.seed().unwrap())];
        std::fs::write(&path, blocks.join("\n")).unwrap();
        NatsOptions { credentials: Some(path), ..server.options() }
    };

    let stranger = refusal(signed_by(&KeyPair::new_account())).await;
    assert!(stranger.contains("authorization violation"), "{stranger}");
    let runtime = Runtime::on_nats(signed_by(&account)).await.unwrap();
    let mut fired = clear_timers(&runtime);
    runtime.start().await.unwrap();
    commit(&runtime, [timed("a", in_millis(500))]).await.unwrap();
    assert_eq!(fired.next().await, "a");
}
