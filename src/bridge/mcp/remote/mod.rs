//! A server that speaks MCP's streamable HTTP. Its credential goes to its own URL, and never to a client.

mod connection;
mod headers;
mod reading;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::Context;
use reqwest::{
    Method, RequestBuilder,
    header::{ACCEPT, HeaderMap, HeaderName, HeaderValue},
};
use tokio::runtime::Handle;
use url::Url;

use self::connection::Connection;
pub(super) use self::headers::SESSION;
use super::proxy::{Proxy, Server};
use crate::{bridge::parse_json, call::canonical, detect::MASK, outbound};

const LONGEST_CONNECT: Duration = Duration::from_secs(10);
/// Servers close idle connections after as little as five seconds. A call that met such a close could not be sent again.
const LONGEST_IDLE: Duration = Duration::from_secs(2);
/// Masking a shorter value would damage ordinary text.
const SHORTEST_SECRET: usize = 8;

pub struct Credential {
    pub header: HeaderName,
    pub value: String,
}

pub struct Remote {
    url: Url,
    http: reqwest::Client,
    secrets: Vec<String>,
    /// How long a request may go without a message.
    timeout: Duration,
    runtime: Handle,
}

/// Why a request has no answer.
struct Failure {
    /// It holds nothing that the server wrote, which no guard has read.
    problem: String,
    may_have_run: bool,
}

impl Failure {
    fn before_running(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), may_have_run: false }
    }

    fn after_sending(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), may_have_run: true }
    }
}

impl Remote {
    pub fn new(url: Url, credentials: &[Credential], timeout: Duration, runtime: Handle) -> anyhow::Result<Arc<Self>> {
        let mut headers =
            HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"))]);
        for Credential { header, value } in credentials {
            let unfit = || format!("the value for `{header}` holds characters that a header cannot carry");
            let mut value = HeaderValue::from_str(value).ok().with_context(unfit)?;
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        let builder = outbound::builder().default_headers(headers).retry(reqwest::retry::never());
        let builder = builder.connect_timeout(LONGEST_CONNECT).pool_idle_timeout(LONGEST_IDLE);
        // A proxy from the environment could read a request that has no TLS.
        let builder = if url.scheme() == "https" { builder } else { builder.no_proxy() };
        let http = builder.build().map_err(|error| anyhow::Error::msg(outbound::cause(error)))?;
        let tokens = credentials.iter().filter_map(|credential| credential.value.split(' ').next_back());
        let tokens = tokens
            .map(str::to_owned)
            .chain(url.query_pairs().map(|(_, value)| value.into()).filter(|it: &String| is_random(it)));
        let secrets = tokens.filter(|token| token.len() >= SHORTEST_SECRET).flat_map(spellings).collect();
        Ok(Arc::new(Self { url, http, secrets, timeout, runtime }))
    }

    pub(super) fn connect(self: &Arc<Self>, proxy: Weak<Proxy>) -> Box<dyn Server> {
        Box::new(Connection::new(self.clone(), proxy))
    }

    fn request(&self, method: Method) -> RequestBuilder {
        self.http.request(method, self.url.clone())
    }

    /// A server may quote the credential, in an error or in a tool's result.
    fn without_secrets(&self, message: String) -> String {
        if self.secrets.is_empty() {
            return message;
        }
        let mask = |text: String| self.secrets.iter().fold(text, |text, secret| text.replace(secret, MASK));
        let message = mask(message);
        // JSON can spell the same text with escapes.
        let plain = message.contains('\\').then(|| parse_json(&message).ok()).flatten();
        let plain = plain.map(|value| canonical(&value));
        plain.filter(|plain| self.secrets.iter().any(|secret| plain.contains(secret))).map_or(message, mask)
    }
}

/// A secret as JSON may write it, also within JSON that a text holds. The longest comes first.
fn spellings(secret: String) -> Vec<String> {
    let escaped = |text: &String| {
        let plain = text.replace('\\', r"\\").replace('"', r#"\""#);
        [plain.replace('/', r"\/"), plain]
    };
    let once = escaped(&secret);
    let mut all: Vec<_> = once.iter().flat_map(escaped).chain(once.clone()).chain([secret]).collect();
    all.sort_by_key(|text| (std::cmp::Reverse(text.len()), text.clone()));
    all.dedup();
    all
}

/// Some servers take their key in the URL, beside plain settings such as `toolsets=repositories`.
fn is_random(value: &str) -> bool {
    value.len() >= 2 * SHORTEST_SECRET && value.contains(|it: char| it.is_ascii_digit())
}
