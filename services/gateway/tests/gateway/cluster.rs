//! Calls between processes, with the replicas played by ports of this one.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use daybeat_gateway::{
    Api, Listener, Port, PortOptions,
    cluster::{Cluster, ClusterOptions},
};
use daybeat_proto::{
    calls::Service,
    v1::{
        Activity, ById, OutlookRequest, Person, presence_tracker_client::PresenceTrackerClient,
        presence_tracker_server::PresenceTracker,
    },
};
use daybeat_runtime::{Caller, Runtime, testing::NatsCluster};
use futures::future::join_all;
use tokio::{
    net::{TcpSocket, TcpStream},
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tonic::{Code, transport::ClientTlsConfig};

use crate::support::{ADMIN, any_port, assemble, channel, with_token};

const PRESENCE: &str = <dyn PresenceTracker as Service>::NAME;

async fn join(nats: &NatsCluster, token: &str, listener: &Listener) -> Cluster {
    join_at(nats, token, listener.address().unwrap()).await
}

async fn join_at(nats: &NatsCluster, token: &str, address: SocketAddr) -> Cluster {
    let options = ClusterOptions {
        subject: "replicas".into(),
        token: token.into(),
        url: format!("http://{address}"),
        tls: ClientTlsConfig::new(),
    };
    Cluster::join(async_nats::connect(nats.urls()).await.unwrap(), options).await.unwrap()
}

struct Replica {
    cluster: Cluster,
    address: SocketAddr,
    stop: CancellationToken,
}

/// A presence-tracker with a store of its own, in which mei has the replica's `name`.
async fn replica(nats: &NatsCluster, token: &str, name: &str) -> Replica {
    let (runtime, listener) = (Runtime::for_test("2027-01-04T00:00:00Z"), any_port());
    let (services, cluster) = (assemble(&runtime), join(nats, token, &listener).await);
    let mei = Person {
        id: "mei".into(),
        name: name.into(),
        time_zone: "UTC".into(),
        ..Person::default()
    };
    services.presence.put_person(Caller::Admin.request(mei)).await.unwrap();

    let mut own = Api::default();
    own.offer(&services.presence);
    let options = PortOptions {
        internal: Some((own, cluster.key())),
        ..PortOptions::bare(&runtime, &services, token)
    };
    let (address, stop) = (listener.address().unwrap(), CancellationToken::new());
    tokio::spawn(listener.serve(Port::new(&runtime, options).await, stop.clone()));
    cluster.announce(&[PRESENCE]);
    Replica { cluster, address, stop }
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(Duration::from_secs(30), waiting).await.unwrap();
}

async fn who_answers(presence: &Arc<dyn PresenceTracker>) -> Result<String, Code> {
    let reply = presence.get_person(Caller::Viewer.request(ById { id: "mei".into() })).await;
    reply.map(|person| person.into_inner().name).map_err(|error| error.code())
}

#[tokio::test]
async fn calls_follow_replicas_as_they_come_and_go() {
    let nats = NatsCluster::with(1, "").await;
    let caller = join(&nats, ADMIN, &any_port()).await;
    let presence = caller.remote::<dyn PresenceTracker>("presence-tracker");
    assert_eq!(who_answers(&presence).await, Err(Code::Unavailable));

    let _stranger = replica(&nats, "another token", "stranger").await;
    let (one, two) = (replica(&nats, ADMIN, "one").await, replica(&nats, ADMIN, "two").await);
    for name in ["one", "two"] {
        eventually(async || who_answers(&presence).await == Ok(name.into())).await;
    }

    // Its port closes while it still announces itself.
    one.stop.cancel();
    eventually(async || TcpStream::connect(one.address).await.is_err()).await;
    for _ in 0..30 {
        assert_eq!(who_answers(&presence).await, Ok("two".into()));
    }
    two.cluster.announce(&[]);
    eventually(async || who_answers(&presence).await == Err(Code::Unavailable)).await;
}

#[tokio::test]
async fn writes_to_one_record_go_to_one_replica() {
    let nats = NatsCluster::with(1, "").await;
    let caller = join(&nats, ADMIN, &any_port()).await;
    let presence = caller.remote::<dyn PresenceTracker>("presence-tracker");
    let _replicas = (replica(&nats, ADMIN, "one").await, replica(&nats, ADMIN, "two").await);
    // Here each replica has a store of its own, which shows where the writes went.
    let has_heard = async |name: &str| {
        let mut heard = None;
        eventually(async || {
            let reply = presence.get_person(Caller::Admin.request(ById { id: "mei".into() })).await;
            let person = reply.ok().map(|it| it.into_inner()).filter(|it| it.name == name);
            heard = person.map(|person| person.presence.unwrap().connected);
            heard.is_some()
        })
        .await;
        heard.unwrap()
    };
    assert!(!has_heard("one").await && !has_heard("two").await);
    for _ in 0..20 {
        let activity = Activity { id: "mei".into(), ..Activity::default() };
        presence.report_activity(Caller::Admin.request(activity)).await.unwrap();
    }
    assert_ne!(has_heard("one").await, has_heard("two").await);
}

#[tokio::test]
async fn a_frozen_replica_is_given_up_and_the_call_goes_to_another() {
    let nats = NatsCluster::with(1, "").await;
    let (caller, never_accepting) = (join(&nats, ADMIN, &any_port()).await, any_port());
    let frozen = join(&nats, ADMIN, &never_accepting).await;
    frozen.announce(&[PRESENCE]);
    eventually(async || caller.reaches(PRESENCE)).await;
    drop(frozen);

    let presence = caller.remote::<dyn PresenceTracker>("presence-tracker");
    let (answer, _healthy) = tokio::join!(who_answers(&presence), replica(&nats, ADMIN, "healthy"));
    assert_eq!(answer, Ok("healthy".into()));
}

#[tokio::test]
async fn writes_leave_a_replica_that_announces_itself_but_cannot_be_reached() {
    // A port whose backlog is full drops packets, as a firewall does.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (address, _port) = (socket.local_addr().unwrap(), socket.listen(1).unwrap());
    let mut backlog = Vec::new();
    while let Ok(stream) = timeout(Duration::from_millis(200), TcpStream::connect(address)).await {
        backlog.push(stream.unwrap());
        assert!(backlog.len() < 10);
    }
    let nats = NatsCluster::with(1, "").await;
    let caller = join(&nats, ADMIN, &any_port()).await;
    let cut_off = join_at(&nats, ADMIN, address).await;
    cut_off.announce(&[PRESENCE]);
    eventually(async || caller.reaches(PRESENCE)).await;
    let healthy = replica(&nats, ADMIN, "healthy").await;
    healthy.cluster.announce(&[PRESENCE, "only here"]);
    eventually(async || caller.reaches("only here")).await;

    // About half of these are the cut-off replica's. Only the healthy one can say that they are unknown.
    let presence = caller.remote::<dyn PresenceTracker>("presence-tracker");
    let writes = (0..60).map(|number| {
        let activity = Activity { id: format!("nobody{number}"), ..Activity::default() };
        presence.report_activity(Caller::Admin.request(activity))
    });
    for answer in join_all(writes).await {
        assert_eq!(answer.unwrap_err().code(), Code::NotFound);
    }
}

#[tokio::test]
async fn the_caller_travels_with_the_call_and_a_token_is_no_key() {
    let nats = NatsCluster::with(1, "").await;
    let (caller, replica) =
        (join(&nats, ADMIN, &any_port()).await, replica(&nats, ADMIN, "a").await);
    eventually(async || caller.reaches(PRESENCE)).await;
    let presence = caller.remote::<dyn PresenceTracker>("presence-tracker");
    let outlook = OutlookRequest { person: "mei".into(), ..OutlookRequest::default() };

    presence.get_outlook(Caller::Service.request(outlook.clone())).await.unwrap();
    let refusal = presence.get_outlook(Caller::Person("李".into()).request(outlook.clone())).await;
    assert!(refusal.unwrap_err().message().starts_with("the token of the person 李 may not"));

    let mut direct = PresenceTrackerClient::new(channel(replica.address).await);
    let refusal = direct.get_outlook(with_token(ADMIN, outlook.clone())).await.unwrap_err();
    assert_eq!(refusal.code(), Code::Unauthenticated);
    let mut request = with_token(ADMIN, outlook);
    request.metadata_mut().insert("daybeat-peer-key", ADMIN.parse().unwrap());
    let refusal = direct.get_outlook(request).await.unwrap_err();
    assert_eq!(refusal.message(), "the key is not this replica's");
}
