//! A server to measure, and a client for each of its interfaces.

use std::{
    fs::{self, File},
    ops::Range,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use daybeat_tests::{Api, Process, Reply, Visitor, binary};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{rpc::Rpcs, table::Step};
use crate::{Options, deployment::Deployment};

pub const CONFIG: &str = "daybeat.toml";
const CONNECTIONS: usize = 16;

/// It starts with the person `mei` and her agent `scout`, as whom MCP calls are made.
pub struct World {
    pub daybeat: Deployment,
    /// What the usual sizes are multiplied by.
    pub scale: u32,
    rpcs: Rpcs,
    pub scout: Api,
    visitor: Visitor,
    home: TempDir,
}

impl World {
    pub async fn start(options: &Options, scale: u32) -> Result<Self> {
        let home = TempDir::new()?;
        let config = home.path().join(CONFIG);
        fs::write(&config, "[people]")?;
        let variables = vec![("DAYBEAT_CONFIG", config.display().to_string())];
        Ok(Self::around(Deployment::with_environment(options, variables).await, scale, home).await)
    }

    pub async fn on_test_clock(scale: u32) -> Result<Self> {
        Ok(Self::around(Deployment::on_test_clock().await, scale, TempDir::new()?).await)
    }

    async fn around(daybeat: Deployment, scale: u32, home: TempDir) -> Self {
        let api = daybeat.api();
        api.put("/v1/people/mei", json!({"time_zone": "Asia/Shanghai", "region": "CN"})).await;
        let scout = json!({"owner": "mei", "may_speak_to": ["*"], "tools": ["*"]});
        api.put("/v1/agents/scout", scout).await;
        Self {
            rpcs: Rpcs::connect(api).await,
            scout: api.acting_as(json!({"agent": "scout"})).await,
            visitor: Visitor::signed_in(api, json!({})).await,
            daybeat,
            scale,
            home,
        }
    }

    pub fn api(&self) -> &Api {
        self.daybeat.api()
    }

    /// In the folder where commands run.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Returns the answer as text, unless it is an error.
    pub async fn perform(&self, step: Step) -> Result<String> {
        match step {
            Step::Http(name, request) => {
                pages(request, async |it| self.rpcs.http(name, it).await).await
            }
            Step::Grpc(name, request) => {
                pages(request, async |it| self.rpcs.grpc(name, it).await).await
            }
            Step::Mcp(tool, arguments) => self.call_tool(tool, arguments).await,
            Step::Command(line) => self.run(&line).await,
            Step::Page(path) => {
                let page = self.visitor.get(&path).await;
                ensure!(page.status == 200, "{page:?}");
                Ok(page.body)
            }
            Step::Form(deed, fields) => {
                let done = self.visitor.post(&format!("/do/{deed}"), &fields).await;
                ensure!(done.status == 303, "{done:?}");
                Ok(done.header("location").to_owned())
            }
        }
    }

    async fn call_tool(&self, name: &str, arguments: Value) -> Result<String> {
        let params = json!({"name": name, "arguments": arguments});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let request = self.scout.request("POST /mcp").context("no gateway")?;
        let request = request.header("accept", "application/json, text/event-stream").json(&call);
        let reply = Reply::to(request).await?.body;
        let words = reply["result"]["content"][0]["text"].as_str();
        let words = words.filter(|_| reply["result"]["isError"] != true);
        words.map(str::to_owned).with_context(|| reply.to_string())
    }

    async fn run(&self, line: &str) -> Result<String> {
        let mut command = Process::command(binary(), self.home.path());
        command.env("DAYBEAT_URL", self.api().url()).env("DAYBEAT_TOKEN", self.api().token());
        for argument in line.split('|') {
            match argument.strip_prefix('<') {
                Some(input) => command.stdin(File::open(self.path(input))?),
                None => command.arg(argument),
            };
        }
        let output = tokio::process::Command::from(command).output().await?;
        let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
        ensure!(output.status.success(), "{printed}");
        Ok(printed)
    }
}

/// Stores what a feature needs. `call` gives a route and a body, as for [`Api::insist`].
pub async fn fill<S: AsRef<str>>(api: &Api, numbers: Range<u32>, call: impl Fn(u32) -> (S, Value)) {
    let store = async |(route, body): (S, Value)| drop(api.insist(route.as_ref(), &body).await);
    stream::iter(numbers.map(call)).for_each_concurrent(CONNECTIONS, store).await;
}

async fn pages(mut request: Value, call: impl AsyncFn(Value) -> Result<Value>) -> Result<String> {
    if request.get("page_token").is_none() {
        return Ok(call(request).await?.to_string());
    }
    let mut all = String::new();
    loop {
        let page = call(request.clone()).await?;
        all += &page.to_string();
        let Some(next) = page.get("next_page_token") else { return Ok(all) };
        request["page_token"] = next.clone();
    }
}
