//! Brings requests to people: the web inbox, Slack and webhooks.

mod dispatch;
mod inbox;
pub mod slack;
mod webhook;

use std::{error::Error, str::FromStr, sync::LazyLock, time::Duration};

pub use dispatch::dispatch;
pub use inbox::Inbox;
use reqwest::{Client, Response, header::RETRY_AFTER, redirect};
use url::Url;

use crate::review::{Approval, Notice};

const LONGEST_REQUEST: Duration = Duration::from_secs(15);

/// One attempt to tell one channel.
pub struct Message<'a> {
    pub notice: &'a Notice,
    /// As it is now, which may be later than the notice.
    pub approval: &'a Approval,
    /// What an earlier message about this approval returned.
    pub receipt: Option<&'a str>,
    /// The request's page in the inbox.
    pub link: Option<String>,
}

pub enum Failure {
    /// `after` pauses the whole channel.
    Retry {
        why: String,
        after: Option<Duration>,
    },
    GiveUp(String),
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self::Retry { why, after: None }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        cause(error).into()
    }
}

/// Where people reach the inbox.
#[derive(Clone)]
pub struct PublicUrl(Url);

impl PublicUrl {
    pub fn url(&self) -> &Url {
        &self.0
    }

    pub fn request(&self, approval_id: &str) -> String {
        format!("{}requests/{approval_id}", self.url())
    }
}

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_origin = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.as_str() == url.origin().ascii_serialization() + "/"
        };
        let url = Url::parse(text).ok().filter(is_origin);
        url.map(Self).ok_or("expected a scheme and a host with no path, such as https://askfirst.example.com")
    }
}

/// Made when first needed, since it loads the system's certificates.
pub fn http_client() -> Result<&'static Client, String> {
    static CLIENT: LazyLock<Result<Client, String>> = LazyLock::new(|| {
        crate::tls::choose_provider();
        let builder = Client::builder().redirect(redirect::Policy::none()).timeout(LONGEST_REQUEST);
        builder.user_agent(concat!("askfirst/", env!("CARGO_PKG_VERSION"))).build().map_err(cause)
    });
    CLIENT.as_ref().map_err(Clone::clone)
}

pub fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(std::time::SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}

/// Without the URL, which may hold a secret.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
