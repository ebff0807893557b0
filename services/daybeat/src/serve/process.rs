//! What every server process does, whatever its roles: its port, its signals and its end.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use daybeat_gateway::{Listener, Port, Tls, config::Config};
use daybeat_proto::v1::ConfigReport;
use daybeat_runtime::Runtime;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use super::{
    Options,
    locate::{self, Address, Signpost},
    refused,
};

const LOOK_FOR_RENEWAL: Duration = Duration::from_secs(5);

pub struct Door {
    pub listener: Listener,
    pub tls: Option<Arc<Tls>>,
    pub address: Address,
}

impl Door {
    pub fn open(options: &Options, default: &str) -> Result<Self> {
        let pair = options.tls_cert.as_ref().zip(options.tls_key.as_ref());
        let tls = pair.map(|(certificate, key)| Tls::load(certificate, key).map(Arc::new));
        let tls = tls.transpose().map_err(anyhow::Error::msg)?;
        if let Some(tls) = &tls {
            tokio::spawn(follow_renewals(tls.clone()));
        }
        let wanted = options.listen.map_or_else(|| default.parse(), Ok)?;
        let listener = Listener::bind(wanted, tls.clone())
            .with_context(|| format!("cannot listen on {wanted}; choose another --listen"))?;

        let address = listener.address()?;
        if tls.is_none() && !address.ip().is_loopback() {
            tracing::warn!(%address, "listening beyond this machine without TLS");
        }
        let mut local = address;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => local.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => local.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        let url = format!("{}://{local}", listener.scheme());
        let tls_name = tls.as_ref().and_then(|tls| tls.host_name());
        Ok(Self { address: Address { url, tls_name }, listener, tls })
    }
}

/// Kubernetes renews a mounted certificate in place, and sends no signal.
async fn follow_renewals(tls: Arc<Tls>) {
    let mut seen = tls.written();
    loop {
        tokio::time::sleep(LOOK_FOR_RENEWAL).await;
        let written = tls.written();
        if std::mem::replace(&mut seen, written) != written {
            renew(&tls);
        }
    }
}

fn renew(tls: &Tls) {
    match tls.reload() {
        Ok(()) => tracing::info!("read the certificate again"),
        Err(problem) => tracing::error!("the old certificate stays: {problem}"),
    }
}

/// Tells clients on this machine that the server of `data` is ready at `address`.
pub fn put_up_signpost(data: &Path, address: &Address, for_clients: bool) -> Result<Signpost> {
    let cannot = || format!("cannot write in {}", data.display());
    std::fs::create_dir_all(data).with_context(cannot)?;
    if for_clients && let Err(error) = locate::remember(data) {
        tracing::debug!(%error, "clients in other folders will need --data");
    }
    Signpost::put_up(data, address).with_context(cannot)
}

/// A process whose timers and port are at work.
pub struct Running {
    runtime: Runtime,
    port: Arc<Port>,
    close_port: CancellationToken,
    serving: JoinHandle<()>,
    workers: Option<JoinHandle<()>>,
}

impl Running {
    pub async fn start(runtime: &Runtime, listener: Listener, port: Arc<Port>) -> Result<Self> {
        let workers = Some(runtime.start().await.map_err(refused)?);
        let close_port = CancellationToken::new();
        let serving = tokio::spawn(listener.serve(port.clone(), close_port.clone()));
        Ok(Self { runtime: runtime.clone(), port, close_port, serving, workers })
    }

    /// Runs `life` until it fails or a signal comes.
    pub async fn until_stopped(
        &mut self,
        signals: &mut Signals,
        life: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let Some(workers) = &mut self.workers else { return Ok(()) };
        tokio::select! {
            outcome = signals.unless_stopped(life) => outcome.unwrap_or(Ok(())),
            _ = workers => {
                self.workers = None;
                Err(anyhow!("the timers have stopped, so Daybeat stops too"))
            }
        }
    }

    /// Goes on serving for `drain`, while callers learn to go elsewhere, and then finishes its work.
    pub async fn stop(self, signals: &mut Signals, drain: Duration) {
        tracing::info!("stopping once the work under way is done; a second signal stops at once");
        self.port.readiness().set(Err("it is stopping".to_owned())).await;
        let finishing = async {
            tokio::time::sleep(drain).await;
            self.close_port.cancel();
            self.runtime.stop();
            for task in self.workers.into_iter().chain([self.serving]) {
                let _ = task.await;
            }
        };
        signals.unless_stopped(finishing).await;
    }
}

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn new() -> Result<Self> {
        let (terminate, interrupt) = (SignalKind::terminate(), SignalKind::interrupt());
        Ok(Self { terminate: signal(terminate)?, interrupt: signal(interrupt)? })
    }

    /// Runs `work` until it ends, or until the process is asked to stop.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            done = work => Some(done),
            _ = self.terminate.recv() => None,
            _ = self.interrupt.recv() => None,
        }
    }
}

/// Reads the certificate and the config again at each SIGHUP.
pub fn reload_on_hangup(tls: Option<Arc<Tls>>, config: Option<Arc<Config>>) -> Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangup.recv().await.is_some() {
            if let Some(tls) = &tls {
                renew(tls);
            }
            if let Some(config) = &config
                && let Err(refusal) = config.apply().await
            {
                let problems = refusal.message().lines();
                problems
                    .for_each(|problem| tracing::error!("the config was not applied: {problem}"));
            }
        }
    });
    Ok(())
}

pub fn headcount(report: &ConfigReport) -> String {
    let people = if report.people == 1 { "person" } else { "people" };
    let agents = if report.agents == 1 { "agent" } else { "agents" };
    format!("{} {people} and {} {agents}", report.people, report.agents)
}
