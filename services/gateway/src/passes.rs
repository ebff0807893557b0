//! The console's sign-in links and sessions. Only their hashes are stored, so any replica can check them.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use daybeat_proto::{
    Timestamp,
    records::v1::Passbook,
    v1::{Scope, SignIn},
};
use daybeat_runtime::{Clock, Records, Result, Runtime, Table, id};
use tonic::Status;

use crate::{policy::passbook, tokens::keyring};

const PASSBOOKS: Table = Table::hot("console_passbooks");
/// Longer than any secret that is made here.
const MAX_SECRET: usize = 512;

/// Whom a good link or session stands for.
#[derive(Debug, PartialEq)]
pub struct Holder {
    pub scope: Scope,
    pub person: String,
    /// The id of the token that it came from, or empty.
    pub token: String,
}

pub struct Passes {
    books: Records<Passbook>,
    /// The real one, so that moving a test clock signs nobody out.
    clock: Clock,
}

impl Passes {
    pub fn new(runtime: &Runtime) -> Self {
        Self { books: Records::new(runtime, PASSBOOKS), clock: Clock::real() }
    }

    pub async fn make_link(
        &self,
        scope: Scope,
        person: &str,
        token: Option<String>,
    ) -> Result<SignIn> {
        self.add_link(scope, person, token.unwrap_or_default(), |_, _| true).await
    }

    /// A link for the person's channel, unless too many have gone there.
    pub async fn make_link_to_send(&self, person: &str) -> Result<SignIn> {
        self.add_link(Scope::Person, person, String::new(), passbook::count_sending).await
    }

    async fn add_link(
        &self,
        scope: Scope,
        person: &str,
        token: String,
        allow: fn(&mut Passbook, i64) -> bool,
    ) -> Result<SignIn> {
        let key = keyring(scope, person);
        let secret = new_secret(&key);
        let added = self.change(&key, |book, now| {
            allow(book, now).then(|| passbook::add_link(book, &link_id(&secret), &token, now))
        });
        let enough = || Status::resource_exhausted("enough links have been sent for now");
        let expires_at = added.await?.ok_or_else(enough)?;
        Ok(SignIn {
            scope: scope.into(),
            person: person.to_owned(),
            path: format!("/sign-in/{secret}"),
            url: String::new(),
            expires_at: Some(Timestamp { seconds: expires_at, nanos: 0 }),
        })
    }

    pub async fn holder_of_link(&self, link: &str) -> Result<Option<Holder>> {
        self.find(link, &link_id(link)).await
    }

    /// A session is bound to the server's `admin_token`, so changing that ends them all.
    pub async fn holder_of_session(
        &self,
        session: &str,
        admin_token: &str,
    ) -> Result<Option<Holder>> {
        self.find(session, &session_id(session, admin_token)).await
    }

    /// Spends a link, and returns the secret of a new session.
    pub async fn redeem(&self, link: &str, admin_token: &str) -> Result<Option<String>> {
        let Some(key) = key_of(link) else { return Ok(None) };
        let session = new_secret(&key);
        let (spent, id) = (link_id(link), session_id(&session, admin_token));
        let redeemed = self.change(&key, |book, now| passbook::redeem(book, &spent, &id, now));
        Ok(redeemed.await?.then_some(session))
    }

    pub async fn end_session(&self, session: &str, admin_token: &str) -> Result<()> {
        let Some(key) = key_of(session) else { return Ok(()) };
        let id = session_id(session, admin_token);
        self.change(&key, |book, _| book.sessions.retain(|session| session.id != id)).await
    }

    /// `key` is that of the holder's keyring.
    pub async fn revoke_all(&self, key: &str) -> Result<()> {
        self.change(key, |book, _| *book = Passbook::default()).await
    }

