//! How far a grant reaches, as flags and in words.

use std::{num::NonZeroU32, time::Duration};

use crate::{api::proto::GrantTerms, text::counted, time::above_zero};

#[derive(clap::Args)]
#[group(id = "terms")]
pub struct TermsArgs {
    /// Grant it in every session of this agent and user
    #[arg(long)]
    any_session: bool,
    /// How long the grant lasts, such as 30m [default: 1h]
    #[arg(long = "for", value_name = "TIME", value_parser = lifetime)]
    lifetime: Option<prost_types::Duration>,
    /// How many calls the grant lets through [default: no limit]
    #[arg(long, value_name = "N")]
    uses: Option<NonZeroU32>,
}

impl TermsArgs {
    pub fn are_given(&self) -> bool {
        self.any_session || self.lifetime.is_some() || self.uses.is_some()
    }

    pub fn terms(&self, any_arguments: bool) -> GrantTerms {
        let max_uses = self.uses.map_or(0, NonZeroU32::get);
        GrantTerms { any_arguments, any_session: self.any_session, lifetime: self.lifetime, max_uses }
    }
}

pub fn lifetime(text: &str) -> Result<prost_types::Duration, &'static str> {
    above_zero(text).ok().and_then(|span| span.try_into().ok()).ok_or("expected a time above zero, such as 30m or 2h")
}

pub fn describe(terms: &GrantTerms) -> String {
    let calls = if terms.any_arguments { "any call of this tool" } else { "this exact call" };
    let sessions = if terms.any_session { "all sessions" } else { "this session" };
    let span = terms.lifetime.and_then(|span| Duration::try_from(span).ok()).unwrap_or_default();
    let uses = match terms.max_uses {
        0 => "any number of times".to_owned(),
        uses => counted(uses as usize, "more time"),
    };
    format!("{calls}, in {sessions}, for {}, {uses}", humantime::format_duration(span))
}
