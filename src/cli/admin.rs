//! `askfirst admin` sets and removes overrides, and shows the daemon's status.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::ensure;
use clap::{Subcommand, builder::NonEmptyStringValueParser};
use serde_json::{Value, json};

use super::{Outcome, check, clear, console::panel::time_left, json, target::ReviewTarget, terms};
use crate::{
    api::proto::{self, Override, r#override::Kind, scope::Target},
    call::Risk,
    text::{counted, is_like_a_glob, quoted, visible},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON, one object a line
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    target: ReviewTarget,
}

#[derive(Subcommand)]
enum Action {
    /// Make a tool ask, whatever the policy allows
    Require {
        #[command(flatten)]
        tool: Tool,
        /// Raise the tool's risk, which chooses routes: low, medium, high or critical
        #[arg(long, value_parser = check::risk)]
        risk: Option<Risk>,
        #[command(flatten)]
        note: Note,
    },
    /// Remove a requirement, so that the policy alone decides again
    Lift(Tool),
    /// List requirements and freezes, oldest first
    Overrides,
    /// Remove one override, or every requirement
    Clear {
        /// A requirement or a freeze
        #[arg(required_unless_present = "requirements", value_parser = NonEmptyStringValueParser::new())]
        id: Option<String>,
        /// Remove every requirement, and no freeze
        #[arg(long, conflicts_with = "id")]
        requirements: bool,
    },
    /// Deny every call, plan and question of an agent, a session or everyone
    Freeze {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        note: Note,
    },
    /// Remove the freeze on exactly this scope
    Thaw(Scope),
    /// Drop a session's grants, open requests, counters and labels
    Reset {
        /// The agent; '' is the one with no name
        #[arg(long)]
        agent: String,
        /// Its session
        #[arg(long)]
        session: String,
    },
    /// Show the policy in force, the last reload's error, and what is waiting
    Status,
}

#[derive(clap::Args)]
#[group(skip)]
struct Tool {
    /// TOOL, SERVER/TOOL or a glob
    tool: String,
    /// Only for this agent
    #[arg(long)]
    agent: Option<String>,
}

#[derive(clap::Args)]
struct Note {
    /// Words for reviewers, the agent and the audit log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// How long it lasts, such as 30m [default: until it is removed]
    #[arg(long = "for", value_name = "TIME", value_parser = terms::lifetime)]
    lifetime: Option<prost_types::Duration>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("who").args(["agent", "everything"]).required(true))]
struct Scope {
    /// This agent; '' is the one with no name
    #[arg(long)]
    agent: Option<String>,
    /// Only this session of the agent
    #[arg(long, conflicts_with = "everything")]
    session: Option<String>,
    /// Every agent
    #[arg(long)]
    everything: bool,
}

impl From<Scope> for proto::Scope {
    fn from(scope: Scope) -> Self {
        let target = match (scope.agent, scope.session) {
            (Some(agent), Some(session)) => Target::Session(proto::Session { agent, session }),
            (Some(agent), None) => Target::Agent(agent),
            (None, _) => Target::Everything(scope.everything),
        };
        Self { target: Some(target) }
    }
}

/// An override on a glob would look as if it were in force, and stop nobody.
fn check_exact<const N: usize>(names: [&Option<String>; N]) -> anyhow::Result<()> {
    for name in names.into_iter().flatten() {
        ensure!(
            !is_like_a_glob(name),
            "{} would be taken as one exact name, not as a pattern; run this once for each name, or for every agent",
            quoted(name)
        );
    }
    Ok(())
}

