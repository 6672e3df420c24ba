//! `askfirst audit export` writes the stored decisions as JSON Lines or CSV.

use std::{io, process::ExitCode, time::SystemTime};

use super::{Outcome, since};
use crate::{
    api::{Address, export::Format, proto},
    cli::target::ReviewTarget,
    daemon::StateDir,
    model::Verdict,
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value = "jsonl")]
    format: Format,
    /// Only from this time on: an age such as 7d, a date, or a UTC time
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<SystemTime>,
    /// Only before this time
    #[arg(long, value_name = "WHEN", value_parser = since)]
    until: Option<SystemTime>,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// Only those on behalf of this user
    #[arg(long)]
    user: Option<String>,
    /// Only this exact name: SERVER/TOOL, or TOOL if it has no server
    #[arg(long)]
    tool: Option<String>,
    /// Only those that this rule, limit or guard settled
    #[arg(long, value_name = "ID")]
    rule: Option<String>,
    /// Only those that this reviewer voted on, or allowed ahead of time
    #[arg(long)]
    reviewer: Option<String>,
    /// Only allow, allow_changed, handled, deny, pending or ask_in_host
    #[arg(long)]
    verdict: Option<Verdict>,
    /// The review listener: HOST:PORT, https://HOST:PORT or unix:PATH
    #[arg(long, env = "ASKFIRST_REVIEW_ADDR", value_name = "ADDR")]
    addr: Option<Address>,
}

pub fn run(state: &StateDir, args: Args) -> Outcome {
    let client = ReviewTarget::at(args.addr, state).connect()?;
    let mut request = proto::SearchDecisionsRequest {
        start_time: args.since.map(Into::into),
        end_time: args.until.map(Into::into),
        agent: args.agent.unwrap_or_default(),
        user: args.user.unwrap_or_default(),
        tool: args.tool.unwrap_or_default(),
        rule_id: args.rule.unwrap_or_default(),
        reviewer: args.reviewer.unwrap_or_default(),
        verdict: args.verdict.map(proto::Verdict::from).unwrap_or_default().into(),
        page_size: 1000,
        page_token: String::new(),
    };
    loop {
        let page = client.ask(client.reviews().search_decisions(request.clone()))?;
        args.format.write(&page.decisions, request.page_token.is_empty(), io::stdout().lock())?;
        if page.next_page_token.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        request.page_token = page.next_page_token;
    }
}
