//! The interactive console: shows one request at a time, and takes a line as the answer.

pub mod panel;
mod queue;
mod terminal;

use std::{
    io::Write,
    ops::ControlFlow,
    time::{Duration, Instant},
};

pub use terminal::{Screen, has_terminal};

use self::{
    panel::{BOLD, DIM, Detail},
    queue::{Queue, Ticket},
    terminal::Typed,
};
use super::{client::Client, json::word};
use crate::{
    server::proto::{self, ApprovalState},
    text::visible,
};

const TICK: Duration = Duration::from_millis(100);
/// Nobody reads a request this fast, so an answer this early was meant for something else.
const TOO_SOON: Duration = Duration::from_millis(300);
const KEYS: &str = "y approve · n [reason] refuse · v view whole · s skip · q quit";

/// Returns when the reviewer leaves.
pub fn run(client: &Client, screen: &Screen) -> anyhow::Result<()> {
    let mut console = Console { client, queue: Queue::watch(client)?, passed: vec![] };
    while let Some(approval) = console.next_request()? {
        screen.hold();
        let flow = console.review(&approval);
        screen.release();
        if flow?.is_break() {
            break;
        }
    }
    Ok(())
}

struct Console<'a> {
    client: &'a Client,
    queue: Queue,
    /// Skipped or answered, and still pending as far as the queue knows.
    passed: Vec<Ticket>,
}

enum Reply {
    Line(String),
    /// The request ended or changed, or the daemon went away.
    Overtaken,
    Leave,
}

impl Console<'_> {
    fn next_request(&mut self) -> anyhow::Result<Option<proto::Approval>> {
        let mut notice = String::new();
        loop {
            // The pause lets the daemon's first messages arrive.
            match terminal::read_line(TICK)? {
                Typed::End => return Ok(None),
                Typed::Line(line) if line == "q" => return Ok(None),
                Typed::Line(_) if !notice.is_empty() => self.passed.clear(),
                _ => {}
            }
            self.queue.refresh()?;
            self.passed.retain(|ticket| self.queue.tickets().contains(ticket));
            if let Some(ticket) = self.queue.tickets().iter().find(|ticket| !self.passed.contains(ticket)) {
                match self.fetch(&ticket.id) {
                    Ok(approval) if approval.state() == ApprovalState::Pending => return Ok(Some(approval)),
                    _ => self.passed.push(ticket.clone()),
                }
            }
            let now = match (&self.queue.outage, self.passed.len()) {
                (Some(status), _) => format!("{}. Trying again…", visible(&self.client.explain(status))),
                (None, 0) => "Waiting for requests.".to_owned(),
                (None, passed) => format!("Waiting for requests. Enter shows the {passed} still open."),
            };
            if std::mem::replace(&mut notice, now) != notice {
                say(format_args!("{DIM}{notice}{DIM:#}\n"))?;
            }
        }
    }

    fn fetch(&self, id: &str) -> anyhow::Result<proto::Approval> {
        let reply = self.client.ask(self.client.reviews().get_approval(proto::GetApprovalRequest { id: id.into() }))?;
        Ok(reply.approval.unwrap_or_default())
    }

    fn review(&mut self, approval: &proto::Approval) -> anyhow::Result<ControlFlow<()>> {
        let others = self.queue.tickets().len().saturating_sub(1);
        let others = if others > 0 { format!(" · {others} more waiting") } else { String::new() };
        say(format_args!("\n{}", panel::draw(approval, Detail::Folded)))?;
        terminal::discard_typed();
        let shown = Instant::now();
        loop {
            say(format_args!("{DIM}{KEYS}{others}{DIM:#}\n{BOLD}Approve? [y/N]{BOLD:#} "))?;
            let line = match self.reply(approval)? {
                Reply::Line(_) if shown.elapsed() < TOO_SOON => continue,
                Reply::Line(line) => line,
                Reply::Overtaken => return self.report_overtaken(approval).map(ControlFlow::Continue),
                Reply::Leave => return say(format_args!("\n")).map(ControlFlow::Break),
            };
            let (key, rest) = line.split_once(' ').unwrap_or((&line, ""));
            let ballot = proto::ResolveApprovalRequest { reason: rest.trim().to_owned(), ..Default::default() };
            match (key.to_ascii_lowercase().as_str(), rest) {
                ("y" | "yes", "") => {
                    break self.vote(approval, proto::ResolveApprovalRequest { approve: true, ..ballot })?;
                }
                ("" | "n" | "no", _) => break self.vote(approval, ballot)?,
                ("v", "") => say(format_args!("\n{}", panel::draw(approval, Detail::Whole)))?,
                ("s", "") => break,
                ("q", "") => return Ok(ControlFlow::Break(())),
                _ => say(format_args!("That is not an answer.\n"))?,
            }
        }
        self.passed.push(Ticket::of(approval));
        Ok(ControlFlow::Continue(()))
    }

    fn reply(&mut self, approval: &proto::Approval) -> anyhow::Result<Reply> {
        loop {
            match terminal::read_line(TICK)? {
                Typed::Line(line) => return Ok(Reply::Line(line)),
                Typed::End => return Ok(Reply::Leave),
                Typed::Nothing => self.queue.refresh()?,
            }
            if !self
                .queue
                .tickets()
                .iter()
                .any(|ticket| ticket.id == approval.id && ticket.revision <= approval.revision)
            {
                return Ok(Reply::Overtaken);
            }
        }
    }

    fn report_overtaken(&self, approval: &proto::Approval) -> anyhow::Result<()> {
        let what = match self.fetch(&approval.id).map(|now| now.state()) {
            Ok(ApprovalState::Pending) => "This request has changed.".to_owned(),
            Ok(state) => format!("This request has ended elsewhere: it is {}.", word(state.as_str_name())),
            Err(_) => "The daemon is gone. This request is not answered.".to_owned(),
        };
        say(format_args!("\n{what}\n"))?;
        if !self.queue.tickets().is_empty() {
            // The reviewer may be about to answer what has just gone, and must not answer the next one by that.
            say(format_args!("Press Enter to go on. "))?;
            terminal::discard_typed();
            while matches!(terminal::read_line(TICK)?, Typed::Nothing) {}
        }
        Ok(())
    }

    fn vote(&self, approval: &proto::Approval, ballot: proto::ResolveApprovalRequest) -> anyhow::Result<()> {
        let ballot = proto::ResolveApprovalRequest { id: approval.id.clone(), revision: approval.revision, ..ballot };
        match self.client.ask(self.client.reviews().resolve_approval(ballot)) {
            Ok(reply) => say(format_args!("{}\n", panel::outcome(&reply.approval.unwrap_or_default()))),
            Err(error) => say(format_args!("Your answer did not count: {}\n", visible(&error.to_string()))),
        }
    }
}

fn say(text: std::fmt::Arguments) -> anyhow::Result<()> {
    let mut output = anstream::stdout().lock();
    output.write_fmt(text)?;
    Ok(output.flush()?)
}
