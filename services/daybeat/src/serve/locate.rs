//! How a server says where it is, and how a client on the same machine finds it.

use std::{
    env,
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

pub const DEFAULT_DATA: &str = "daybeat-data";
pub const DEFAULT_LISTEN: &str = "127.0.0.1:7420";
pub(super) const TOKEN_FILE: &str = "admin-token";
const URL_FILE: &str = "url";
const TLS_NAME_FILE: &str = "tls-name";

pub struct Address {
    /// Without a final slash.
    pub url: String,
    /// The name to check its certificate against, if not the URL's. A server's own URL has only its IP
    /// address, which few certificates name.
    pub tls_name: Option<String>,
}

impl From<String> for Address {
    fn from(url: String) -> Self {
        Self { url, tls_name: None }
    }
}

/// A server to call, and the token to call it with.
pub struct Connection {
    pub address: Address,
    pub token: String,
}

/// Finds the server from what was given by flag or else in `DAYBEAT_URL`, `DAYBEAT_TOKEN` and
/// `DAYBEAT_DATA`.
///
/// What is missing comes from the running server of `data`, or else of `./daybeat-data`, or else from
/// the one that this user started last. A token found there goes to that server's URL and no other.
pub fn find(url: Option<&str>, token: Option<&str>, data: Option<&Path>) -> Result<Connection> {
    let setting = |flag: Option<&str>, name| {
        let value = flag.map(str::to_owned).or_else(|| env::var(name).ok())?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    };
    let data = data.map(Path::to_owned).or_else(|| path_from_env("DAYBEAT_DATA"));
    let (url, token) = (setting(url, "DAYBEAT_URL"), setting(token, "DAYBEAT_TOKEN"));
    match data {
        Some(data) => find_among(url, token, &[data], false),
        None => {
            let latest = state_file().and_then(|file| fs::read(file).ok());
            let latest = latest.map(|bytes| PathBuf::from(std::ffi::OsStr::from_bytes(&bytes)));
            let folders: Vec<_> = [DEFAULT_DATA.into()].into_iter().chain(latest).collect();
            find_among(url, token, &folders, true)
        }
    }
}

fn find_among(
    url: Option<String>,
    token: Option<String>,
    folders: &[PathBuf],
    may_guess: bool,
) -> Result<Connection> {
    let wanted = url.map(|url| {
        let scheme = if url.contains("://") { "" } else { "http://" };
        format!("{scheme}{}", url.trim_end_matches('/'))
    });
    let mut running = folders.iter().filter_map(|data| Some((data, running_at(data)?)));
    let found = running.find(|(_, at)| wanted.as_ref().is_none_or(|wanted| *wanted == at.url));
    match (found, wanted, token) {
        (Some((_, address)), _, Some(token)) => Ok(Connection { address, token }),
        (None, Some(url), Some(token)) => Ok(Connection { address: url.into(), token }),
        (Some((data, address)), _, None) => {
            let (file, url) = (data.join(TOKEN_FILE), &address.url);
            let token = fs::read_to_string(&file).with_context(|| {
                format!("set DAYBEAT_TOKEN: {url} needs one, and {} cannot be read", file.display())
            })?;
            Ok(Connection { address, token: token.trim().to_owned() })
        }
        (None, Some(url), None) => bail!("{url} needs a token: set DAYBEAT_TOKEN or give --token"),
        (None, None, Some(token)) if may_guess => {
            Ok(Connection { address: format!("http://{DEFAULT_LISTEN}").into(), token })
        }
        (None, None, _) => {
            let folders: Vec<_> = folders.iter().map(|data| data.display().to_string()).collect();
            bail!(
                "no Daybeat server is running on {}; start one with `daybeat serve`, or set \
                 DAYBEAT_URL and DAYBEAT_TOKEN",
                folders.join(" or ")
            )
        }
    }
}

/// A server locks its URL file while it runs. One that was killed leaves the file but not the lock,
/// and its port may be somebody else's by now.
fn running_at(data: &Path) -> Option<Address> {
    let mut file = File::open(data.join(URL_FILE)).ok()?;
    let Err(TryLockError::WouldBlock) = file.try_lock_shared() else { return None };
    let mut url = String::new();
    file.read_to_string(&mut url).ok()?;
    let tls_name = fs::read_to_string(data.join(TLS_NAME_FILE)).ok();
    Some(Address { url: url.trim().to_owned(), tls_name })
}

/// A server's URL file, which stands until this is dropped.
pub struct Signpost {
    path: PathBuf,
    _lock: File,
}

impl Signpost {
    pub fn put_up(data: &Path, Address { url, tls_name }: &Address) -> io::Result<Self> {
        let name_file = data.join(TLS_NAME_FILE);
        match tls_name {
            Some(name) => fs::write(name_file, name)?,
            None if name_file.exists() => fs::remove_file(name_file)?,
            None => {}
        }
        // Whoever waits for the file must find it whole and locked.
        let (draft, path) = (data.join("url.new"), data.join(URL_FILE));
        let mut file = File::create(&draft)?;
        file.write_all(url.as_bytes())?;
        file.lock()?;
        fs::rename(draft, &path)?;
        Ok(Self { path, _lock: file })
    }
}

impl Drop for Signpost {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Lets this user's client find the server of `data` from any folder.
pub fn remember(data: &Path) -> io::Result<()> {
    let file = state_file().ok_or_else(|| io::Error::other("there is no home folder"))?;
    fs::create_dir_all(file.with_file_name(""))?;
    fs::write(file, fs::canonicalize(data)?.as_os_str().as_bytes())
}

fn state_file() -> Option<PathBuf> {
    let state =
        path_from_env("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")))?;
    Some(state.join("daybeat/latest-data"))
}

pub(crate) fn path_from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    const URL: &str = "http://127.0.0.1:7001";

    fn look(url: Option<&str>, data: &Path) -> Result<(String, String)> {
        let found = find_among(url.map(str::to_owned), None, &[data.to_owned()], true)?;
        Ok((found.address.url, found.token))
    }

    #[test]
    fn a_found_token_goes_only_to_its_own_running_server() {
        let data = tempfile::tempdir().unwrap();
        let data = data.path();
        fs::write(data.join(TOKEN_FILE), "secret\n").unwrap();
        let signpost = Signpost::put_up(data, &URL.to_owned().into()).unwrap();

        assert_eq!(look(None, data).unwrap(), (URL.into(), "secret".into()));
        assert_eq!(look(Some("127.0.0.1:7001/"), data).unwrap(), (URL.into(), "secret".into()));
        let elsewhere = look(Some("http://127.0.0.1:7002"), data).unwrap_err();
        assert!(elsewhere.to_string().contains("needs a token"), "{elsewhere}");

        // What `kill -9` leaves behind.
        drop(signpost);
        fs::write(data.join(URL_FILE), URL).unwrap();
        let stale = look(None, data).unwrap_err();
        assert!(stale.to_string().contains("no Daybeat server is running"), "{stale}");
    }
}
