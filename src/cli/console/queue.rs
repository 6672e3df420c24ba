//! The pending requests, kept up to date from the daemon through its restarts.

use std::time::Duration;

use tokio::sync::mpsc;
use tonic::{Code, Status};

use crate::{
    api::proto::{self, ApprovalState},
    cli::client::Client,
};

const RETRY: Duration = Duration::from_secs(1);

enum Update {
    Changed(Entry),
    Lost(Status),
    Back,
}

/// Enough to know that a request is waiting, and whether it is still what was shown.
#[derive(Clone, PartialEq)]
pub struct Entry {
    pub id: String,
    pub state: ApprovalState,
    pub revision: u32,
    pub can_answer: bool,
}

pub struct Queue {
    /// The oldest comes first. The daemon bounds their number.
    entries: Vec<Entry>,
    updates: mpsc::Receiver<Update>,
    /// Why the daemon cannot be heard.
    pub outage: Option<Status>,
}

impl Queue {
    pub fn watch(client: &Client) -> anyhow::Result<Self> {
        let mut reviews = client.reviews();
        let mut stream = client.ask(reviews.watch_approvals(proto::WatchApprovalsRequest {}))?;
        let (sender, updates) = mpsc::channel(1024);
        client.runtime.spawn(async move {
            loop {
                let next = async {
                    let message = stream.message().await?.ok_or_else(|| Status::unavailable("the daemon hung up"))?;
                    let listed = message.approval.unwrap_or_default();
                    if !listed.abridged || listed.state() != ApprovalState::Pending {
                        return Ok(Entry::of(&listed));
                    }
                    match reviews.get_approval(proto::GetApprovalRequest { id: listed.id.clone() }).await {
                        Ok(whole) => Ok(Entry::of(&whole.into_inner().approval.unwrap_or_default())),
                        Err(status) if status.code() == Code::PermissionDenied => Ok(Entry::of(&listed)),
                        Err(status) => Err(status),
                    }
                };
                let update = next.await.map_or_else(Update::Lost, Update::Changed);
                let mut is_lost = matches!(update, Update::Lost(_));
                sender.send(update).await.ok()?;
                while is_lost {
                    tokio::time::sleep(RETRY).await;
                    let again = reviews.watch_approvals(proto::WatchApprovalsRequest {}).await;
                    is_lost = again.is_err();
                    let update =
                        again.map(|again| stream = again.into_inner()).map_or_else(Update::Lost, |()| Update::Back);
                    if sender.send(update).await.is_err() {
                        return Some(());
                    }
                }
            }
        });
        Ok(Self { entries: vec![], updates, outage: None })
    }

    /// Fails if the reviewer's token is no longer accepted.
    pub fn refresh(&mut self) -> anyhow::Result<()> {
        while let Ok(update) = self.updates.try_recv() {
            match update {
                Update::Changed(entry) => match self.entries.iter_mut().find(|known| known.id == entry.id) {
                    Some(known) => *known = entry,
                    None => self.entries.push(entry),
                },
                Update::Lost(status) if status.code() == Code::Unauthenticated => anyhow::bail!("{}", status.message()),
                Update::Lost(status) => (self.outage, self.entries) = (Some(status), vec![]),
                Update::Back => self.outage = None,
            }
        }
        self.entries.retain(|entry| entry.state == ApprovalState::Pending);
        Ok(())
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The requests that wait for this reviewer.
    pub fn answerable(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.can_answer)
    }

    /// The queue may lag behind what was fetched, so an older revision is no news.
    pub fn still_holds(&self, shown: &proto::Approval) -> bool {
        self.answerable().any(|entry| entry.id == shown.id && entry.revision <= shown.revision)
    }
}

impl Entry {
    pub fn of(approval: &proto::Approval) -> Self {
        Self {
            id: approval.id.clone(),
            state: approval.state(),
            revision: approval.revision,
            can_answer: approval.can_answer,
        }
    }
}
