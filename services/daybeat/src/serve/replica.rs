//! One of many processes on NATS, playing some of the roles.

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use daybeat_gateway::{
    Patience, Port, PortOptions, check_admin_token,
    cluster::{Cluster, ClusterOptions, gauge_nats},
    config::Config,
};
use daybeat_runtime::{Runtime, store::StoreError};
use tokio::time::sleep;
use tonic::{
    Code,
    transport::{Certificate, ClientTlsConfig},
};

use super::{
    Options, admin_token,
    locate::DEFAULT_LISTEN,
    options::Replica,
    process::{self, Door, Running, Signals},
    refused,
    roles::{Cast, Role, assemble},
};

/// The others learn a role's port from its announcements, so several can share a machine.
const ANY_PORT: &str = "127.0.0.1:0";
const CHECK_EVERY: Duration = Duration::from_secs(1);
const CHECK_AGAIN: Duration = Duration::from_millis(100);

pub async fn serve(options: &Options) -> Result<()> {
    let mut signals = Signals::new()?;
    let replica = &options.replica;
    let token = admin_token::from_environment().context(
        "with --nats, set DAYBEAT_TOKEN to the same secret for every process; \
         `openssl rand -hex 32` makes one",
    )?;
    let roles = replica.roles();
    if !replica.tiers.is_empty() && !roles.contains(&Role::Heartbeat) {
        bail!("--tiers is for a process with the heartbeat role");
    }
    let is_gateway = roles.contains(&Role::Gateway);
    let door = Door::open(options, if is_gateway { DEFAULT_LISTEN } else { ANY_PORT })?;
    let tls = peer_tls(replica)?;
    let Some(runtime) = signals.unless_stopped(connect(replica, &token)).await else {
        return Ok(());
    };
    let runtime = runtime?;

    let nats = runtime.nats().context("the runtime is not on NATS")?.clone();
    let seen_as = nats.server_info().client_ip;
    let address = advertised(replica.advertise.as_deref(), door.listener.address()?, &seen_as)?;
    let prefix = replica.nats.options().prefix;
    if is_gateway {
        gauge_nats(&runtime, nats.clone(), &prefix);
    }
    let joining = ClusterOptions {
        subject: format!("{prefix}.replicas"),
        token: token.clone(),
        url: format!("{}://{address}", door.listener.scheme()),
        tls,
    };
    let cluster = Cluster::join(nats, joining).await.map_err(anyhow::Error::msg)?;
    let mut cast = Cast::new(roles, &cluster);
    let (services, own) = cast.assemble(&runtime, &replica.tiers);
    let offered = own.services().to_vec();

    if options.config.is_some() && !is_gateway {
        tracing::warn!("only a gateway applies --config, so this process ignores it");
    }
    let config = options.config.as_ref().filter(|_| is_gateway);
    let config = config.map(|file| Arc::new(Config::new(file, &runtime, &services, assemble)));
    process::reload_on_hangup(door.tls, config.clone())?;
    let port = match is_gateway {
        true => PortOptions::gateway(&runtime, &services, &token, config.clone()),
        false => PortOptions::bare(&runtime, &services, &token),
    };
    let port = PortOptions {
        internal: Some((own, cluster.key())),
        metrics_token: options.metrics_token.clone(),
        open_metrics: options.open_metrics,
        patience: Patience { max_age: replica.max_connection_age, ..Patience::default() },
        ..port
    };
    let port = Port::new(&runtime, port).await;
    let mut running = Running::start(&runtime, door.listener, port.clone()).await?;
    cluster.announce(&offered);

    let watch = Watch { runtime: &runtime, cast: &cast, port: &port };
    let life = async {
        watch.come_up(config.as_ref()).await?;
        let data = options.data.as_ref();
        let _signpost = data
            .map(|data| process::put_up_signpost(data, &door.address, is_gateway))
            .transpose()?;
        let roles: Vec<_> = roles.iter().map(|role| role.name()).collect();
        tracing::info!(
            roles = roles.join(","),
            url = door.address.url,
            advertised = address,
            "ready"
        );
        watch.keep_watching().await
    };
    let outcome = running.until_stopped(&mut signals, life).await;
    cluster.announce(&[]);
    running.stop(&mut signals, replica.drain).await;
    outcome
}

