use std::net::TcpListener;

use crate::support::{SMALL, Site, contains};

#[test]
fn a_sound_set_up_has_only_warnings_and_they_go_once_mended() {
    let site = Site::serving(SMALL);
    site.says("doctor", &["1 person, 1 agent", "presence is not connected", "no channel"]);
    site.run("active mei");
    site.run(r#"people set mei --set 'channels=[{"webhook":{"url":"http://127.0.0.1/unused"}}]'"#);
    site.says("doctor", &["Nothing is wrong"]);
    site.refuses("mcp", &["an agent's token"]);
}

#[test]
fn faults_and_stale_data_are_named() {
    // Whoever connects is hung up on.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let mut site = Site::idle();
    let config = format!(
        r#"
        [people.mei]
        time_zone = "Asia/Shanghai"
        region = "CN"
        channels = [{{ openclaw = {{ url = "{url}" }}, address = "telegram:4711" }}]
        [agents]
        scout = {{ owner = "mei", target.openai = {{ runtime = "hermes", base_url = "{url}" }} }}
        hook = {{ owner = "mei", target.webhook.url = "{url}" }}
        gone = {{ owner = "mei", target.command.run = ["no-such-program"] }}
        fine = {{ owner = "mei", target.command.run = ["sh"] }}
        "#
    );
    std::fs::write(site.path("daybeat.toml"), config).unwrap();
    site.serve_at("2040-01-02T00:00:00Z");
    site.run("send 'It burns.' -a scout --urgency critical --reason fire");
    site.run("clock advance 1s");

    let output = site.command("doctor").output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(String::from_utf8(output.stderr).unwrap(), "error: found 4 faults\n", "{said}");
    contains(
        &said,
        &[
            "fault: scout: its target cannot be reached",
            "fault: hook: its target cannot be reached",
            "fault: gone: its target cannot be reached: its program is missing",
            "fault: mei: a channel is failing",
            "warning: the server's zone data is release 20",
            "warning: mei: the holidays of CN are confirmed only through",
        ],
    );
    site.says("agent show scout", &["Hermes, hermes-agent"]);
}

#[test]
fn agents_that_are_never_woken_share_one_line() {
    let job = "{ id = 'a', every = '1h', prompt = 'Hi' }";
    let agent = |number| format!("[agents.a{number}]\nowner = 'mei'\njobs = [{job}]\n");
    let site = Site::serving(&format!("{SMALL}{}", (0..5).map(agent).collect::<String>()));
    site.says("doctor", &["and 2 others: it has jobs or a checklist but no target"]);
}
