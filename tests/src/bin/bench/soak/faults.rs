//! What goes wrong during the soak, and when.

use std::{collections::BTreeMap, fmt, time::Duration};

use anyhow::Result;
use daybeat_tests::{Answer, Api, ROLES, Server, Signal};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::sleep};

use super::{ledger::tally, team::Team};
use crate::deployment::{Deployment, TEST_TIME};

/// A fault begins every so many steps, and lasts for `SPELL` of them. A prime, so it drifts through the day.
const EVERY: u32 = 23;
const SPELL: u32 = 8;
/// Shares of the run at which a process is killed. They are early, since a new process hides a leak.
const KILLS: [f64; 5] = [0.02, 0.04, 0.06, 0.08, 0.1];
const PAUSE: Duration = Duration::from_secs(2);
/// By then the step's requests are under way.
const MID_STEP: Duration = Duration::from_millis(3);

#[derive(Default)]
pub struct Faults {
    counts: BTreeMap<&'static str, usize>,
    kills: usize,
}

/// Whether the agents' answers may be changed at `step` without ending a fault.
pub fn spares_agents(step: u32) -> bool {
    step % EVERY > SPELL
}

/// Whether `step` is the last before a fault, when the one before has had longest to pass.
pub fn is_calm(step: u32) -> bool {
    step % EVERY == EVERY - 1
}

impl Faults {
    pub async fn strike(
        &mut self,
        step: u32,
        progress: f64,
        team: &Team,
        daybeat: &mut Deployment,
    ) -> Result<()> {
        sleep(MID_STEP).await;
        let fault = if KILLS.get(self.kills).is_some_and(|due| progress >= *due) {
            server(daybeat, self.kills).stop(Signal::KILL).await;
            self.kills += 1;
            match daybeat {
                Deployment::OneProcess(server) => server.run(&["--test-clock", TEST_TIME]).await,
                Deployment::Replicated(cluster) => cluster.revive().await,
            }
            Some("kill -9")
        } else {
            None
        };
        let begun = match step % EVERY {
            0 => Some(begin((step / EVERY) as usize, team, daybeat).await?),
            SPELL => {
                team.heal().await;
                if let Deployment::Replicated(cluster) = daybeat {
                    cluster.nats.revive().await;
                }
                None
            }
            _ => None,
        };
        for name in fault.into_iter().chain(begun) {
            *self.counts.entry(name).or_default() += 1;
        }
        Ok(())
    }
}

async fn begin(round: usize, team: &Team, daybeat: &mut Deployment) -> Result<&'static str> {
    let channels = |answer: Answer| team.channels.iter().for_each(|it| it.answer(answer.clone()));
    let agents = |answer: Answer| team.agents.iter().for_each(|it| it.answer(answer.clone()));
    Ok(match (round % 8, &mut *daybeat) {
        (0, _) => {
            channels(Answer::Fail(500));
            "spells of 500s from webhooks"
        }
        (1, _) => {
            agents(Answer::Say(r#"{"say": "Half an ans"#.to_owned()));
            "spells of nonsense from agents"
        }
        (2, _) => {
            // The test clock waits for each attempt to time out, so one webhook is enough.
            team.channels[round % team.channels.len()].answer(Answer::Hang);
            "hanging webhooks"
        }
        (3, _) => {
            let server = server(daybeat, round / 8);
            server.signal(Signal::STOP);
            sleep(PAUSE).await;
            server.signal(Signal::CONT);
            "pauses"
        }
        (4, _) => {
            agents(Answer::Hang);
            "spells of hanging agents"
        }
        (5, Deployment::Replicated(cluster)) => {
            cluster.nats.kill(cluster.nats.leader("DAYBEAT_RECORDS").await);
            "killed NATS leaders"
        }
        (6, _) => {
            agents(Answer::Fail(500));
            "spells of 500s from agents"
        }
        _ => {
            hang_up(daybeat.api()).await?;
            "bursts of clients that hang up"
        }
    })
}

/// On NATS, each role in turn.
fn server(daybeat: &mut Deployment, turn: usize) -> &mut Server {
    match daybeat {
        Deployment::OneProcess(server) => server,
        Deployment::Replicated(cluster) => cluster.replica(ROLES[turn % ROLES.len()], 0),
    }
}

/// Clients that go away before their request, in its head, in its body, and before the reply.
async fn hang_up(api: &Api) -> Result<()> {
    let body = r#"{"agent": "a3", "text": "Nobody waits for this verdict."}"#;
    let request = format!(
        "POST /v1/messages HTTP/1.1\r\nHost: daybeat\r\nAuthorization: Bearer {}\r\n\
         Content-Length: {}\r\n\r\n{body}",
        api.token(),
        body.len()
    );
    for sent in [0, 30, request.len() - 10, request.len()].repeat(5) {
        let mut client = TcpStream::connect(api.url().replace("http://", "")).await?;
        client.write_all(&request.as_bytes()[..sent]).await?;
    }
    Ok(())
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, and a webhook that always refuses", tally(&self.counts))
    }
}
