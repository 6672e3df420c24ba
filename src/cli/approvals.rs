//! `askfirst approvals` lists, shows and answers requests, for scripts.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    process::ExitCode,
};

use clap::Subcommand;

use super::{
    Outcome,
    answer::{self, Approve, Selection},
    client::Client,
    console::{frame::Detail, panel},
    json,
    target::ReviewTarget,
};
use crate::{
    api::{
        proto::{self, ApprovalState},
        read_view,
    },
    text::visible,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON, one request a line
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    target: ReviewTarget,
}

#[derive(Subcommand)]
enum Action {
    /// List requests, oldest first
    List(Filter),
    /// Show one request whole
    Show { id: String },
    /// Approve calls and plans, or answer questions
    Approve(Approve),
    /// Refuse requests
    #[command(visible_alias = "deny")]
    Refuse(Selection),
}

#[derive(clap::Args)]
struct Filter {
    /// Only those in this state
    #[arg(long, value_enum, default_value = "pending")]
    state: States,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// Only this session's
    #[arg(long)]
    session: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum States {
    Pending,
    Approved,
    Refused,
    Expired,
    Cancelled,
    All,
}

pub fn run(args: Args) -> Outcome {
    let client = args.target.connect()?;
    match args.action {
        Action::List(filter) => {
            let mut is_empty = true;
            list(&client, &filter, |listed| {
                is_empty = false;
                Ok(print_line(client.whole(listed)?, args.json)?)
            })?;
            if is_empty && !args.json {
                anstream::eprintln!("No requests.");
            }
        }
        Action::Show { id } => {
            let approval = client.approval(&id)?;
            if args.json {
                json::print(&json::approval(&approval))?;
            } else {
                write!(anstream::stdout(), "{}", panel::draw(&read_view(approval)?, Detail::Whole).text)?;
            }
        }
        Action::Approve(approve) => return answer::approve(&client, &approve, args.json),
        Action::Refuse(selection) => return answer::refuse(&client, &selection, args.json),
    }
    Ok(ExitCode::SUCCESS)
}

fn print_line(approval: proto::Approval, as_json: bool) -> io::Result<()> {
    if as_json {
        return json::print(&json::approval(&approval));
    }
    let id = approval.id.clone();
    match read_view(approval) {
        Ok(view) => writeln!(anstream::stdout(), "{}", panel::summary(&view)),
        Err(status) => writeln!(anstream::stdout(), "{}", visible(&format!("{id}  {}", status.message()))),
    }
}

fn list(
    client: &Client,
    filter: &Filter,
    visit: impl FnMut(proto::Approval) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    use ApprovalState::{Approved, Cancelled, Expired, Pending, Refused};
    let (agent, session) = (filter.agent.as_deref(), filter.session.as_deref());
    let state = match filter.state {
        States::Pending => Pending,
        States::Approved => Approved,
        States::Refused => Refused,
        States::Expired => Expired,
        States::Cancelled => Cancelled,
        States::All => {
            // In the order in which a request passes through them, so one that moves meanwhile is listed once.
            let mut all = BTreeMap::new();
            for state in [Pending, Approved, Refused, Expired, Cancelled] {
                client.approvals(state, agent, session, |approval| {
                    let time = approval.create_time.map(|time| (time.seconds, time.nanos));
                    all.insert((time, approval.id.clone()), approval);
                    Ok(())
                })?;
            }
            return all.into_values().try_for_each(visit);
        }
    };
    client.approvals(state, agent, session, visit)
}
