//! What reviewers read, whichever way they come.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use tokio::sync::broadcast::Receiver;

use super::{Announcement, Engine, Error, voting::check_voter};
use crate::{
    model::{Approval, Principal, State},
    policy::Person,
    store::{
        Page, Query,
        search::{Cursor, Search},
    },
    text::quoted,
};

const WATCHED_PAGE: usize = 100;
const MOST_FOLLOWED: usize = 10_000;

/// An approval as one reviewer finds it.
pub struct ReviewItem {
    pub approval: Approval,
    pub can_answer: bool,
    pub has_voted: bool,
}

/// Gives every pending approval and then each change, for as long as its principal is a reviewer.
pub struct Watcher {
    engine: Arc<Engine>,
    principal: Principal,
    announcements: Receiver<Announcement>,
    listed: VecDeque<Approval>,
    next_page: Option<i64>,
    /// The pending approvals that it has given. It tells once more of one that leaves the reviewer's routes.
    followed: HashSet<String>,
}

impl Engine {
    pub(super) fn item(&self, mut approval: Approval, reviewer: &Person) -> ReviewItem {
        let active = self.active_policy();
        // The stored routes follow a reload a moment later.
        approval.reroute(&active.policy, approval.create_time);
        let can_answer = check_voter(&approval, reviewer, approval.revision, &active).is_ok();
        ReviewItem { can_answer, has_voted: approval.has_vote_of(reviewer, &active.policy.reviewers), approval }
    }

    fn items<P>(&self, Page { items, next }: Page<Approval, P>, reviewer: &Person) -> Page<ReviewItem, P> {
        let items = items.into_iter().map(|approval| self.item(approval, reviewer));
        Page { items: items.filter(|item| self.may_see(reviewer, &item.approval.audience())).collect(), next }
    }

    pub async fn approval(&self, principal: &Principal, id: &str) -> Result<ReviewItem, Error> {
        let reviewer = self.admit_person(principal)?;
        let item = self.item(self.stored_approval(id).await?, &reviewer);
        if !self.may_see(&reviewer, &item.approval.audience()) {
            return Err(Error::Forbidden(format!("{} is not on this approval's route", quoted(&reviewer.name))));
        }
        Ok(item)
    }

    pub(super) async fn stored_approval(&self, id: &str) -> Result<Approval, Error> {
        let wanted = id.to_owned();
        self.load(move |tx| tx.approval(&wanted)).await?.ok_or_else(|| Error::no_such("approval", id))
    }

    pub async fn approvals(&self, principal: &Principal, query: Query) -> Result<Page<ReviewItem>, Error> {
        let reviewer = self.admit_person(principal)?;
        let query = Query { audience: self.audience_of(&reviewer), ..query };
        Ok(self.items(self.load(move |tx| tx.list_approvals(&query)).await?, &reviewer))
    }

    pub async fn search(&self, principal: &Principal, search: Search) -> Result<Page<ReviewItem, Cursor>, Error> {
        let reviewer = self.admit_person(principal)?;
        let search = Search { audience: self.audience_of(&reviewer), ..search };
        Ok(self.items(self.load(move |tx| tx.search_approvals(&search)).await?, &reviewer))
    }

    pub fn watch(self: &Arc<Self>, principal: Principal) -> Result<Watcher, Error> {
        self.admit_person(&principal)?;
        // It listens before it lists, so that no change falls between the two.
        let announcements = self.notifier.watch();
        Ok(Watcher {
            engine: self.clone(),
            principal,
            announcements,
            listed: VecDeque::new(),
            next_page: Some(0),
            followed: HashSet::new(),
        })
    }
}

impl Watcher {
    pub async fn next(&mut self) -> Result<ReviewItem, Error> {
        loop {
            if let Some(approval) = self.listed.pop_front() {
                let reviewer = self.engine.admit_person(&self.principal)?;
                let item = self.engine.item(approval, &reviewer);
                let is_shown = self.engine.may_see(&reviewer, &item.approval.audience());
                let was_followed = self.followed.remove(&item.approval.id);
                if is_shown && item.approval.state == State::Pending && self.followed.len() < MOST_FOLLOWED {
                    self.followed.insert(item.approval.id.clone());
                }
                if is_shown || was_followed {
                    return Ok(item);
                }
                continue;
            }
            if let Some(after) = self.next_page {
                let query = Query { after, size: WATCHED_PAGE, ..Query::default() };
                let page = self.engine.load(move |tx| tx.list_approvals(&query)).await?;
                self.listed = page.items.into();
                self.next_page = page.next;
                continue;
            }
            match self.announcements.recv().await.map_err(|_| Error::FellBehind)? {
                Announcement::Any => self.next_page = Some(0),
                Announcement::Approval(id) => self.listed.extend(self.engine.load(move |tx| tx.approval(&id)).await?),
            }
        }
    }
}
