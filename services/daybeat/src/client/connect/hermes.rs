//! Hermes. Its YAML is read and written only by its own command, and no secret is an argument of that.

use std::{
    collections::BTreeSet,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use daybeat_gateway::{config::truth, new_secret};
use daybeat_proto::v1::{self, AgentRuntime, OpenAi, channel::Kind};
use daybeat_runtime::input::one_line;
use serde_json::{Map, Value, json};

use super::{
    Found, Runtime,
    dotenv::Dotenv,
    settings::{Settings, address},
    step::{self, Step},
};
use crate::client::output::or;

const PLUGIN: &[(&str, &str)] =
    &plugin!("hermes": "plugin.yaml", "__init__.py", "courier.py", "notice.py");
const ROUTES_FILE: &str = "webhook_subscriptions.json";
const TOKEN_VARIABLE: &str = "MCP_DAYBEAT_API_KEY";

pub struct Hermes {
    found: Found,
    config: PathBuf,
    dotenv: Dotenv,
    routes: Map<String, Value>,
    webhook_port: String,
    secret: String,
    /// Its webhook listener is on already, and stays bound as it is.
    listens: bool,
}

/// Null if it is not set.
fn setting(key: &str) -> Result<Value> {
    let output = step::run(&["hermes", "config", "get", key, "--json"], "")?;
    // Hermes only warns, and its next `config set` would write the file anew from nothing.
    if let Some((_, why)) = String::from_utf8_lossy(&output.stderr).split_once("Failed to parse ") {
        let why = why.split(". Falling back").next().unwrap_or_default();
        let why = one_line(why);
        bail!("Hermes cannot parse {why}; mend that first, since a change would empty the file");
    }
    if !output.status.success() {
        return Ok(Value::Null);
    }
    serde_json::from_slice(&output.stdout)
        .with_context(|| format!("cannot read Hermes's `{key}` settings"))
}

fn config_file() -> Result<PathBuf> {
    Ok(path::absolute(step::output_of(&["hermes", "config", "path"], "")?)?)
}

fn folder_beside(config: &Path) -> PathBuf {
    config.with_file_name("daybeat")
}

impl Hermes {
    /// The plugin's.
    pub fn folder() -> Result<PathBuf> {
        Ok(folder_beside(&config_file()?))
    }

    pub fn find(host: &str) -> Result<Self> {
        let config = config_file()?;
        let home = config.with_file_name("");
        let dotenv = Dotenv::read(&home)?;
        let sections = [setting("platforms")?, setting("gateway.platforms")?];
        let configured = |pointer: &str| {
            let value = sections.iter().find_map(|section| section.pointer(pointer))?;
            Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        };
        let get = |variable, pointer| dotenv.get(variable).or_else(|| configured(pointer));
        let api_port =
            get("API_SERVER_PORT", "/api_server/extra/port").unwrap_or_else(|| "8642".into());
        let api_key = get("API_SERVER_KEY", "/api_server/extra/key").unwrap_or_else(new_secret);
        let webhook_port =
            get("WEBHOOK_PORT", "/webhook/extra/port").unwrap_or_else(|| "8644".into());
        let listens = [dotenv.get("WEBHOOK_ENABLED"), configured("/webhook/enabled")]
            .iter()
            .flatten()
            .any(|it| truth(it) == Some(true));

        let path = home.join(ROUTES_FILE);
        let routes: Map<String, Value> = serde_json::from_str(or(step::read(&path)?.trim(), "{}"))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let mut own = routes.iter().filter(|(name, _)| name.starts_with("daybeat-"));
        let secret =
            own.find_map(|(_, it)| it["secret"].as_str()).map_or_else(new_secret, str::to_owned);
        let url = format!("http://{host}:{webhook_port}");
        let found = Found {
            name: "Hermes",
            folder: folder_beside(&config),
            chats: chats(&dotenv),
            target: OpenAi {
                runtime: AgentRuntime::Hermes.into(),
                base_url: format!("http://{host}:{api_port}/v1"),
                api_key,
                ..OpenAi::default()
            },
            channel: Kind::Hermes(v1::Hermes { url, secret: secret.clone() }),
            to_load: "It does that as it starts: in another terminal, run `hermes gateway restart`.",
        };
        Ok(Self { found, config, dotenv, routes, webhook_port, secret, listens })
    }

    fn routes(&self, settings: &Settings) -> Result<Step> {
        let (mut routes, mut details) = (self.routes.clone(), Vec::new());
        let platforms = settings.chats.keys().filter_map(|chat| chat.split(':').next());
        for platform in platforms.collect::<BTreeSet<_>>() {
            let route = json!({
                "description": "Releases what Daybeat has held",
                "secret": self.secret,
                "deliver_only": true,
                "prompt": "{text}",
                "deliver": platform,
                "deliver_extra": {"chat_id": "{chat_id}", "thread_id": "{thread_id}"},
            });
            routes.insert(format!("daybeat-{platform}"), route);
            details.push(format!(
                "the route daybeat-{platform}, which sends a signed text on {platform}"
            ));
        }
        Ok(Step::write(
            self.config.with_file_name(ROUTES_FILE),
            serde_json::to_string_pretty(&routes)? + "\n",
            details,
        ))
    }
}

impl Runtime for Hermes {
    fn found(&self) -> &Found {
        &self.found
    }

    fn steps(&self, settings: &Settings) -> Result<Vec<Step>> {
        let set = |key, value: &str| {
            Step::run(&["hermes", "config", "set", key, value], String::new(), Vec::new())
        };
        let plugin = Step::install(self.config.with_file_name("plugins").join("daybeat"), PLUGIN);
        let mut steps = vec![plugin, self.routes(settings)?];
        steps.extend(Step::back_up(&self.config)?);
        // By default it would listen on every address.
        if !self.listens {
            steps.push(set("platforms.webhook.extra.host", "127.0.0.1"));
        }
        steps.extend([
            self.dotenv.setting(&[
                ("API_SERVER_ENABLED", "true"),
                ("API_SERVER_KEY", &self.found.target.api_key),
                ("WEBHOOK_ENABLED", "true"),
                ("WEBHOOK_PORT", &self.webhook_port),
                (TOKEN_VARIABLE, &settings.token),
            ]),
            set("mcp_servers.daybeat.url", &format!("{}/mcp", settings.url)),
            set(
                "mcp_servers.daybeat.headers.Authorization",
                &format!("Bearer ${{{TOKEN_VARIABLE}}}"),
            ),
            Step::run(
                &["hermes", "plugins", "enable", "daybeat", "--no-allow-tool-override"],
                String::new(),
                vec!["Hermes's commands rewrite config.yaml, and drop its comments".to_owned()],
            ),
        ]);
        Ok(steps)
    }
}

/// The chats of those who may write to it or, if it has home channels, those among them. Any other
/// home channel may be a group.
fn chats(dotenv: &Dotenv) -> BTreeSet<String> {
    let listed = |ending| {
        let mut chats = BTreeSet::new();
        for (name, ids) in dotenv.values() {
            let is_platform = |it: &&str| *it != "GATEWAY" && !it.ends_with("_GROUP");
            if let Some(platform) = name.strip_suffix(ending).filter(is_platform) {
                let ids = ids.split(',').map(str::trim).filter(|id| !["", "*"].contains(id));
                chats.extend(ids.map(|id| address(platform, id)));
            }
        }
        chats
    };
    let (homes, allowed) = (listed("_HOME_CHANNEL"), listed("_ALLOWED_USERS"));
    if homes.is_empty() { allowed } else { &homes & &allowed }
}
