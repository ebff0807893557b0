//! The shape that is measured. Its figures add up Daybeat's own processes, and leave out NATS.

use std::time::Duration;

use daybeat_tests::{Api, Cluster, Process, Server};

use crate::Options;

pub const TEST_TIME: &str = "2027-01-04T00:00:00Z";

pub enum Deployment {
    OneProcess(Server),
    Replicated(Cluster),
}

impl Deployment {
    pub async fn start(options: &Options) -> Self {
        Self::with_environment(options, Vec::new()).await
    }

    pub async fn with_environment(
        options: &Options,
        variables: Vec<(&'static str, String)>,
    ) -> Self {
        if options.nats {
            let mut cluster = Cluster::stopped(options.replicas.into(), variables).await;
            cluster.revive().await;
            Self::Replicated(cluster)
        } else {
            let mut server = Server::stopped();
            let mut command = server.serve_command(&[]);
            command.envs(variables);
            server.run_command(command).await;
            Self::OneProcess(server)
        }
    }

    /// SQLite alone has one. It starts at [`TEST_TIME`].
    pub async fn on_test_clock() -> Self {
        Self::OneProcess(Server::on_test_clock(TEST_TIME).await)
    }

    pub fn api(&self) -> &Api {
        match self {
            Self::OneProcess(server) => &server.api,
            Self::Replicated(cluster) => &cluster.api,
        }
    }

    pub fn peak_memory(&self) -> f64 {
        self.processes().into_iter().map(Process::peak_memory).sum()
    }

    pub fn cpu_time(&self) -> Duration {
        self.processes().into_iter().map(Process::cpu_time).sum()
    }

    pub fn processes(&self) -> Vec<&Process> {
        match self {
            Self::OneProcess(server) => vec![server.process()],
            Self::Replicated(cluster) => cluster.servers().map(Server::process).collect(),
        }
    }
}
