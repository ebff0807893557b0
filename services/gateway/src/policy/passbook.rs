//! How long one holder's sign-in links and sessions last, and how many they may have. Times are Unix
//! seconds.

use daybeat_proto::records::{
    keep_last,
    v1::{Pass, Passbook},
};

const DAY: i64 = 86_400;
pub const LINK_SECONDS: i64 = 15 * 60;
pub const SESSION_SECONDS: i64 = 14 * DAY;
/// Of links, and of sessions, for one holder. The oldest gives way.
const MAX_PASSES: usize = 100;
/// Anyone can ask for a link to be sent, at any hour, so few go out until one is used.
pub const SENT_A_DAY: usize = 3;
pub const SENT_APART: i64 = 60;

pub fn forget_expired(book: &mut Passbook, now: i64) {
    book.links.retain(|pass| now < pass.expires_at);
    book.sessions.retain(|pass| now < pass.expires_at);
}

/// Counts a link that is to go to the holder's channel. Returns whether it may.
pub fn count_sending(book: &mut Passbook, now: i64) -> bool {
    book.sent_at.retain(|at| now - at < DAY);
    let may =
        book.sent_at.len() < SENT_A_DAY && book.sent_at.iter().all(|at| now - at >= SENT_APART);
    book.sent_at.extend(may.then_some(now));
    may
}

/// Returns when it expires.
pub fn add_link(book: &mut Passbook, id: &str, token: &str, now: i64) -> i64 {
    let expires_at = now + LINK_SECONDS;
    book.links.push(Pass { id: id.to_owned(), expires_at, token: token.to_owned() });
    keep_last(&mut book.links, MAX_PASSES);
    expires_at
}

/// Turns a link into a session. Returns whether there was such a link.
pub fn redeem(book: &mut Passbook, link: &str, session: &str, now: i64) -> bool {
    let Some(at) = book.links.iter().position(|pass| pass.id == link) else { return false };
    let token = book.links.remove(at).token;
    book.sessions.push(Pass { id: session.to_owned(), expires_at: now + SESSION_SECONDS, token });
    keep_last(&mut book.sessions, MAX_PASSES);
    book.sent_at.clear();
    true
}
