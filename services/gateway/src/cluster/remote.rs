//! Calls a service in another process.

use std::{any::Any, error::Error, iter, sync::Arc, time::Duration};

use daybeat_proto::{
    calls::{Answer, Call, Payload, Transport},
    v1::{Activity, Guest, Memory, Observation, Submission, Task, ToolCall},
};
use daybeat_runtime::{Caller, Result, telemetry};
use futures::StreamExt;
use http::uri::PathAndQuery;
use tonic::{
    Code, ConnectError, Request, Response, Status, client::Grpc, codegen::BoxStream,
    transport::Channel,
};
use tonic_prost::ProstCodec;
use tracing::Instrument;

use super::{key::WRONG_KEY, roster::Roster};
use crate::api::schema;

const DEADLINE: Duration = Duration::from_secs(15);
/// For a call whose request has a `wait`, which is at most a minute.
const LONG_POLL_DEADLINE: Duration = Duration::from_secs(75);
/// A page of a thousand messages of 64 KiB, with room to spare.
const MAX_REPLY: usize = 256 << 20;
const MAX_ATTEMPTS: usize = 3;

pub struct Remote {
    pub roster: Arc<Roster>,
    pub service: &'static str,
    pub role: &'static str,
}

impl Transport for Remote {
    fn unary<Q: Payload, R: Payload>(&self, call: Call, request: Request<Q>) -> Answer<'_, R> {
        Box::pin(self.call(call, request, move |mut grpc, request| async move {
            grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
            grpc.unary(request, PathAndQuery::from_static(call.path), ProstCodec::default()).await
        }))
    }

    fn streaming<Q: Payload, R: Payload>(
        &self,
        call: Call,
        request: Request<Q>,
    ) -> Answer<'_, BoxStream<R>> {
        let role = self.role;
        Box::pin(self.call(call, request, move |mut grpc, request| async move {
            grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
            let path = PathAndQuery::from_static(call.path);
            let stream =
                grpc.server_streaming(request, path, ProstCodec::<Q, R>::default()).await?;
            let items = stream.into_inner().map(move |item| item.map_err(|it| reword(role, it)));
            Ok(Response::new(items.boxed()))
        }))
    }
}

impl Remote {
    async fn call<Q: Payload, R, F>(
        &self,
        call: Call,
        request: Request<Q>,
        send: impl Fn(Grpc<Channel>, Request<Q>) -> F,
    ) -> Result<Response<R>>
    where
        F: Future<Output = Result<Response<R>>>,
    {
        let (caller, message) = Caller::of(request)?;
        let is_long_poll = schema::has_field(call.request, "wait");
        let deadline = if is_long_poll { LONG_POLL_DEADLINE } else { DEADLINE };
        let record = record_of(&caller, &message);
        let attempts = async {
            let mut tried = Vec::new();
            let mut failure = Status::unavailable(format!(
                "no {} replica can be reached; it is down, or NATS is",
                self.role
            ));
            while tried.len() < MAX_ATTEMPTS
                && let Some(replica) = self.roster.pick(self.service, record, &tried)
            {
                let mut request = Request::new(message.clone());
                replica.key.show(&mut request, &caller);
                let parent = telemetry::traceparent();
                if !parent.is_empty()
                    && let Ok(parent) = parent.try_into()
                {
                    request.metadata_mut().insert("traceparent", parent);
                }
                let grpc = Grpc::new(replica.channel.clone()).max_decoding_message_size(MAX_REPLY);
                let _awaited = (!is_long_poll).then(|| replica.health.await_answer());
                let was_untouched;
                (was_untouched, failure) =
                    match replica.gone.run_until_cancelled(send(grpc, request)).await {
                        Some(Err(error)) if is_transport(&error) => {
                            (never_arrived(&error), reword(self.role, error))
                        }
                        Some(answer) => {
                            replica.health.note_answer();
                            return answer.map(|reply| Response::new(reply.into_inner()));
                        }
                        None => (false, Status::unavailable(format!("{} went silent", self.role))),
                    };
                replica.health.note_failure();
                if !was_untouched && !can_repeat(&call, &message) {
                    break;
                }
                tried.push(replica.clone());
            }
            Err(failure)
        };
        let span = tracing::info_span!("call", otel.name = call.name, otel.kind = "client");
        tokio::time::timeout(deadline, attempts.instrument(span)).await.unwrap_or_else(|_| {
            Err(Status::unavailable(format!("{} did not answer within {deadline:?}", self.role)))
        })
    }
}

