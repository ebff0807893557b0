//! Signed links, and the page tokens of the API's lists.

use std::{path::Path, sync::LazyLock};

use daybeat::serve::assemble;
use daybeat_delivery_gate::Signer;
use daybeat_gateway::{Api, JsonRequest, public_api};
use daybeat_proto::v1::Press;
use daybeat_runtime::{
    Caller, Clock, Result, Runtime,
    backup::{self, Place},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tonic::Code;

use crate::setting::block_on;

const PRESSES: [Press; 6] =
    [Press::Seen, Press::Snooze, Press::StopTopic, Press::Approve, Press::Reject, Press::Read];

/// Each call, with the fields that say whose list it is.
const LISTS: [(&str, &str); 16] = [
    ("ListPeople", "{}"),
    ("ListCalendars", "{}"),
    ("ListRotations", "{}"),
    ("ListTools", "{}"),
    ("ListActions", "{}"),
    ("ListAgents", "{}"),
    ("ListTokens", "{}"),
    ("ListMessages", r#"{"id": "mei", "page_size": 1}"#),
    ("GetQueue", r#"{"id": "mei", "page_size": 1}"#),
    ("GetInbox", r#"{"id": "mei", "page_size": 1}"#),
    ("ListProposals", r#"{"id": "mei", "page_size": 1}"#),
    ("ExportPerson", r#"{"id": "mei"}"#),
    ("ListTurns", r#"{"id": "scout", "page_size": 1}"#),
    ("ListDiaries", r#"{"id": "scout", "page_size": 1}"#),
    ("ListTasks", r#"{"agent": "scout", "page_size": 1}"#),
    ("ListMemories", r#"{"agent": "scout", "page_size": 1}"#),
];

/// The team of the first data format. Its timers are never started.
static API: LazyLock<Api> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../formats/1/team.backup");
    block_on(async {
        backup::restore(&sample, &Place::Directory(directory.path().into())).await.unwrap();
        let clock = Clock::stopped_at("2027-01-04T19:14:00Z".parse().unwrap());
        let runtime = Runtime::embedded(&directory.keep(), clock).unwrap();
        public_api(&runtime, &assemble(&runtime), None)
    })
});

/// The first letter chooses the button and the list.
pub fn check(input: &str) {
    let mut letters = input.chars();
    let choice = letters.next().unwrap_or_default() as usize;
    check_link(PRESSES[choice % PRESSES.len()], letters.as_str());
    check_pages(LISTS[choice % LISTS.len()], letters.as_str());
}

fn check_link(press: Press, text: &str) {
    // libFuzzer sees the comparisons below, so it would soon learn the tokens of a fixed key.
    let signer = Signer::new(&Sha256::digest(text));
    assert_eq!(signer.verify(text), None);
    let token = signer.token(press, text);
    assert_eq!(signer.verify(&token), Some((press, text)));
    assert_eq!(Signer::new(b"another key").verify(&token), None);

    let place =
        token.floor_char_boundary(text.bytes().map(usize::from).sum::<usize>() % token.len());
    let (before, after) = token.split_at(place);
    let (letter, rest) = after.split_at(after.ceil_char_boundary(1));
    let other = &text[..text.ceil_char_boundary(1)];
    for middle in ["", other, &letter.to_uppercase(), &letter.repeat(2)] {
        let changed = [before, middle, rest].concat();
        assert!(changed == token || signer.verify(&changed).is_none(), "{changed:?}");
    }
}

/// Any token is refused or gives a page, and the token that comes with a page is taken and moves on.
fn check_pages(list: (&str, &str), token: &str) {
    match next_token(list, token) {
        Ok(next) if next.is_empty() => {}
        Ok(next) => assert_ne!(next_token(list, &next).unwrap(), next, "{list:?}"),
        Err(refusal) => assert_eq!(refusal.code(), Code::InvalidArgument, "{list:?}: {refusal}"),
    }
}

fn next_token((name, fields): (&str, &str), token: &str) -> Result<String> {
    let mut body: Value = serde_json::from_str(fields).unwrap();
    body["page_token"] = json!(token);
    let body = body.to_string();
    let mut context = http::Extensions::new();
    context.insert(Caller::Admin);
    let endpoint =
        API.endpoints().find(|it| it.call.path.rsplit('/').next() == Some(name)).unwrap();
    let request = JsonRequest { body: body.as_bytes(), parameters: Vec::new() };
    let page: Value = serde_json::from_slice(&block_on(endpoint.json(context, request))?).unwrap();
    Ok(page["next_page_token"].as_str().unwrap_or_default().to_owned())
}
