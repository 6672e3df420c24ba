//! The outbound channels, which tell people and programs about approvals. No check waits for them, and they get only the
//! masked view of a request.

mod dispatch;
pub mod slack;
mod webhook;

use std::time::Duration;

pub use dispatch::dispatch;
use futures_util::future::BoxFuture;
use reqwest::{Response, header::RETRY_AFTER};

use crate::{
    model::{Notice, line::LoggedSubject, view::View},
    outbound::{cause, http_client},
    policy::ChannelSettings,
};

/// A way to tell people about approvals. The dispatcher does the queueing, the order and the retries.
trait Channel: Sync {
    /// How many approvals it may be told about at the same time.
    fn most_at_once(&self) -> usize;

    /// Returns nothing if there is nothing to send, which says nothing of the channel's health.
    fn prepare(&self, message: &Message) -> Option<Sending<'_>>;
}

/// Sends a message, and gives a receipt if later messages about its approval need one.
type Sending<'a> = BoxFuture<'a, Result<Option<String>, Failure>>;

fn channel_for(settings: &ChannelSettings) -> &dyn Channel {
    match settings {
        ChannelSettings::Slack(slack) => slack,
        ChannelSettings::Webhook(webhook) => webhook,
    }
}

/// One attempt to tell one channel.
pub struct Message<'a> {
    pub notice: &'a Notice,
    /// The request as it is now, which may be later than the notice.
    pub view: View,
    /// The call, plan or question as it would run, in the audit log's form.
    pub subject: LoggedSubject<'a>,
    /// What an earlier message about this approval returned.
    pub receipt: Option<&'a str>,
    /// The request's page in the inbox.
    pub link: Option<String>,
}

/// Why a message did not arrive, or a connection was not made.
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

pub fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(std::time::SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}
