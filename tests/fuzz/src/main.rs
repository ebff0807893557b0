//! One libFuzzer binary for all targets. `DAYBEAT_FUZZ` names the one to run.

#![no_main]

mod answers;
mod backup;
mod calendar;
mod config;
mod dates;
mod dreams;
mod setting;
mod sheet;
mod times;
mod tokens;

use std::sync::LazyLock;

static TARGET: LazyLock<String> =
    LazyLock::new(|| std::env::var("DAYBEAT_FUZZ").expect("DAYBEAT_FUZZ names a target"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Dropping what is not UTF-8 wastes no input, where refusing it would waste most.
    let text: String = bytes.utf8_chunks().map(|chunk| chunk.valid()).collect();
    match TARGET.as_str() {
        "times" => times::check(&text),
        "answers" => answers::check(&text),
        "dates" => dates::check(&text),
        "config" => config::check(&text),
        "calendar" => calendar::check(bytes),
        "tokens" => tokens::check(&text),
        "files" if bytes.starts_with(backup::MAGIC) => backup::check(bytes),
        "files" => sheet::check(&text),
        other => panic!("{other} is not a target"),
    }
});
