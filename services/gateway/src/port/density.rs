//! Refuses a body of very many parts before it is decoded, when each byte or two would become hundreds.

use prost::encoding::{DecodeContext, decode_key, skip_field};

use super::reply::Refusal;

/// Ten times the longest list that any call takes.
const MAX_PARTS: usize = 50_000;
/// The flag and the length before a gRPC message.
const GRPC_PREFIX: usize = 5;

pub fn check_json(body: &[u8]) -> Result<(), Refusal> {
    check(body, containers, "objects and lists")
}

pub fn check_grpc(body: &[u8]) -> Result<(), Refusal> {
    check(body, fields, "fields and items")
}

fn check(body: &[u8], count: fn(&[u8]) -> usize, parts: &str) -> Result<(), Refusal> {
    if body.len() > MAX_PARTS && count(body) > MAX_PARTS {
        return Err(Refusal::too_large(format!("the request has more than {MAX_PARTS} {parts}")));
    }
    Ok(())
}

fn containers(json: &[u8]) -> usize {
    let (mut bytes, mut in_text, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_text = !in_text,
            b'\\' => _ = bytes.next(),
            b'{' | b'[' if !in_text => count += 1,
            _ => {}
        }
    }
    count
}

/// Those of the outermost message, where the API's lists of messages are. What is malformed is left to
/// the decoder.
fn fields(framed: &[u8]) -> usize {
    let mut rest = framed.get(GRPC_PREFIX..).unwrap_or_default();
    let next = || {
        let (tag, kind) = decode_key(&mut rest).ok()?;
        skip_field(kind, tag, &mut rest, DecodeContext::default()).ok()
    };
    std::iter::from_fn(next).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_text_are_not_counted() {
        assert_eq!(containers(br#"{"a": "[\"{\\", "b": [{}]}"#), 3);
    }
}
