//! ReviewService: what people and their programs call.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use super::auth::{Door, bearer};
use crate::api::proto::{self, review_service_server::ReviewService};
use crate::api::{self, Reply};

use crate::{
    policy::TokenHash,
    review::{Approval, ReviewError},
    store::Query,
};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;
const MOST_ANSWERS: usize = 1000;

type Watcher = mpsc::Sender<Result<proto::WatchApprovalsResponse, Status>>;

#[derive(Clone)]
pub struct Reviews {
    pub door: Door,
    pub stopping: CancellationToken,
}

impl Reviews {
    /// The reviewer's name, and the message.
    fn admit<T>(&self, request: Request<T>) -> Result<(String, T), Status> {
        Ok((self.door.identify(bearer(request.metadata()))?, request.into_inner()))
    }

    fn shown(&self, approval: Approval, reader: &str) -> proto::Approval {
        api::approval(approval, reader, &self.door.desk.policy.load().reviewers)
    }

    async fn resolve(&self, reviewer: &str, request: proto::ResolveApprovalRequest) -> Result<Approval, Status> {
        Ok(self.door.desk.resolve(reviewer.to_owned(), api::read_ballot(request)?).await?)
    }

    async fn feed(&self, watcher: &Watcher, token: Option<TokenHash>) -> Result<(), Status> {
        let send = async |approval: Approval| {
            // A reviewer who has been removed from the policy sees no more.
            let reader = self.door.identify(token)?;
            let update = proto::WatchApprovalsResponse { approval: Some(self.shown(approval, &reader)) };
            watcher.send(Ok(update)).await.map_err(|_| Status::cancelled("the watcher has gone"))
        };
        // Subscribed before the listing, so that no change falls between the two.
        let mut changes = self.door.desk.changes.watch();
        let mut change = Ok(None::<Arc<str>>);
        while let Ok(id) = change {
            if let Some(id) = id {
                match self.door.desk.approval(id.to_string()).await {
                    Err(ReviewError::NotFound(_)) => {}
                    approval => send(approval?).await?,
                }
            } else {
                let mut next = Some(0);
                while let Some(after) = next {
                    let page =
                        self.door.desk.approvals(Query { after, size: DEFAULT_PAGE, ..Query::default() }).await?;
                    next = page.next;
                    for approval in page.items {
                        send(approval).await?;
                    }
                }
            }
            change = changes.recv().await;
        }
        Err(Status::aborted("this watcher fell too far behind; watch again"))
    }
}

#[tonic::async_trait]
impl ReviewService for Reviews {
    async fn list_approvals(
        &self,
        request: Request<proto::ListApprovalsRequest>,
    ) -> Reply<proto::ListApprovalsResponse> {
        let (reader, request) = self.admit(request)?;
        let state = proto::ApprovalState::read(request.state, "state")?.unwrap_or_default();
        let query = Query { state, ..query(request.agent, request.session, request.page_size, &request.page_token)? };
        let page = self.door.desk.approvals(query).await?;
        Ok(Response::new(proto::ListApprovalsResponse {
            approvals: page.items.into_iter().map(|approval| self.shown(approval, &reader)).collect(),
            next_page_token: page.next.map(|position| position.to_string()).unwrap_or_default(),
        }))
    }

    async fn get_approval(&self, request: Request<proto::GetApprovalRequest>) -> Reply<proto::GetApprovalResponse> {
        let (reader, request) = self.admit(request)?;
        let approval = self.door.desk.approval(request.id).await?;
        Ok(Response::new(proto::GetApprovalResponse { approval: Some(self.shown(approval, &reader)) }))
    }

    type WatchApprovalsStream = ReceiverStream<Result<proto::WatchApprovalsResponse, Status>>;

