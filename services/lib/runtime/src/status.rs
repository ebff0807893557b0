//! What an error from another service means to its caller.

use tonic::{Code, Response, Status};

use crate::{Result, input::excerpt};

/// The result, or `None` if the thing is not there.
pub fn unless_gone<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code() == Code::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// The same for the reply to a call.
pub fn found<T>(reply: Result<Response<T>>) -> Result<Option<T>> {
    unless_gone(reply.map(Response::into_inner))
}

/// Whether the call got no answer, so that it may have taken effect and may succeed later.
pub fn is_passing(error: &Status) -> bool {
    use Code::{Cancelled, DeadlineExceeded, Internal, Unavailable, Unknown};
    matches!(error.code(), Unavailable | DeadlineExceeded | Cancelled | Internal | Unknown)
}

/// Whether the call was understood and turned down, so that repeating it now would change nothing.
pub fn is_refusal(error: &Status) -> bool {
    matches!(
        error.code(),
        Code::InvalidArgument
            | Code::NotFound
            | Code::AlreadyExists
            | Code::PermissionDenied
            | Code::FailedPrecondition
            | Code::ResourceExhausted
    )
}

/// A 404 for a `kind` of thing, such as "agent". It is also the answer to one who may not see it.
pub fn no_such(kind: &str, id: &str) -> Status {
    Status::not_found(format!("there is no {kind} {:?}", excerpt(id, 70)))
}
