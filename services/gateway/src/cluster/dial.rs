//! Connecting to a replica.

use std::{io, sync::Arc, time::Duration};

use http::Uri;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::{net::TcpStream, time::Instant};
use tonic::transport::{Channel, Endpoint};

const TIMEOUT: Duration = Duration::from_secs(2);
/// Calls that queue for a connection each try in turn. For this long after one has timed out the rest
/// fail at once, which leaves them time for another replica.
const SHARED_FOR: Duration = Duration::from_millis(500);

pub fn lazily(endpoint: &Endpoint) -> Channel {
    let timed_out = Arc::new(Mutex::new(None));
    endpoint.connect_with_connector_lazy(tower::service_fn(move |uri| dial(uri, timed_out.clone())))
}

async fn dial(uri: Uri, timed_out: Arc<Mutex<Option<Instant>>>) -> io::Result<TokioIo<TcpStream>> {
    if timed_out.lock().is_some_and(|at| at.elapsed() < SHARED_FOR) {
        return Err(io::ErrorKind::TimedOut.into());
    }
    let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
    let address = format!("{}:{port}", uri.host().unwrap_or_default());
    let Ok(connected) = tokio::time::timeout(TIMEOUT, TcpStream::connect(address)).await else {
        *timed_out.lock() = Some(Instant::now());
        return Err(io::ErrorKind::TimedOut.into());
    };
    let stream = connected?;
    stream.set_nodelay(true)?;
    Ok(TokioIo::new(stream))
}
