use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    thread,
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;

/// Monday 03:14 in Shanghai.
const START: &str = "2027-01-03T19:14:00Z";

/// One person, and one agent that only sends.
pub const SMALL: &str = r#"
[people.mei]
time_zone = "Asia/Shanghai"

[agents.scout]
owner = "mei"
"#;

/// A folder of its own, and perhaps a server there.
pub struct Site {
    folder: TempDir,
    server: Option<Child>,
}

impl Site {
    pub fn idle() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), server: None }
    }

    pub fn serving(config: &str) -> Self {
        let mut site = Self::idle();
        fs::write(site.path("daybeat.toml"), config).unwrap();
        site.serve();
        site
    }

    pub fn serve(&mut self) {
        self.serve_at(START);
    }

    pub fn serve_at(&mut self, time: &str) {
        self.serve_with(&format!("--test-clock {time}"));
    }

    pub fn serve_with(&mut self, flags: &str) {
        let line = format!("serve --data data --listen 127.0.0.1:0 --config daybeat.toml {flags}");
        let log = fs::File::create(self.path("log")).unwrap();
        let server = self.command(&line).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        self.server = Some(server);
        for _ in 0..12_000 {
            if self.path("data/url").exists() {
                return;
            }
            if self.server.as_mut().unwrap().try_wait().unwrap().is_some() {
                break;
            }
            thread::sleep(Duration::from_millis(10));
        }
        panic!("the server did not start: {}", fs::read_to_string(self.path("log")).unwrap());
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill();
            server.wait().unwrap();
        }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `line` is split at spaces, except within single quotes.
    pub fn command(&self, line: &str) -> Command {
        let words = line.split('\'').enumerate().flat_map(|(at, part)| match at % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        let mut command = Command::new(env!("CARGO_BIN_EXE_daybeat"));
        command.args(words).current_dir(self.folder.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.folder.path());
        // The machine's zone must make no difference, and no other server may be found.
        command.env("TZ", "America/Denver").env("DAYBEAT_DATA", "data");
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        succeeded(self.command(line).output().unwrap())
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// A text field of the command's JSON.
    #[track_caller]
    pub fn get(&self, line: &str, pointer: &str) -> String {
        let reply = self.json(line);
        let field = reply.pointer(pointer).and_then(Value::as_str);
        field.unwrap_or_else(|| panic!("no {pointer} in {reply}")).to_owned()
    }

    pub fn piping(&self, line: &str, input: &[u8]) -> Output {
        let mut command = self.command(line);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // A command may refuse before it has read everything.
        let _ = child.stdin.take().unwrap().write_all(input);
        child.wait_with_output().unwrap()
    }

    #[track_caller]
    pub fn says(&self, line: &str, parts: &[&str]) {
        contains(&self.run(line), parts);
    }

    #[track_caller]
    pub fn refuses(&self, line: &str, parts: &[&str]) {
        contains(&failed(self.command(line).output().unwrap()), parts);
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stop();
    }
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The error, which must be one line and all that was printed.
#[track_caller]
pub fn failed(output: Output) -> String {
    let (stdout, error) = (String::from_utf8(output.stdout), String::from_utf8(output.stderr));
    let (stdout, error) = (stdout.unwrap(), error.unwrap());
    assert_eq!((output.status.code(), stdout.as_str()), (Some(1), ""), "{error}");
    assert!(error.starts_with("error: ") && error.lines().count() == 1, "{error}");
    error
}

#[track_caller]
pub fn contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
