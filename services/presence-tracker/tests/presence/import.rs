use daybeat_proto::records::v1::PendingImport;
use daybeat_proto::v1::{ImportPeopleRequest, Page, PeopleImport, Person};
use daybeat_runtime::{Caller, Records, Result, Table, Timer};
use serde_json::json;
use tonic::{Code, Response};

use crate::{World, assert_refused, message};

const CLEAN: &str = "id,name,time_zone,email,work_hours\n\
                     mei,林梅,Asia/Shanghai,mei@example.com,\n\
                     jo,\"Jørgensen, Jo\",Europe/Oslo,jo@example.com,08:00-16:00\n";

impl World {
    async fn import(&self, csv: &str, dry_run: bool) -> Result<PeopleImport> {
        let request = Caller::Admin.request(ImportPeopleRequest { csv: csv.into(), dry_run });
        self.tracker.import_people(request).await.map(Response::into_inner)
    }

    async fn everyone(&self) -> Vec<Person> {
        let page = Page { page_size: 1000, ..Page::default() };
        let mut people = self
            .tracker
            .list_people(Caller::Admin.request(page))
            .await
            .unwrap()
            .into_inner()
            .people;
        people.sort_by(|a, b| a.id.cmp(&b.id));
        people
    }
}

#[tokio::test]
async fn a_file_as_excel_saves_it_imports_like_a_clean_one() {
    let clean = World::empty().await;
    assert_eq!(clean.import(CLEAN, false).await.unwrap().added, ["mei", "jo"]);
    let expected = clean.everyone().await;
    assert_eq!(
        (&*expected[0].name, &*expected[0].aliases[0]),
        ("Jørgensen, Jo", "email:jo@example.com")
    );

    let excel = "\u{feff}Our team, 2027;;;;;\r\n;;;;;\r\n\
                 User ID;Full Name;Time Zone (IANA);E-Mail; Working hours ;\r\n\
                 mei;林梅;asia/shanghai\u{a0};Mei@Example.com;;\r\n;;;;;\r\n\r\n\
                 jo;Jørgensen, Jo;Europe/Oslo;Jo <jo@example.com>;8:00 – 16:00;\r\n;;;;;\r\nTotal;2;;;;\r\n";
    for csv in
        [excel, &excel.replace(';', "\t"), &excel.replace('\n', ""), &format!("sep=,\n{CLEAN}")]
    {
        let world = World::empty().await;
        world.import(csv, false).await.unwrap();
        assert_eq!(world.everyone().await, expected, "{csv:?}");
    }
}

#[tokio::test]
async fn an_id_that_was_formatted_as_a_number_is_the_same_alias() {
    let world = World::with_mei(json!({"aliases": ["telegram:47110001"]})).await;
    for cell in [
        "47110001.0",
        "4.7110001E+07",
        "47,110,001",
        "47.110.001,00",
        "47\u{a0}110\u{a0}001",
        "４７１１０００１",
    ] {
        let report = world.import(&format!("id;telegram\nmei;{cell}\n"), false).await.unwrap();
        assert_eq!(report.unchanged, ["mei"], "{cell}");
    }
}

#[tokio::test]
async fn people_keep_what_the_file_does_not_mention() {
    let channels = json!([{"webhook": {"url": "http://127.0.0.1:9/hook?key=1"}}]);
    let profile = json!({"region": "CN", "work_hours": "10-19", "aliases": ["telegram:1"], "channels": channels});
    let world = World::with_mei(profile).await;
    let (before, recipient) = (world.everyone().await, world.outlook(&[]).await.recipient.unwrap());

    let rehearsed = world.import(CLEAN, true).await.unwrap();
    assert_eq!(world.everyone().await, before);
    assert_eq!(world.import(CLEAN, false).await.unwrap(), rehearsed);
    assert_eq!(
        (rehearsed.added, rehearsed.changed),
        (vec!["jo".to_owned()], vec!["mei".to_owned()])
    );
    let aliases = vec!["telegram:1".into(), "email:mei@example.com".into()];
    assert_eq!(
        world.everyone().await[1],
        Person { name: "林梅".into(), aliases, ..before[0].clone() }
    );
    assert_eq!(world.outlook(&[]).await.recipient.unwrap().channels, recipient.channels);

    // With no id, a row is for whoever has its address.
    let again =
        world.import("Email,Desk,Last login\nMEI@example.com,4,today\n", false).await.unwrap();
    assert_eq!(again.unchanged, ["mei"]);
    assert_eq!(again.ignored_columns, ["Desk", "Last login"]);
}