pub fn run(Args { action, json: wants_json, target }: Args) -> Outcome {
    let client = target.connect()?;
    let mut admin = client.admin();
    let print = |overrides: &[Override]| json::print_all(overrides, wants_json, as_json, summary, "No overrides.");
    let removed = |count: u32| {
        if wants_json {
            json::print(&json!({"overrides_cleared": count}))
        } else {
            writeln!(io::stdout(), "Removed {}.", counted(count as usize, "override"))
        }
    };
    match action {
        Action::Require { tool: Tool { tool, agent }, risk, note: Note { reason, lifetime } } => {
            check_exact([&agent])?;
            let risk = risk.map(proto::Risk::from).unwrap_or_default().into();
            let requirement = Some(proto::Requirement { tool, agent, risk });
            let request = proto::RequireApprovalRequest { requirement, reason: reason.unwrap_or_default(), lifetime };
            print(client.ask(admin.require_approval(request))?.r#override.as_slice())
        }
        Action::Lift(Tool { tool, agent }) => {
            client.ask(admin.lift_requirement(proto::LiftRequirementRequest { tool, agent }))?;
            removed(1)
        }
        Action::Overrides => print(&client.ask(admin.list_overrides(proto::ListOverridesRequest {}))?.overrides),
        Action::Clear { id, .. } => {
            let request = proto::ClearOverridesRequest { id: id.unwrap_or_default() };
            removed(client.ask(admin.clear_overrides(request))?.overrides_cleared)
        }
        Action::Freeze { scope, note: Note { reason, lifetime } } => {
            check_exact([&scope.agent, &scope.session])?;
            let request =
                proto::FreezeRequest { scope: Some(scope.into()), reason: reason.unwrap_or_default(), lifetime };
            print(client.ask(admin.freeze(request))?.r#override.as_slice())
        }
        Action::Thaw(scope) => {
            client.ask(admin.thaw(proto::ThawRequest { scope: Some(scope.into()) }))?;
            removed(1)
        }
        Action::Reset { agent, session } => {
            let reply = client.ask(admin.reset_session(proto::ResetSessionRequest { agent, session }))?;
            clear::report(reply.grants_dropped, reply.approvals_cancelled, wants_json)
        }
        Action::Status => print_status(&client.ask(admin.get_status(proto::GetStatusRequest {}))?, wants_json),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn print_status(status: &proto::GetStatusResponse, wants_json: bool) -> io::Result<()> {
    if wants_json {
        let failing = |it: &proto::FailingChannel| json!({"channel": it.channel, "error": it.error, "start_time": json::time(it.start_time)});
        let daemon = |it: &proto::Daemon| {
            json!({
                "name": it.name, "version": it.version, "policy_version": it.policy_version,
                "reload_error": it.reload_error, "seen_time": json::time(it.seen_time),
            })
        };
        let status = json!({
            "daemons": status.daemons.iter().map(daemon).collect::<Vec<_>>(),
            "failing_channels": status.failing_channels.iter().map(failing).collect::<Vec<_>>(),
            "version": status.version,
            "policy_version": status.policy_version,
            "load_time": json::time(status.load_time),
            "reload_error": status.reload_error,
            "pending_approvals": status.pending_approvals,
            "grants": status.grants,
            "overrides": status.overrides.iter().map(as_json).collect::<Vec<_>>(),
        });
        return json::print(&status);
    }
    let mut output = anstream::stdout();
    writeln!(output, "Version    {}", visible(&status.version))?;
    let load_time = status.load_time.unwrap_or_default();
    writeln!(output, "Policy     {}, loaded {load_time}", visible(&status.policy_version))?;
    if !status.reload_error.is_empty() {
        writeln!(output, "Reload     failed, so that policy is still in force:")?;
        status.reload_error.lines().try_for_each(|line| writeln!(output, "  {}", visible(line)))?;
    }
    for proto::FailingChannel { channel, error, start_time } in &status.failing_channels {
        let since = start_time.unwrap_or_default();
        writeln!(output, "Failing    {}, since {since}: {}", visible(channel), visible(error))?;
    }
    writeln!(output, "Daemons    {}", status.daemons.len())?;
    for proto::Daemon { name, version, policy_version, reload_error, .. } in &status.daemons {
        let failure = reload_error.lines().next().map(|line| format!(", reload failed: {line}")).unwrap_or_default();
        writeln!(output, "  {}", visible(&format!("{name}  {version}, policy {policy_version}{failure}")))?;
    }
    writeln!(output, "Pending    {}", status.pending_approvals)?;
    writeln!(output, "Grants     {}", status.grants)?;
    writeln!(output, "Overrides  {}", status.overrides.len())?;
    status.overrides.iter().try_for_each(|entry| writeln!(output, "  {}", summary(entry)))
}

fn summary(entry: &Override) -> String {
    let what = match &entry.kind {
        Some(Kind::Requirement(requirement)) => {
            let agent = requirement.agent.as_ref().map(|agent| format!(" from agent {}", quoted(agent)));
            let risk = raised_risk(requirement).map(|risk| format!(" at {risk} risk"));
            let details: String = [agent, risk].into_iter().flatten().collect();
            format!("require approval for {}{details}", quoted(&requirement.tool))
        }
        Some(Kind::Freeze(scope)) => match frozen(scope) {
            (Some(agent), Some(session)) => format!("freeze session {} of agent {}", quoted(session), quoted(agent)),
            (Some(agent), None) => format!("freeze agent {}", quoted(agent)),
            (None, _) => "freeze everything".to_owned(),
        },
        None => String::new(),
    };
    let (id, left, reviewer) = (visible(&entry.id), time_left(entry.expire_time), visible(&entry.reviewer));
    let colon = if entry.reason.is_empty() { "" } else { ": " };
    format!("{id}  {left:<13}  {what}; set by {reviewer}{colon}{}", visible(&entry.reason))
}

fn as_json(entry: &Override) -> Value {
    let (kind, what) = match &entry.kind {
        Some(Kind::Requirement(it)) => {
            ("requirement", json!({"tool": it.tool, "agent": it.agent, "risk": raised_risk(it)}))
        }
        Some(Kind::Freeze(scope)) => {
            let (agent, session) = frozen(scope);
            ("freeze", json!({"everything": agent.is_none(), "agent": agent, "session": session}))
        }
        None => ("freeze", Value::Null),
    };
    json!({
        "id": entry.id,
        kind: what,
        "reason": entry.reason,
        "reviewer": entry.reviewer,
        "create_time": json::time(entry.create_time),
        "expire_time": json::time(entry.expire_time),
    })
}

fn raised_risk(requirement: &proto::Requirement) -> Option<String> {
    (requirement.risk() != proto::Risk::Unspecified).then(|| json::word(requirement.risk().as_str_name()))
}

/// The agent and the session, as far as the scope names them.
fn frozen(scope: &proto::Scope) -> (Option<&str>, Option<&str>) {
    match &scope.target {
        Some(Target::Session(it)) => (Some(&it.agent), Some(&it.session)),
        Some(Target::Agent(agent)) => (Some(agent), None),
        Some(Target::Everything(_)) | None => (None, None),
    }
}
