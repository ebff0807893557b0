//! Request bodies, bounded in size and time, each and in sum.

use std::{fmt::Display, time::Duration};

use bytes::Bytes;
use daybeat_runtime::input::MAX_REQUEST;
use http::{HeaderMap, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};
use tonic::Status;

use super::reply::Refusal;

const TIME_TO_DISCARD: Duration = Duration::from_secs(1);
/// So much of a body takes no room, which lets usual requests through whatever the large ones do.
const FREE: usize = 16 << 10;

/// Memory for the bodies of the requests that are under way in this process.
pub struct Room(Semaphore);

pub static FOR_CALLERS: Room = Room(Semaphore::const_new(64 << 20));
/// For what is read before its sender is known, so that strangers cannot crowd out callers.
pub static FOR_STRANGERS: Room = Room(Semaphore::const_new(8 << 20));

/// It takes up room until it is dropped.
#[derive(Default)]
pub struct Received<'a> {
    pub bytes: Bytes,
    share: Option<SemaphorePermit<'a>>,
}

impl Room {
    pub async fn read<B>(&self, body: &mut B, patience: Duration) -> Result<Received<'_>, Refusal>
    where
        B: Body<Data = Bytes, Error: Display> + Unpin,
    {
        if body.size_hint().lower() > MAX_REQUEST as u64 {
            return Err(too_large());
        }
        timeout(patience, self.gather(body)).await.unwrap_or_else(|_| {
            let problem = format!("the request's body did not arrive within {patience:?}");
            Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, Status::deadline_exceeded(problem)))
        })
    }

    async fn gather<B>(&self, body: &mut B) -> Result<Received<'_>, Refusal>
    where
        B: Body<Data = Bytes, Error: Display> + Unpin,
    {
        let broke_off =
            |error| Status::invalid_argument(format!("the request's body broke off: {error}"));
        let (mut received, mut joined, mut size) = (Received::default(), Vec::new(), 0);
        while let Some(frame) = body.frame().await {
            let Ok(piece) = frame.map_err(broke_off)?.into_data() else { continue };
            size += piece.len();
            if size > FREE {
                self.grow(&mut received.share, size)?;
            }
            // Most bodies come in one piece, which is not copied.
            if size == piece.len() {
                received.bytes = piece;
            } else {
                joined.extend_from_slice(&std::mem::take(&mut received.bytes));
                joined.extend_from_slice(&piece);
            }
        }
        if !joined.is_empty() {
            received.bytes = joined.into();
        }
        Ok(received)
    }

    /// Waiting for room could deadlock, since every waiter would be holding some.
    fn grow<'a>(
        &'a self,
        share: &mut Option<SemaphorePermit<'a>>,
        size: usize,
    ) -> Result<(), Refusal> {
        if size > MAX_REQUEST {
            return Err(too_large());
        }
        let lacking = size - FREE - share.as_ref().map_or(0, SemaphorePermit::num_permits);
        let more = self.0.try_acquire_many(lacking as u32).map_err(|_| {
            Status::unavailable("too many large requests are under way; try again shortly")
        })?;
        match share {
            Some(share) => share.merge(more),
            None => *share = Some(more),
        }
        Ok(())
    }
}

fn too_large() -> Refusal {
    Refusal::too_large(format!(
        "the request is too large; the limit is {MAX_REQUEST} bytes (1 MiB)"
    ))
}

/// Lets a refused client finish sending. Most read no reply until then, and would see only a broken
/// connection.
pub async fn discard(headers: &HeaderMap, mut body: impl Body<Data = Bytes, Error: Send> + Unpin) {
    if !headers.contains_key(header::EXPECT) {
        let rest = async { while let Some(Ok(_)) = body.frame().await {} };
        let _ = timeout(TIME_TO_DISCARD, rest).await;
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::stream;
    use http_body_util::StreamBody;
    use hyper::body::Frame;

    use super::*;

    async fn read(room: &Room, size: usize) -> Result<Received<'_>, StatusCode> {
        let whole: Vec<_> = (0..size).map(|at| (at % 251) as u8).collect();
        let pieces = whole.chunks(5000).map(Bytes::copy_from_slice).map(Frame::data);
        let pieces: Vec<_> = pieces.map(Ok::<_, Infallible>).collect();
        let mut body = StreamBody::new(stream::iter(pieces));
        let received = room.read(&mut body, Duration::from_secs(60)).await;
        let received = received.map_err(|refusal| refusal.http_status())?;
        assert_eq!(received.bytes, whole);
        Ok(received)
    }

    #[tokio::test]
    async fn large_bodies_share_the_room_and_small_ones_need_none() {
        let room = Room(Semaphore::new(100_000));
        let first = read(&room, FREE + 100_000).await.unwrap();
        assert_eq!(read(&room, FREE + 1).await.err(), Some(StatusCode::SERVICE_UNAVAILABLE));
        assert!(read(&room, FREE).await.is_ok());
        drop(first);
        assert!(read(&room, FREE + 100_001).await.is_err());
        assert!(read(&room, FREE + 100_000).await.is_ok());
    }
}
