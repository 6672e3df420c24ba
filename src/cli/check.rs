//! `askfirst check` asks a daemon about one call, and exits 0 only if it may run as it is.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use futures_util::TryFutureExt;
use tonic::Response;

use super::{Outcome, json, target::GateTarget};
use crate::{
    api::proto::{self, Verdict},
    bridge::disk,
    call::Risk,
    text::{visible, visible_json},
};

const DENIED: u8 = 1;
pub const ERROR: u8 = 2;
const PENDING: u8 = 3;
const CHANGED: u8 = 4;
const HANDLED: u8 = 5;

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 allowed, 1 denied, 2 an error, 3 a person has not answered yet,\n\
                        4 allowed only with the printed arguments, 5 done by someone else, with the printed result.\n\
                        An agent that has a token sends it from ASKFIRST_AGENT_TOKEN.")]
pub struct Args {
    #[command(flatten)]
    call: CallArgs,
    #[command(flatten)]
    target: GateTarget,
    /// How long to wait for a person, such as 30s; 0s does not wait [default: until the request ends]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    wait: Option<Duration>,
    /// Makes a retry safe: the same id with the same call gets the same answer, and is counted once
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    request_id: Option<String>,
    /// Print the whole answer as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct CallArgs {
    /// The tool's name
    tool: String,
    /// Its arguments, as a JSON object
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    /// The agent's name
    #[arg(long)]
    agent: Option<String>,
    /// The run or conversation
    #[arg(long)]
    session: Option<String>,
    /// The person on whose behalf the agent acts
    #[arg(long)]
    user: Option<String>,
    /// The MCP server or toolkit that owns the tool
    #[arg(long)]
    server: Option<String>,
    /// The folder in which the tool will run
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// What `./` means in the policy [default: --cwd]
    #[arg(long, value_name = "DIR")]
    workspace: Option<String>,
    /// What `~` means
    #[arg(long, value_name = "DIR")]
    home: Option<String>,
    /// A fact from the calling program. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    context: Vec<(String, String)>,
    /// Raise the tool's risk: low, medium, high or critical
    #[arg(long, value_name = "RISK", value_parser = risk)]
    min_risk: Option<Risk>,
    /// Ask a person even where the policy would allow the call
    #[arg(long)]
    require_approval: bool,
    /// Why the agent wants this, for the reviewer
    #[arg(long)]
    note: Option<String>,
    /// The model's id for this call, for the audit log
    #[arg(long, value_name = "ID")]
    call_id: Option<String>,
    /// Look at this machine's links and files, as the hook does. Give --cwd too
    #[arg(long, requires = "cwd")]
    pub look: bool,
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

pub fn risk(text: &str) -> Result<Risk, &'static str> {
    text.parse().map_err(|_| "expected low, medium, high or critical")
}

impl From<CallArgs> for proto::CheckToolCallRequest {
    fn from(args: CallArgs) -> Self {
        Self {
            tool: args.tool,
            arguments_json: args.arguments.unwrap_or_default(),
            agent: args.agent.unwrap_or_default(),
            session: args.session.unwrap_or_default(),
            user: args.user.unwrap_or_default(),
            server: args.server.unwrap_or_default(),
            cwd: args.cwd.unwrap_or_default(),
            workspace: args.workspace.unwrap_or_default(),
            home: args.home.unwrap_or_default(),
            call_id: args.call_id.unwrap_or_default(),
            min_risk: args.min_risk.map(proto::Risk::from).unwrap_or_default().into(),
            require_approval: args.require_approval,
            wait: None,
            links: Vec::new(),
            findings: Vec::new(),
            can_ask_in_host: false,
            withdraw_on_cancel: false,
            handover: None,
            request_id: String::new(),
            note: args.note.unwrap_or_default(),
            context: args.context.into_iter().collect(),
        }
    }
}

pub fn run(args: Args) -> Outcome {
    let client = args.target.connect()?;
    let looks = args.call.look;
    let mut request = proto::CheckToolCallRequest {
        wait: args.wait.map(TryInto::try_into).transpose()?,
        request_id: args.request_id.unwrap_or_default(),
        ..args.call.into()
    };
    if looks {
        let list_paths = async |request| Ok(client.gate().list_paths(request).await?.into_inner());
        request = client.wait_for(disk::look(request, list_paths).map_ok(Response::new))?;
    }
    let response = client.wait_for(client.gate().check_tool_call(request))?;
    if args.json {
        json::write_line(&mut io::stdout(), &serde_json::to_value(&response)?)?;
    } else {
        let approval = if response.verdict() == Verdict::Pending {
            format!(" (approval {})", response.approval_id)
        } else {
            String::new()
        };
        let verdict = json::word(response.verdict().as_str_name());
        writeln!(io::stdout(), "{verdict}: {}{approval}", visible(&response.reason))?;
        for (label, text) in [("arguments", &response.arguments_json), ("result", &response.result_json)] {
            if !text.is_empty() {
                writeln!(io::stdout(), "{label}: {}", visible_json(&json::value(text).to_string()))?;
            }
        }
    }
    Ok(ExitCode::from(match response.verdict() {
        Verdict::Allow => 0,
        Verdict::Pending => PENDING,
        Verdict::AllowChanged => CHANGED,
        Verdict::Handled => HANDLED,
        _ => DENIED,
    }))
}