    async fn find(&self, secret: &str, id: &str) -> Result<Option<Holder>> {
        let Some(key) = key_of(secret) else { return Ok(None) };
        let mut book = self.books.get(&key).await?.unwrap_or_default();
        passbook::forget_expired(&mut book, self.now());
        let pass = book.links.into_iter().chain(book.sessions).find(|pass| pass.id == id);
        Ok(pass.zip(key.split_once('/')).and_then(|(pass, (scope, person))| {
            Some(Holder {
                scope: scope.parse().ok()?,
                person: person.to_owned(),
                token: pass.token,
            })
        }))
    }

    /// `change` sees nothing that has expired.
    async fn change<T: Send + 'static>(
        &self,
        key: &str,
        change: impl Fn(&mut Passbook, i64) -> T + Sync,
    ) -> Result<T> {
        let now = self.now();
        let changed = self.books.edit(key, |txn| {
            passbook::forget_expired(&mut txn.record, now);
            let outcome = change(&mut txn.record, now);
            if txn.exists() && txn.record == Passbook::default() {
                txn.delete_record();
            }
            outcome
        });
        changed.await
    }

    fn now(&self) -> i64 {
        self.clock.now().as_second()
    }
}

/// It begins with the key of its holder's record, which spares an index.
fn new_secret(key: &str) -> String {
    let random = URL_SAFE_NO_PAD.encode(rand::random::<[u8; 24]>());
    format!("{}.{random}", URL_SAFE_NO_PAD.encode(key))
}

fn key_of(secret: &str) -> Option<String> {
    let (key, _) = secret.split_once('.').filter(|_| secret.len() <= MAX_SECRET)?;
    String::from_utf8(URL_SAFE_NO_PAD.decode(key).ok()?).ok()
}

fn link_id(secret: &str) -> String {
    id::derived("lnk", &[secret])
}

fn session_id(secret: &str, admin_token: &str) -> String {
    id::derived("ses", &[secret, admin_token])
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::policy::passbook::{LINK_SECONDS, SENT_A_DAY, SENT_APART, SESSION_SECONDS};

    fn passes() -> Passes {
        let runtime = Runtime::for_test("2027-01-04T03:14:00Z");
        Passes { clock: runtime.clock().clone(), ..Passes::new(&runtime) }
    }

    fn wait(passes: &Passes, seconds: i64) {
        passes.clock.skip_to(passes.clock.now() + SignedDuration::from_secs(seconds));
    }

    fn secret(link: Result<SignIn>) -> String {
        link.unwrap().path.replace("/sign-in/", "")
    }

    #[tokio::test]
    async fn a_link_works_once_and_neither_it_nor_its_session_for_long() {
        let passes = passes();
        let link = secret(passes.make_link(Scope::Person, "梅", None).await);
        let late = secret(passes.make_link(Scope::Person, "梅", None).await);
        assert_eq!(passes.holder_of_session(&link, "admin").await.unwrap(), None);

        wait(&passes, LINK_SECONDS - 1);
        let session = passes.redeem(&link, "admin").await.unwrap().unwrap();
        assert_eq!(passes.redeem(&link, "admin").await.unwrap(), None);
        assert_eq!(passes.redeem(&session, "admin").await.unwrap(), None);
        wait(&passes, 1);
        assert_eq!(passes.redeem(&late, "admin").await.unwrap(), None);

        let holder = async |admin| passes.holder_of_session(&session, admin).await.unwrap();
        assert_eq!(holder("admin").await.unwrap().person, "梅");
        assert_eq!(holder("another admin token").await, None);
        wait(&passes, SESSION_SECONDS);
        assert_eq!(holder("admin").await, None);
    }

    #[tokio::test]
    async fn few_links_are_sent_until_one_is_used() {
        let passes = passes();
        let mut link = String::new();
        for _ in 0..SENT_A_DAY {
            link = secret(passes.make_link_to_send("mei").await);
            assert!(passes.make_link_to_send("mei").await.is_err());
            wait(&passes, SENT_APART);
        }
        assert!(passes.make_link_to_send("mei").await.is_err());
        passes.redeem(&link, "admin").await.unwrap().unwrap();
        assert!(passes.make_link_to_send("mei").await.is_ok());
    }
}
