//! Tokens. Only their hashes are stored, and a token's hash is its id.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use daybeat_proto::{
    records::v1::Keyring,
    v1::{self, Page, Scope, Token},
};
use daybeat_runtime::{Records, Result, Runtime, Table, id, input, store::decode};
use tonic::Status;

use crate::passes::Passes;

const TOKENS: Table = Table::hot("tokens");
const KEYRINGS: Table = Table::new("keyrings");
/// All of a holder's tokens can be revoked in one commit.
const MAX_PER_HOLDER: usize = 400;

/// 256 random bits, with a prefix that secret scanners can look for.
pub fn new_secret() -> String {
    format!("dbt_{}", URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

pub(crate) fn id_of(secret: &str) -> String {
    id::derived("tok", &[secret])
}

pub(crate) struct Tokens {
    runtime: Runtime,
    keyrings: Records<Keyring>,
}

impl Tokens {
    pub fn new(runtime: &Runtime) -> Self {
        Self { runtime: runtime.clone(), keyrings: Records::new(runtime, KEYRINGS) }
    }

    /// Every request reads its token afresh, so that no replica goes on trusting a revoked one.
    pub async fn get(&self, id: &str) -> Result<Option<Token>> {
        self.runtime.get(TOKENS, id).await
    }

    pub async fn create(&self, token: Token) -> Result<Token> {
        let secret = new_secret();
        let created_at = Some(self.runtime.now().into());
        let token = Token { id: id_of(&secret), created_at, secret: String::new(), ..token };
        let stored = &token;
        self.keyrings
            .update(&keyring_of(stored), |txn| {
                Box::pin(async move {
                    if txn.record.tokens.contains(&stored.id) {
                        return Ok(());
                    }
                    if txn.record.tokens.len() >= MAX_PER_HOLDER {
                        return Err(Status::resource_exhausted(format!(
                            "one holder can have {MAX_PER_HOLDER} tokens; revoke some first"
                        )));
                    }
                    txn.record.tokens.push(stored.id.clone());
                    txn.put(TOKENS, &stored.id, stored);
                    Ok(())
                })
            })
            .await?;
        Ok(Token { secret, ..token })
    }

    pub async fn list(&self, page: &Page) -> Result<v1::Tokens> {
        let size = input::page_size(page.page_size);
        let cursor = input::cursor_of(&page.page_token)?;
        let rows = self.runtime.store().list(TOKENS, cursor, size).await?;
        let next = rows.get(size - 1).map(|last| last.cursor.to_string());
        let tokens = rows.iter().map(|each| decode(TOKENS, &each.row.value));
        Ok(v1::Tokens {
            tokens: tokens.collect::<Result<_>>()?,
            next_page_token: next.unwrap_or_default(),
        })
    }

    pub async fn held_by(&self, scope: Scope, holder: &str) -> Result<Vec<Token>> {
        let ids = self.keyrings.get(&keyring(scope, holder)).await?.unwrap_or_default().tokens;
        let rows = self.runtime.store().get_many(TOKENS, &ids).await?;
        rows.into_iter().flatten().map(|row| decode(TOKENS, &row.value)).collect()
    }

    pub async fn revoke(&self, token: &Token) -> Result<()> {
        self.revoke_from(&keyring_of(token), Some(&token.id)).await
    }

    /// Revokes all tokens of the person or agent `holder`, and ends their sessions in the console.
    pub async fn revoke_all(&self, scope: Scope, holder: &str) -> Result<()> {
        Passes::new(&self.runtime).revoke_all(&keyring(scope, holder)).await?;
        self.revoke_from(&keyring(scope, holder), None).await
    }

    async fn revoke_from(&self, keyring: &str, only: Option<&str>) -> Result<()> {
        let revoked = self.keyrings.edit(keyring, |txn| {
            let goes = |id: &mut String| only.is_none_or(|only| only == id);
            for id in txn.record.tokens.extract_if(.., goes).collect::<Vec<_>>() {
                txn.delete(TOKENS, &id);
            }
            if txn.record.tokens.is_empty() {
                txn.delete_record();
            }
        });
        revoked.await
    }
}

fn keyring_of(token: &Token) -> String {
    keyring(token.scope(), if token.person.is_empty() { &token.agent } else { &token.person })
}

pub(crate) fn keyring(scope: Scope, holder: &str) -> String {
    format!("{}/{holder}", scope.name())
}
