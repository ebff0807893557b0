//! Calls to the outside world: one client that follows no redirects, and signed webhooks.

use std::{error::Error, fmt, sync::LazyLock, time::Duration};

use daybeat_proto::v1::Webhook;
use jiff::{SignedDuration, fmt::rfc2822::DateTimeParser};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, header, redirect};

use crate::{
    Clock, Result,
    input::{check_size, invalid},
    secret,
    simulation::outside,
};

const MAX_URL: usize = 2048;

static CLIENT: LazyLock<Result<Client, String>> = LazyLock::new(|| {
    Client::builder()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("daybeat/", env!("CARGO_PKG_VERSION")))
        .build()
        .map_err(|error| Failure::from(error).reason)
});

/// Why a call did not succeed, in words that hold no URL or secret.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failure {
    pub reason: String,
    pub status: Option<StatusCode>,
    /// How long the other side asked to be left alone.
    pub retry_after: Option<SignedDuration>,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.reason)
    }
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self { reason, ..Self::default() }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        if error.is_timeout() {
            return "it did not answer in time".to_owned().into();
        }
        let mut cause: &dyn Error = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        let step = if error.is_connect() { "cannot connect" } else { "the call broke off" };
        format!("{step}: {cause}").into()
    }
}

pub fn client() -> Result<&'static Client, Failure> {
    CLIENT.as_ref().map_err(|reason| reason.clone().into())
}

/// Resolves an address that may be a secret reference. An error never repeats it.
pub fn url(given: &str) -> Result<Url, String> {
    if given.len() > MAX_URL {
        return Err(format!("is longer than {MAX_URL} bytes"));
    }
    if given.ends_with(secret::REDACTED) {
        return Err(format!(
            "has {} in place of its credentials; give the whole URL",
            secret::REDACTED
        ));
    }
    Url::parse(&secret::resolve(given)?)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| "must be a URL that begins with http:// or https://".to_owned())
}

/// `base` with more segments on its path. No segment can add another, or a query.
pub fn url_under(base: &str, segments: &[&str]) -> Result<Url, String> {
    let mut url = url(base)?;
    url.path_segments_mut().map_err(|()| "has no path")?.pop_if_empty().extend(segments);
    Ok(url)
}

/// Sends a request. Only a 2xx answer is a success.
pub async fn send(request: RequestBuilder, timeout: Duration) -> Result<Response, Failure> {
    let response = dispatch(request.timeout(timeout)).await?;
    failure_of(&response).map_or(Ok(response), Err)
}

/// Sends a request, and takes any answer. Every HTTP call of a service leaves through here.
pub async fn dispatch(request: RequestBuilder) -> Result<Response, Failure> {
    let (client, request) = request.build_split();
    let request = request?;
    match outside::answer(&request) {
        Some(simulated) => simulated,
        None => Ok(client.execute(request).await?),
    }
}

pub fn failure_of(response: &Response) -> Option<Failure> {
    let status = response.status();
    if status.is_success() {
        return None;
    }
    let note = if status.is_redirection() { ", and Daybeat follows no redirects" } else { "" };
    let reason = format!("it answered {status}{note}");
    Some(Failure { reason, status: Some(status), retry_after: retry_after(response) })
}

/// The wait that an answer's `Retry-After` asks for, in seconds or as a date.
pub fn retry_after(response: &Response) -> Option<SignedDuration> {
    let value = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let wait = match value.parse::<f64>() {
        Ok(seconds) => SignedDuration::try_from_secs_f64(seconds).ok()?,
        Err(_) => DateTimeParser::new().parse_timestamp(value).ok()?.duration_since(Clock::wall()),
    };
    Some(wait.clamp(SignedDuration::ZERO, SignedDuration::from_hours(72)))
}

/// Reads an answer's body, and stops as soon as it is past `limit` bytes.
pub async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            let (size, unit) =
                if limit > 1 << 20 { (limit >> 20, "MiB") } else { (limit >> 10, "KiB") };
            return Err(format!("its answer is larger than {size} {unit}").into());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn signer(given: &str) -> Result<Option<standardwebhooks::Webhook>, String> {
    if given.is_empty() {
        return Ok(None);
    }
    standardwebhooks::Webhook::new(&secret::resolve(given)?).map(Some).map_err(|_| {
        "must be \"whsec_\" and base64; make one with: echo whsec_$(openssl rand -base64 32)"
            .to_owned()
    })
}

/// Checks a webhook as it is saved. `field` is its path in the request.
pub fn check_webhook(field: &str, webhook: &Webhook) -> Result<()> {
    url(&webhook.url).map_err(|problem| invalid(format_args!("{field}.url"), problem))?;
    check_size(format_args!("{field}.secret"), &webhook.secret, 1024)?;
    signer(&webhook.secret).map_err(|problem| invalid(format_args!("{field}.secret"), problem))?;
    Ok(())
}

pub fn redact_webhook(webhook: &mut Webhook) {
    secret::redact_url(&mut webhook.url);
    secret::redact(&mut webhook.secret);
}

/// Posts JSON as Standard Webhooks describes. `id` must stay the same across retries.
pub async fn post_webhook(
    webhook: &Webhook,
    id: &str,
    body: Vec<u8>,
    timeout: Duration,
) -> Result<Response, Failure> {
    send(signed_post(webhook, id, body)?, timeout).await
}

/// The request of [`post_webhook`], for a caller that also reads refusals.
pub fn signed_post(webhook: &Webhook, id: &str, body: Vec<u8>) -> Result<RequestBuilder, Failure> {
    let timestamp = Clock::wall().as_second();
    let mut request = client()?
        .post(url(&webhook.url)?)
        .header(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"))
        .header("webhook-id", id)
        .header("webhook-timestamp", timestamp);
    if let Some(signer) = signer(&webhook.secret)? {
        let signature = signer.sign(id, timestamp, &body).map_err(|error| error.to_string())?;
        request = request.header("webhook-signature", signature);
    }
    Ok(request.body(body))
}
