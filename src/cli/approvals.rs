use std::{io::Write, process::ExitCode};

use clap::Subcommand;

use super::{
    Outcome,
    client::{Client, ReviewTarget},
    console::panel::{self, Detail},
    json,
};
use crate::{review::State, server::proto, text::visible};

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
    /// Let the calls run, once each
    Approve(Answer),
    /// Refuse the calls
    Deny(Answer),
}

#[derive(clap::Args)]
struct Filter {
    /// pending, approved, refused, expired or cancelled
    #[arg(long, default_value = "pending")]
    state: State,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// Only this session's
    #[arg(long)]
    session: Option<String>,
}

#[derive(clap::Args)]
struct Answer {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Words for the model and the audit log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn run(args: Args) -> Outcome {
    let client = args.target.connect()?;
    let mut output = anstream::stdout();
    match args.action {
        Action::List(filter) => {
            let approvals = list(&client, filter)?;
            if args.json {
                approvals.iter().try_for_each(|approval| json::write_line(&mut output, &json::approval(approval)))?;
            } else if approvals.is_empty() {
                anstream::eprintln!("No requests.");
            } else {
                approvals.iter().try_for_each(|approval| writeln!(output, "{}", panel::summary(approval)))?;
            }
        }
        Action::Show { id } => {
            let approval = client.ask(client.reviews().get_approval(proto::GetApprovalRequest { id }))?;
            let approval = approval.approval.unwrap_or_default();
            if args.json {
                json::write_line(&mut output, &json::approval(&approval))?;
            } else {
                write!(output, "{}", panel::draw(&approval, Detail::Whole))?;
            }
        }
        Action::Approve(answer) => return resolve(&client, answer, true, args.json),
        Action::Deny(answer) => return resolve(&client, answer, false, args.json),
    }
    Ok(ExitCode::SUCCESS)
}

fn list(client: &Client, filter: Filter) -> anyhow::Result<Vec<proto::Approval>> {
    let mut request = proto::ListApprovalsRequest {
        state: proto::ApprovalState::from(filter.state).into(),
        agent: filter.agent.unwrap_or_default(),
        session: filter.session.unwrap_or_default(),
        page_size: 1000,
        page_token: String::new(),
    };
    let mut approvals = Vec::new();
    loop {
        let page = client.ask(client.reviews().list_approvals(request.clone()))?;
        approvals.extend(page.approvals);
        if page.next_page_token.is_empty() {
            return Ok(approvals);
        }
        request.page_token = page.next_page_token;
    }
}

/// Each request stands alone: one that fails does not stop the others.
fn resolve(client: &Client, answer: Answer, approve: bool, as_json: bool) -> Outcome {
    let (mut output, mut code) = (anstream::stdout(), ExitCode::SUCCESS);
    for id in answer.ids {
        let reason = answer.reason.clone().unwrap_or_default();
        let request = proto::ResolveApprovalRequest { id: id.clone(), approve, reason, ..Default::default() };
        match client.ask(client.reviews().resolve_approval(request)).map(|reply| reply.approval.unwrap_or_default()) {
            Ok(approval) if as_json => json::write_line(&mut output, &json::approval(&approval))?,
            Ok(approval) => writeln!(output, "{} {}", approval.id, json::word(approval.state().as_str_name()))?,
            Err(error) => {
                anstream::eprintln!("askfirst: {}", visible(&format!("{id}: {error}")));
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}