#[tokio::test]
async fn a_bad_row_is_named_by_its_line_and_nothing_is_imported() {
    let world = World::empty().await;
    for (row, words) in [
        ("al,Al,CST,,", "line 5: time_zone: \"CST\""),
        ("al,Al,,,", "line 5: time_zone: is required"),
        ("MEI,,UTC,,", "line 5: \"MEI\" is on line 2 too"),
        ("al,,UTC,jo@example.com,", "line 5: \"email:jo@example.com\" is on line 3 too"),
        ("al,Smith, Al,UTC,al@example.com,9-17", "line 5: has more cells"),
        ("al,\"Al,UTC,,\nbo,Bo,UTC,,", "line 5: has a quotation mark that is never closed"),
        (",Al,UTC,,", "line 5: has no id"),
        ("al,Al,UTC,al@example.com <Al>,", "line 5: email"),
        ("al,\"two\nlines\",UTC,,\nbo,,UTC,bo,", "line 7: email"),
    ] {
        let csv = format!("{CLEAN}\n{row}\n").replace('\n', "\r\n");
        assert_refused(world.import(&csv, false).await, Code::InvalidArgument, words);
    }
    for (csv, words) in [
        ("mei,Asia/Shanghai\n", "no header row"),
        ("id,tz\n", "no people"),
        ("id,tz,quite hours\nmei,UTC,22-07\n", "line 1: the column \"quite hours\" is unknown"),
        ("id,tz,time zone\nmei,UTC,UTC\n", "same as an earlier one"),
        ("id,tz,discord\nmei,UTC,8.03511E+17\n", "lost digits"),
        ("id,tz,slack\nmei,UTC,#N/A\n", "is not an id"),
        ("id,tz,telegram\nmei,UTC,47.11\n", "is not an id"),
    ] {
        assert_refused(world.import(csv, false).await, Code::InvalidArgument, words);
    }
    assert_eq!(world.everyone().await, []);
}

#[tokio::test]
async fn more_people_than_a_commit_holds_are_all_imported() {
    let rows: String = (0..700).map(|number| format!("p{number},UTC,{number}\n")).collect();
    let (world, csv) = (World::empty().await, format!("id,tz,telegram\n{rows}"));
    assert_refused(
        world.import(&format!("{csv}last,Mars,1\n"), false).await,
        Code::InvalidArgument,
        "line 702",
    );
    assert_eq!(world.everyone().await, []);
    world.import(&csv, false).await.unwrap();
    assert_eq!(world.everyone().await.len(), 700);
}

#[tokio::test]
async fn an_import_that_a_crash_cut_off_is_finished() {
    let world = World::with_mei(json!({})).await;
    let imports = Records::<PendingImport>::new(&world.runtime, Table::new("people_imports"));
    let left_behind = imports.update("import_1", |txn| {
        (txn.record.csv, txn.timer) = (CLEAN.into(), Some(Timer::at(txn.now)));
        Box::pin(async { Ok(()) })
    });
    left_behind.await.unwrap();
    world.events_until("08-10 10:01").await;
    assert_eq!(world.everyone().await.len(), 2);
    assert_eq!(imports.get("import_1").await.unwrap(), None);
}

#[tokio::test]
async fn a_file_of_bad_rows_is_refused_by_its_first_twenty() {
    let rows: String = (0..1000).map(|number| format!("p{number},Europe/Berlim\n")).collect();
    let asked = message(json!({"csv": format!("id,time_zone\n{rows}")}));
    let refusal =
        World::empty().await.tracker.import_people(Caller::Admin.request(asked)).await.unwrap_err();
    let lines: Vec<_> = refusal.message().lines().skip(1).collect();
    assert!(lines[0].starts_with("line 2: ") && lines[19].starts_with("line 21: "), "{refusal}");
    assert_eq!(lines[20..], ["and more"]);
}
