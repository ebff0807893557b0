//! Replies in JSON, errors included.

use axum::{body::Body, response::Response};
use http::{HeaderValue, StatusCode, header};
use tonic::{Code, Status};

use crate::api::code_name;

/// Why a request failed, in terms of both protocols. HTTP has statuses that gRPC lacks.
pub struct Refusal {
    pub status: Status,
    http: StatusCode,
}

impl Refusal {
    pub fn new(http: StatusCode, status: Status) -> Self {
        Self { status, http }
    }

    pub fn too_large(problem: String) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, Status::resource_exhausted(problem))
    }

    pub fn http_status(&self) -> StatusCode {
        self.http
    }

    pub fn into_json(self) -> Response {
        let (code, message) = (code_name(self.status.code()), self.status.message());
        let body = serde_json::json!({ "code": code, "message": message });
        let mut response = json(format!("{body}\n").into());
        *response.status_mut() = self.http;
        let advice = match self.http {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        if let Some((name, value)) = advice {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        let http = match status.code() {
            Code::InvalidArgument | Code::OutOfRange => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::Aborted | Code::FailedPrecondition => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
            Code::Unavailable | Code::Cancelled => StatusCode::SERVICE_UNAVAILABLE,
            Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
            Code::Ok | Code::Unknown | Code::Internal | Code::DataLoss => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self { status, http }
    }
}

pub fn json(body: Vec<u8>) -> Response {
    let mut response = Response::new(Body::from(body));
    let kind = HeaderValue::from_static("application/json");
    response.headers_mut().insert(header::CONTENT_TYPE, kind);
    response
}
