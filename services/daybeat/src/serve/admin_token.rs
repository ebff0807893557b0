//! The server's own admin token.

use std::{
    fs::{self, OpenOptions, Permissions},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
};

use anyhow::{Context, Result};

use super::locate::TOKEN_FILE;

pub fn from_environment() -> Option<String> {
    let token = std::env::var("DAYBEAT_TOKEN").ok()?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

pub fn warn_if_short() {
    if from_environment().is_some_and(|token| token.len() < 16) {
        tracing::warn!("DAYBEAT_TOKEN is short enough to guess; `openssl rand -hex 32` makes one");
    }
}

/// The token kept in `data`, which the first start makes.
pub fn kept_in(data: &Path) -> Result<String> {
    let path = data.join(TOKEN_FILE);
    read_or_make(&path)
        .with_context(|| format!("cannot keep the admin token in {}", path.display()))
}

fn read_or_make(path: &Path) -> io::Result<String> {
    let mut file =
        OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    if file.metadata()?.permissions().mode() & 0o077 != 0 {
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
    }
    let kept = io::read_to_string(&file)?;
    if !kept.trim().is_empty() {
        return Ok(kept.trim().to_owned());
    }
    let token = daybeat_gateway::new_secret();
    file.write_all(token.as_bytes())?;
    file.sync_all()?;
    Ok(token)
}
