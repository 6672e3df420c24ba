//! `askfirst grants` creates, lists and revokes grants.

use std::{io::Write, process::ExitCode};

use anyhow::Context;
use clap::Subcommand;
use serde_json::{Value, json};

use super::{
    Outcome, answer,
    client::Client,
    console::panel::time_left,
    grant_rule::as_rule,
    json,
    target::ReviewTarget,
    terms::{Calls, TermsArgs},
};
use crate::{
    api::proto::{self, Grant},
    text::{quoted, visible},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON, one grant a line
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    target: ReviewTarget,
}

#[derive(Subcommand)]
enum Action {
    /// Approve calls ahead of time
    Create(Create),
    /// List the grants that can still be used
    List {
        /// Only those that name this agent
        #[arg(long)]
        agent: Option<String>,
        /// Only those that name this session
        #[arg(long)]
        session: Option<String>,
    },
    /// Print grants as rules for a policy file
    Rule {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Take grants back
    Revoke {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Create {
    /// The tool's exact name: TOOL or SERVER/TOOL
    tool: String,
    /// The exact arguments, as a JSON object
    #[arg(value_name = "JSON", value_parser = answer::object, required_unless_present = "any_arguments")]
    arguments: Option<String>,
    /// Grant the tool whatever its arguments
    #[arg(long, conflicts_with = "arguments")]
    any_arguments: bool,
    /// The agent [default: calls that name no agent]
    #[arg(long)]
    agent: Option<String>,
    /// The session [default: calls that name no session]
    #[arg(long, conflicts_with = "any_session")]
    session: Option<String>,
    /// The person on whose behalf the agent acts [default: calls that name no user]
    #[arg(long)]
    user: Option<String>,
    /// Also answer this ask rule. May be repeated [default: only what no rule asks about]
    #[arg(long = "rule", value_name = "ID")]
    rule_ids: Vec<String>,
    #[command(flatten)]
    terms: TermsArgs,
}

pub fn run(args: Args) -> Outcome {
    let client = args.target.connect()?;
    let if_none = match args.action {
        Action::List { agent: None, session: None } => "No grants.",
        _ => "No grants have those names. One for every agent or for any session may still apply.",
    };
    let grants = match args.action {
        Action::Create(create) => {
            let request = proto::CreateGrantRequest { grant: Some(create.into()) };
            client.ask(client.reviews().create_grant(request))?.grant.into_iter().collect()
        }
        Action::List { agent, session } => client.grants(agent.as_deref(), session.as_deref())?,
        Action::Rule { ids } => return print_rules(&client, &ids),
        Action::Revoke { ids } => return revoke(&client, ids, args.json),
    };
    json::print_all(&grants, args.json, as_json, summary, if_none)?;
    Ok(ExitCode::SUCCESS)
}

impl From<Create> for Grant {
    fn from(args: Create) -> Self {
        Self {
            tool: args.tool,
            agent: args.agent.unwrap_or_default(),
            session: args.session.unwrap_or_default(),
            user: args.user.unwrap_or_default(),
            arguments_json: args.arguments.unwrap_or_default(),
            rule_ids: args.rule_ids,
            terms: Some(args.terms.terms(if args.any_arguments { Calls::Tool } else { Calls::Call })),
            ..Default::default()
        }
    }
}

fn print_rules(client: &Client, ids: &[String]) -> Outcome {
    let grants = client.grants(None, None)?;
    for id in ids {
        let grant =
            grants.iter().find(|grant| grant.id == *id).with_context(|| format!("there is no grant {}", quoted(id)))?;
        writeln!(anstream::stdout(), "{}", as_rule(grant)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// One that fails does not stop the others.
fn revoke(client: &Client, ids: Vec<String>, as_json: bool) -> Outcome {
    let (mut output, mut code) = (anstream::stdout(), ExitCode::SUCCESS);
    for id in ids {
        match client.ask(client.reviews().revoke_grant(proto::RevokeGrantRequest { id: id.clone() })) {
            Ok(_) if as_json => json::print(&json!({"id": id, "revoked": true}))?,
            Ok(_) => writeln!(output, "{} revoked", visible(&id))?,
            Err(error) => {
                anstream::eprintln!("askfirst: {}", visible(&format!("{id}: {error}")));
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}

pub fn summary(grant: &Grant) -> String {
    let terms = grant.terms.unwrap_or_default();
    let named = |what: &str, name: &str| {
        if name.is_empty() { format!("no {what}") } else { format!("{what} {}", quoted(name)) }
    };
    let calls = match (&*grant.pattern, &*grant.tool) {
        ("", tool) if terms.any_arguments => format!("{} with any arguments", quoted(tool)),
        ("", tool) if grant.folder.is_empty() => format!("{} {}", quoted(tool), quoted(&grant.arguments_json)),
        ("", tool) => format!("{} {} in {}", quoted(tool), quoted(&grant.arguments_json), quoted(&grant.folder)),
        (pattern, "") => format!("{} in {}", quoted(pattern), quoted(&grant.workspace)),
        (pattern, tool) => format!("{} by {} in {}", quoted(pattern), quoted(tool), quoted(&grant.workspace)),
    };
    let is_for_everyone =
        terms.any_session && !grant.workspace.is_empty() && grant.agent.is_empty() && grant.user.is_empty();
    let session = if terms.any_session { "any session".to_owned() } else { named("session", &grant.session) };
    let limit = if terms.max_uses > 0 { format!(" of {}", terms.max_uses) } else { String::new() };
    let rules = if grant.rule_ids.is_empty() {
        String::new()
    } else {
        format!("; answers {}", visible(&grant.rule_ids.join(", ")))
    };
    let callers = if is_for_everyone {
        "every agent".to_owned()
    } else {
        format!("{}, {session}, {}", named("agent", &grant.agent), named("user", &grant.user))
    };
    format!(
        "{}  {:<13}  {calls} for {callers}{rules}; used {}{limit}; from {}",
        visible(&grant.id),
        time_left(grant.expire_time),
        grant.uses,
        visible(&grant.reviewers.join(", ")),
    )
}

pub fn as_json(grant: &Grant) -> Value {
    let terms = grant.terms.unwrap_or_default();
    json!({
        "id": grant.id,
        "tool": grant.tool,
        "agent": grant.agent,
        "session": (!terms.any_session).then_some(&grant.session),
        "user": grant.user,
        "arguments": (!grant.arguments_json.is_empty()).then(|| json::object(&grant.arguments_json)),
        "pattern": terms.similar.then_some(&grant.pattern),
        "workspace": terms.similar.then_some(&grant.workspace),
        "folder": (!grant.folder.is_empty()).then_some(&grant.folder),
        "any_arguments": terms.any_arguments,
        "any_session": terms.any_session,
        "max_uses": (terms.max_uses > 0).then_some(terms.max_uses),
        "rule_ids": grant.rule_ids,
        "uses": grant.uses,
        "reviewers": grant.reviewers,
        "expire_time": json::time(grant.expire_time),
    })
}
