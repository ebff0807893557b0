//! A child process that does not outlive the test.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, kill_process};

pub use rustix::process::Signal;

use crate::eventually;

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// A command that runs in `home` and sees none of the user's settings. The kernel kills it when
    /// the thread that starts it ends, which also covers a test that is itself killed.
    pub fn command(program: impl AsRef<OsStr>, home: &Path) -> Command {
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL", "--"]).arg(program);
        command.env_clear().env("HOME", home).current_dir(home).stdin(Stdio::null());
        command.envs(std::env::vars().filter(|(name, _)| name == "PATH" || name == "RUST_LOG"));
        command
    }

    /// Starts `command`, and adds all that it prints to the file `log`.
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&log).unwrap();
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn();
        Self { child: child.expect("setpriv, from util-linux, is needed"), log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.assert_running();
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn assert_running(&mut self) {
        let status = self.child.try_wait().unwrap();
        assert_eq!(status, None, "the process that writes {} has ended", self.log.display());
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("a process to end", async || self.child.try_wait().unwrap()).await
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The memory that it holds now, in MiB.
    pub fn memory(&self) -> f64 {
        self.status_in_mib("VmRSS:")
    }

    /// The part of that which is not its code, or any other file that the kernel can drop and read again.
    pub fn own_memory(&self) -> f64 {
        self.status_in_mib("RssAnon:")
    }

    /// The most that it has held, in MiB.
    pub fn peak_memory(&self) -> f64 {
        self.status_in_mib("VmHWM:")
    }

    /// Its open files, sockets and pipes.
    pub fn handles(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.id())).unwrap().count()
    }

    /// The processor time that it has used, its own and the kernel's.
    pub fn cpu_time(&self) -> Duration {
        ticks_in_stat(&self.id().to_string(), 11)
    }

    /// The same for all the children of this program that have ended.
    pub fn cpu_time_of_ended() -> Duration {
        ticks_in_stat("self", 13)
    }

    fn status_in_mib(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        value.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }
}

/// The sum of the user's and the kernel's time, which stand `skipped` fields after the command's name.
fn ticks_in_stat(process: &str, skipped: usize) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = stat.rsplit(')').next().unwrap().split_whitespace();
    let ticks: u64 = fields.skip(skipped).take(2).map(|field| field.parse::<u64>().unwrap()).sum();
    Duration::from_millis(ticks * 10)
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(30)..].join("\n");
            eprintln!("--- the end of {}\n{tail}", self.log.display());
        }
    }
}
