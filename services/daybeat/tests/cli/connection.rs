use std::{fs, io::Write, net::TcpListener, process::Command, thread};

use crate::support::{SMALL, Site, contains, failed, succeeded};

#[test]
fn a_missing_server_is_named_with_the_fix() {
    let mut site = Site::serving(SMALL);
    site.stop();
    site.refuses("status", &["no Daybeat server is running", "daybeat serve"]);

    // Bound and not listening: nobody else can have this port, and it refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    site.refuses(
        &format!("status --json --url {address} --token t"),
        &["cannot reach", "daybeat serve"],
    );
    site.refuses("status --url 'not a url' --token t", &["is not a URL"]);
}

#[test]
fn another_kind_of_server_is_told_from_daybeat() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let other = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n").unwrap();
        stream
    });
    Site::idle()
        .refuses(&format!("status --url {address} --token t"), &["not answer as a Daybeat"]);
    other.join().unwrap();
}

#[test]
fn tokens_are_made_used_and_revoked() {
    let site = Site::serving(SMALL);
    site.says("tokens", &["daybeat token create"]);
    site.refuses("status --token wrong", &["refused the token", "DAYBEAT_TOKEN"]);
    site.refuses("status --token 密码", &["copy it again"]);

    let secret = site.run("token create --agent scout --note laptop");
    assert_eq!(secret.lines().count(), 1);
    site.says(&format!("send hello --token {secret}"), &["scout to mei"]);
    site.says(&format!("status --token {secret}"), &["mei", "scout"]);
    site.refuses(&format!("snooze 1h --token {secret}"), &["may not"]);
    site.says("token list", &["agent scout", "laptop"]);
    assert!(!site.run("token list --json").contains(secret.trim()));

    site.run(&format!("token revoke {}", site.get("tokens", "/tokens/0/id")));
    site.refuses(&format!("queue --token {secret}"), &["refused the token"]);
}

#[test]
fn a_server_does_not_take_an_agents_token_for_its_own() {
    let mut site = Site::serving(SMALL);
    let secret = site.run("token create --agent scout");
    site.stop();
    let mut serve = site.command("serve --listen 127.0.0.1:0 --test-clock 2027-02-01T00:00:00Z");
    // A server that got further would end too, for lack of its config.
    serve.args(["--config", "none.toml"]).env("DAYBEAT_TOKEN", secret);
    contains(&failed(serve.output().unwrap()), &["DAYBEAT_TOKEN is the token of the agent scout"]);
}

#[test]
fn a_local_server_is_reached_under_the_name_on_its_certificate() {
    let mut site = Site::idle();
    let issue = |name: &str| {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext \
             subjectAltName=DNS:*.example.com -addext basicConstraints=CA:FALSE -keyout {name}.key \
             -out {name}.pem"
        );
        let mut openssl = Command::new("openssl");
        succeeded(openssl.args(arguments.split(' ')).current_dir(site.path("")).output().unwrap());
    };
    issue("own");
    issue("other");
    fs::write(site.path("daybeat.toml"), SMALL).unwrap();
    site.serve_with("--tls-cert own.pem --tls-key own.key");
    let reload = |site: &Site, trusted| {
        site.command("config reload").env("SSL_CERT_FILE", trusted).output().unwrap()
    };
    contains(&succeeded(reload(&site, "own.pem")), &["1 person"]);
    contains(&failed(reload(&site, "other.pem")), &["its certificate is not trusted"]);

    site.stop();
    fs::remove_file(site.path("data/url")).unwrap();
    site.serve_with("");
    site.says("config reload", &["1 person"]);
}