    async fn watch_approvals(
        &self,
        request: Request<proto::WatchApprovalsRequest>,
    ) -> Reply<Self::WatchApprovalsStream> {
        let token = bearer(request.metadata());
        self.admit(request)?;
        let (watcher, updates) = mpsc::channel(4);
        let service = self.clone();
        tokio::spawn(async move {
            let end = tokio::select! {
                end = service.feed(&watcher, token) => end,
                () = watcher.closed() => Ok(()),
                () = service.stopping.cancelled() => Err(Status::unavailable("the daemon is stopping")),
            };
            if let Err(status) = end {
                let _ = watcher.send(Err(status)).await;
            }
        });
        Ok(Response::new(updates.into()))
    }

    async fn resolve_approval(
        &self,
        request: Request<proto::ResolveApprovalRequest>,
    ) -> Reply<proto::ResolveApprovalResponse> {
        let (reviewer, request) = self.admit(request)?;
        let approval = self.resolve(&reviewer, request).await?;
        Ok(Response::new(proto::ResolveApprovalResponse { approval: Some(self.shown(approval, &reviewer)) }))
    }

    async fn resolve_approvals(
        &self,
        request: Request<proto::ResolveApprovalsRequest>,
    ) -> Reply<proto::ResolveApprovalsResponse> {
        let (reviewer, proto::ResolveApprovalsRequest { answers }) = self.admit(request)?;
        if answers.len() > MOST_ANSWERS {
            return Err(api::invalid(format!("send at most {MOST_ANSWERS} answers at a time")));
        }
        let mut resolutions = Vec::new();
        for answer in answers {
            let blank = proto::Resolution { id: answer.id.clone(), ..Default::default() };
            resolutions.push(match self.resolve(&reviewer, answer).await {
                Ok(approval) => proto::Resolution { state: proto::ApprovalState::from(approval.state).into(), ..blank },
                Err(status) => {
                    proto::Resolution { code: status.code().into(), error: status.message().into(), ..blank }
                }
            });
        }
        Ok(Response::new(proto::ResolveApprovalsResponse { resolutions }))
    }

    async fn create_grant(&self, request: Request<proto::CreateGrantRequest>) -> Reply<proto::CreateGrantResponse> {
        let (reviewer, request) = self.admit(request)?;
        let grant = request.grant.unwrap_or_default();
        let rule_ids = grant.rule_ids.iter().map(|id| id.as_str().into()).collect();
        let (call, terms) = api::read_grant(grant, self.door.desk.limits.depth)?;
        let grant = self.door.desk.create_grant(reviewer, call, terms, rule_ids).await?;
        Ok(Response::new(proto::CreateGrantResponse { grant: Some(grant.into()) }))
    }

    async fn list_grants(&self, request: Request<proto::ListGrantsRequest>) -> Reply<proto::ListGrantsResponse> {
        let (_, request) = self.admit(request)?;
        let page = self
            .door
            .desk
            .grants(query(request.agent, request.session, request.page_size, &request.page_token)?)
            .await?;
        Ok(Response::new(proto::ListGrantsResponse {
            grants: page.items.into_iter().map(Into::into).collect(),
            next_page_token: page.next.map(|position| position.to_string()).unwrap_or_default(),
        }))
    }

    async fn revoke_grant(&self, request: Request<proto::RevokeGrantRequest>) -> Reply<proto::RevokeGrantResponse> {
        let (reviewer, request) = self.admit(request)?;
        self.door.desk.revoke_grant(reviewer, request.id).await?;
        Ok(Response::new(proto::RevokeGrantResponse {}))
    }
}

fn query(agent: String, session: String, page_size: u32, page_token: &str) -> Result<Query, Status> {
    let after = if page_token.is_empty() { Ok(0) } else { page_token.parse() };
    let after = after.map_err(|_| Status::invalid_argument("`page_token` is not one that this service gave"))?;
    let size = if page_size == 0 { DEFAULT_PAGE } else { LARGEST_PAGE.min(page_size as usize) };
    Ok(Query { agent, session, after, size, ..Query::default() })
}
