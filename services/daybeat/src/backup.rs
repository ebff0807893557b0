//! `daybeat backup` and `daybeat restore`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use daybeat_runtime::backup::{self, Place, Summary};

use crate::serve::{
    Nats,
    locate::{DEFAULT_DATA, path_from_env},
};

#[derive(Args)]
pub struct Options {
    /// The backup file
    file: PathBuf,
    /// The data directory [default: DAYBEAT_DATA, or else daybeat-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    nats: Nats,
}

#[derive(Args)]
pub struct Backup {
    #[command(flatten)]
    options: Options,
    /// How many backups to keep; earlier ones become FILE.1, FILE.2 and so on
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    keep: u16,
}

impl Options {
    fn place(&self) -> Result<(Place, String)> {
        match (&self.data, self.nats.is_given()) {
            (Some(_), true) => {
                bail!("--data and --nats (or DAYBEAT_NATS) name two stores; give one")
            }
            (None, true) => Ok((Place::Nats(self.nats.options()), "NATS".to_owned())),
            (data, false) => {
                let data = data.clone().or_else(|| path_from_env("DAYBEAT_DATA"));
                let data = data.unwrap_or_else(|| DEFAULT_DATA.into());
                let name = data.display().to_string();
                Ok((Place::Directory(data), name))
            }
        }
    }
}

pub async fn take(Backup { options, keep }: Backup) -> Result<()> {
    let (place, name) = options.place()?;
    let Summary { rows, .. } = backup::take(&place, &options.file, keep).await?;
    println!("Copied {rows} rows from {name} to {}.", options.file.display());
    Ok(())
}

pub async fn restore(options: Options) -> Result<()> {
    let (place, name) = options.place()?;
    let Summary { rows, taken_at } = backup::restore(&options.file, &place).await?;
    println!("Restored {rows} rows to {name}, from a backup of {taken_at:.0}.");
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::Command;
    use daybeat_runtime::{Clock, Records, Runtime, Table};

    use super::*;

    fn typed<A: Args>(words: &[&str]) -> A {
        let command = A::augment_args(Command::new("backup").no_binary_name(true));
        A::from_arg_matches(&command.get_matches_from(words)).unwrap()
    }

    fn open(data: &str) -> Records<u64> {
        let runtime = Runtime::embedded(data.as_ref(), Clock::real()).unwrap();
        Records::new(&runtime, Table::new("counts"))
    }

    async fn set(counts: &Records<u64>, count: u64) {
        counts.edit("a", |txn| txn.record = count).await.unwrap();
    }

    #[tokio::test]
    async fn earlier_backups_are_kept_and_other_files_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| format!("{}/{name}", folder.path().display());
        let (file, data) = (path("team.backup"), path("data"));
        let serving = open(&data);
        for count in 1..=4 {
            set(&serving, count).await;
            take(typed(&[&file, "--data", &data, "--keep", "3"])).await.unwrap();
        }
        assert!(!std::fs::exists(path("team.backup.3")).unwrap());
        std::fs::write(path("team.backup.3"), "notes").unwrap();
        let refusal = take(typed(&[&file, "--data", &data, "--keep", "4"])).await.unwrap_err();
        assert!(refusal.to_string().contains("team.backup.3 exists and is not a backup"));

        for (name, count) in [("team.backup", 4), ("team.backup.1", 3), ("team.backup.2", 2)] {
            let copy = path(&format!("copy-{count}"));
            restore(typed(&[&path(name), "--data", &copy])).await.unwrap();
            assert_eq!(open(&copy).get("a").await.unwrap(), Some(count));
        }
    }

    #[tokio::test]
    async fn a_directory_in_use_is_copied_to_another() {
        let folder = tempfile::tempdir().unwrap();
        let [file, old, new] =
            ["file", "old", "new"].map(|name| format!("{}/{name}", folder.path().display()));
        let serving = open(&old);
        set(&serving, 7).await;

        take(typed(&[&file, "--data", &old])).await.unwrap();
        let both = restore(typed(&[&file, "--data", &new, "--nats", "127.0.0.1:1"])).await;
        assert!(both.unwrap_err().to_string().contains("two stores"));
        restore(typed(&[&file, "--data", &new])).await.unwrap();
        assert_eq!(open(&new).get("a").await.unwrap(), Some(7));
    }
}
