//! `init`. The machine's user and zone are looked at here alone, and only to suggest them.

use std::{
    env,
    fs::{self, File},
    io::{ErrorKind, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use daybeat_calendar::Zone;
use daybeat_runtime::input::check_id;

use crate::{client::output::Out, serve::example};

#[derive(Args)]
pub struct Init {
    /// Where to write it
    #[arg(default_value = "daybeat.toml")]
    file: PathBuf,
    /// The first person's id [default: this machine's user]
    #[arg(long, short)]
    person: Option<String>,
    /// Their IANA zone [default: this machine's]
    #[arg(long, short = 'z', visible_alias = "zone", value_name = "ZONE", value_parser = Zone::parse)]
    time_zone: Option<Zone>,
    /// Print what was written as JSON
    #[arg(long)]
    pub json: bool,
}

impl Init {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let guessed = self.person.is_none() || self.time_zone.is_none();
        let person = self.person.unwrap_or_else(user);
        check_id("--person", &person).map_err(|status| anyhow!("{}", status.message()))?;
        let zone = self.time_zone.or_else(machine_zone).unwrap_or_else(Zone::utc);

        let name = self.file.display().to_string();
        let mut file = match File::create_new(&self.file) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("{name} is already there and is left as it is; edit it, or name another file")
            }
            file => file.with_context(|| format!("cannot create {name}"))?,
        };
        if let Err(error) = file.write_all(example::config(&person, zone.name()).as_bytes()) {
            // Half a file would block the next try.
            let _ = fs::remove_file(&self.file);
            bail!("cannot write {name}: {error}");
        }

        let written = serde_json::json!({"file": name, "person": person, "time_zone": zone.name()});
        out.show(&written, |out| {
            out.line(format!("Wrote {name}, with the person {person} in {zone} and one agent."));
            if guessed {
                out.line("That is a guess from this machine; edit the file if it is wrong.");
            }
            out.hint(format!("Start Daybeat with `daybeat serve --config {name}`."));
        })
    }
}

pub fn user() -> String {
    let user = env::var("USER").ok().filter(|user| user != "root" && check_id("", user).is_ok());
    user.unwrap_or_else(|| "owner".to_owned())
}

pub fn machine_zone() -> Option<Zone> {
    let link = || Some(fs::read_link("/etc/localtime").ok()?.to_str()?.to_owned());
    let path = env::var("TZ").ok().or_else(link)?;
    Zone::parse(path.rsplit("zoneinfo/").next()?.trim_start_matches(':')).ok()
}