/// Waits for NATS, but not for what only a person can mend.
async fn connect(replica: &Replica, admin_token: &str) -> Result<Runtime> {
    let wait = async |why: &str| {
        tracing::warn!("waiting for NATS: {why}");
        sleep(CHECK_EVERY).await;
    };
    let runtime = loop {
        match Runtime::on_nats(replica.nats.options()).await {
            Err(StoreError::Unavailable(why)) => wait(&why).await,
            opened => break opened?,
        }
    };
    loop {
        match check_admin_token(&runtime, admin_token).await {
            Err(error) if error.code() == Code::Unavailable => wait(error.message()).await,
            checked => return checked.map(|()| runtime).map_err(refused),
        }
    }
}

/// Keeps the process's readiness true to the facts.
struct Watch<'a> {
    runtime: &'a Runtime,
    cast: &'a Cast<'a>,
    port: &'a Port,
}

impl Watch<'_> {
    async fn come_up(&self, config: Option<&Arc<Config>>) -> Result<()> {
        loop {
            let (why, pause) = match (self.check(true).await, config) {
                (Err(why), _) => (why, CHECK_AGAIN),
                (Ok(()), None) => break,
                (Ok(()), Some(config)) => match config.apply().await {
                    Ok(_) => break,
                    Err(error) if error.code() == Code::Unavailable => {
                        (format!("the config is not applied yet: {}", error.message()), CHECK_EVERY)
                    }
                    Err(refusal) => return Err(refused(refusal)),
                },
            };
            if self.port.readiness().set(Err(why.clone())).await {
                tracing::info!("not ready yet: {why}");
            }
            sleep(pause).await;
        }
        self.port.readiness().set(Ok(())).await;
        Ok(())
    }

    async fn keep_watching(&self) -> Result<()> {
        loop {
            let state = self.check(false).await;
            let pause = if state.is_ok() { CHECK_EVERY } else { CHECK_AGAIN };
            if self.port.readiness().set(state.clone()).await {
                match state {
                    Ok(()) => tracing::info!("ready again"),
                    Err(why) => tracing::warn!("not ready: {why}"),
                }
            }
            sleep(pause).await;
        }
    }

    async fn check(&self, is_starting: bool) -> Result<(), String> {
        let is_down = !self.runtime.store().is_healthy().await;
        self.port.set_store_down(is_down);
        metrics::gauge!("daybeat_nats_up").set(u8::from(!is_down));
        if is_down {
            return Err("NATS JetStream does not answer".to_owned());
        }
        match self.cast.missing(is_starting).as_slice() {
            [] => Ok(()),
            missing => Err(format!("waiting for {}", missing.join(", "))),
        }
    }
}

fn peer_tls(replica: &Replica) -> Result<ClientTlsConfig> {
    let tls = match &replica.tls_ca {
        Some(file) => {
            let pem = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem))
        }
        None => ClientTlsConfig::new().with_native_roots(),
    };
    Ok(replica.tls_name.iter().fold(tls, ClientTlsConfig::domain_name))
}

/// The host and port at which the others reach a process that listens on `bound`.
fn advertised(given: Option<&str>, bound: SocketAddr, seen_by_nats: &str) -> Result<String> {
    let host = match given {
        Some(given) => given.trim(),
        None if bound.ip().is_unspecified() => seen_by_nats,
        None => return Ok(bound.to_string()),
    };
    if let Ok(ip) = host.parse::<IpAddr>() {
        return Ok(SocketAddr::new(ip, bound.port()).to_string());
    }
    let authority: tonic::codegen::http::uri::Authority = host
        .parse()
        .map_err(|_| anyhow!("give --advertise as HOST or HOST:PORT; {host:?} is neither"))?;
    Ok(format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(bound.port())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advertises_an_address_that_others_can_reach() {
        let cases = [
            (None, "127.0.0.1:7001", "127.0.0.1:7001"),
            (None, "0.0.0.0:7001", "10.0.0.5:7001"),
            (Some("fd00::7"), "[::]:7001", "[fd00::7]:7001"),
            (Some("gate-0.daybeat"), "0.0.0.0:7001", "gate-0.daybeat:7001"),
            (Some("10.1.1.1:80"), "0.0.0.0:7001", "10.1.1.1:80"),
        ];
        for (given, bound, expected) in cases {
            assert_eq!(advertised(given, bound.parse().unwrap(), "10.0.0.5").unwrap(), expected);
        }
        assert!(advertised(Some("http://a/b"), "0.0.0.0:1".parse().unwrap(), "").is_err());
    }
}
