//! Answers one event of a coding agent's hook.

mod event;
mod host;

use std::{env, io::Read};

use anyhow::{Context, bail, ensure};
pub use event::Event;
pub use host::Host;
use serde_json::Value;

use super::{Checker, MOST_DEPTH, Screened, checker::Ruling, failure, results};
use crate::{call::parse_value, server::proto::CheckToolCallRequest};

const MOST_INPUT: u64 = 64 << 20;

pub struct Hook {
    pub host: Host,
    pub checker: Checker,
    /// The agent's name, and the workspace if the operator gave one.
    pub caller: CheckToolCallRequest,
}

impl Hook {
    /// What to print, if anything. An error must block the call.
    pub async fn answer(&self, input: impl Read) -> anyhow::Result<Option<Value>> {
        let mut text = String::new();
        input.take(MOST_INPUT + 1).read_to_string(&mut text).context("the hook's input cannot be read")?;
        ensure!(text.len() as u64 <= MOST_INPUT, "the hook's input is longer than {} MiB", MOST_INPUT >> 20);
        let event = Event::read(&text)?;
        let (before, after) = self.host.events();
        match event.name()? {
            name if name == before => self.before(&event).await,
            name if Some(name) == after => Ok(self.after(&event).await),
            name => bail!("this hook answers `{before}`, and got {name:?}; install it as --print-config shows"),
        }
    }

    async fn before(&self, event: &Event) -> anyhow::Result<Option<Value>> {
        let traceparent = env::var("TRACEPARENT").ok();
        Ok(match self.checker.check(event.call(self.host, &self.caller)?, traceparent.as_deref(), |_| ()).await? {
            Ruling::Run { arguments, by_person, .. } => {
                self.host.allow(arguments.map(|json| parse_value(&json, MOST_DEPTH)).transpose()?, by_person)
            }
            Ruling::Handled(result) => {
                Some(self.host.deny(&format!("Someone else did this work, so do not run it. Its result: {result}")))
            }
            Ruling::Refused(reason) => Some(self.host.deny(&reason)),
        })
    }

    /// The tool has run, so a failure cannot block. It withholds the result.
    async fn after(&self, event: &Event) -> Option<Value> {
        let mut result = event.result();
        let screened = match event.call(self.host, &self.caller) {
            Ok(call) => self.checker.screen(&call, &result).await,
            Err(error) => Screened::Withheld(failure(&error)),
        };
        match screened {
            Screened::Unchanged => None,
            Screened::Masked(masked) => Some(self.host.replace_result(masked, None)),
            Screened::Withheld(reason) => {
                results::blank(&mut result);
                Some(self.host.replace_result(result, Some(&reason)))
            }
        }
    }
}