/// Whose record a request writes, for the calls that can come in bursts. Replicas that write one record
/// undo each other's commits, and the busier one can lose every time.
fn record_of<'a>(caller: &'a Caller, request: &'a dyn Any) -> Option<&'a str> {
    // What a request leaves out is taken from its token.
    let (own_agent, own_person) = match caller {
        Caller::Agent { id, people } => (&**id, people.last().map_or("", |owner| owner)),
        Caller::Person(id) => ("", &**id),
        _ => ("", ""),
    };
    let address = |guest: &'a Option<Guest>| guest.as_ref().map_or("", |guest| &guest.address);
    let names: &[&str] = if let Some(it) = request.downcast_ref::<Submission>() {
        &[address(&it.guest), &it.to, own_person, &it.agent]
    } else if let Some(it) = request.downcast_ref::<ToolCall>() {
        &[address(&it.guest), &it.to, &it.agent, own_agent]
    } else if let Some(it) = request.downcast_ref::<Activity>() {
        &[&it.id, own_person]
    } else {
        let agent = (request.downcast_ref().map(|it: &Observation| &*it.agent))
            .or_else(|| request.downcast_ref().map(|it: &Task| &*it.agent))
            .or_else(|| request.downcast_ref().map(|it: &Memory| &*it.agent));
        &[agent?, own_agent]
    };
    names.iter().copied().find(|name| !name.is_empty())
}

/// A call that may have arrived is made again only if twice does no more than once.
fn can_repeat(call: &Call, request: &dyn Any) -> bool {
    let is_keyed =
        request.downcast_ref().is_some_and(|it: &Submission| !it.idempotency_key.is_empty());
    is_keyed || call.name.starts_with("Get") || call.name.starts_with("List")
}

/// Whether the error is about the way to the service. Only those that tonic makes here have a source.
fn is_transport(error: &Status) -> bool {
    error.source().is_some() || has_wrong_key(error)
}

fn never_arrived(error: &Status) -> bool {
    has_wrong_key(error) || causes(error).any(|cause| cause.is::<ConnectError>())
}

/// Another process has taken the replica's address, and has not said so yet.
fn has_wrong_key(error: &Status) -> bool {
    error.code() == Code::Unauthenticated && error.message() == WRONG_KEY
}

fn causes(error: &Status) -> impl Iterator<Item = &(dyn Error + 'static)> {
    iter::successors(error.source(), |&cause| cause.source())
}

fn reword(role: &str, error: Status) -> Status {
    if !is_transport(&error) {
        return error;
    }
    let cause = causes(&error).last().map_or(error.message().to_owned(), ToString::to_string);
    Status::unavailable(format!("cannot reach {role}: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_request_leaves_out_is_taken_from_its_token() {
        let scout = Caller::Agent { id: "scout".into(), people: vec!["ben".into(), "mei".into()] };
        let message = |agent: &str, to: &str| Submission {
            agent: agent.into(),
            to: to.into(),
            ..Submission::default()
        };
        assert_eq!(record_of(&scout, &message("", "")), Some("mei"));
        assert_eq!(record_of(&scout, &message("scout", "")), Some("mei"));
        assert_eq!(record_of(&scout, &message("", "ben")), Some("ben"));
        assert_eq!(record_of(&scout, &ToolCall::default()), Some("scout"));
        assert_eq!(record_of(&scout, &Observation::default()), Some("scout"));
        assert_eq!(record_of(&Caller::Admin, &message("scout", "")), Some("scout"));
        assert_eq!(record_of(&Caller::Admin, &message("", "")), None);
    }
}
