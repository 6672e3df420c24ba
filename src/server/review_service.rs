//! ReviewService: what people and their programs call.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use super::{
    auth::{Reviewers, bearer},
    proto::{self, review_service_server::ReviewService},
};
use crate::{
    review::{Approval, Ballot, Desk, ReviewError},
    store::Query,
};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

type Reply<T> = Result<Response<T>, Status>;
type Watcher = mpsc::Sender<Result<proto::WatchApprovalsResponse, Status>>;

#[derive(Clone)]
pub struct Reviews {
    pub desk: Arc<Desk>,
    pub reviewers: Reviewers,
    pub stopping: CancellationToken,
}

impl Reviews {
    /// The reviewer's name, and the message.
    fn admit<T>(&self, request: Request<T>) -> Result<(String, T), Status> {
        Ok((self.reviewers.identify(bearer(request.metadata()))?, request.into_inner()))
    }

    async fn feed(&self, watcher: &Watcher) -> Result<(), Status> {
        let send = async |approval: Approval| {
            let update = proto::WatchApprovalsResponse { approval: Some(approval.into()) };
            watcher.send(Ok(update)).await.map_err(|_| Status::cancelled("the watcher has gone"))
        };
        // Subscribed before the listing, so that no change falls between the two.
        let mut changes = self.desk.changes.watch();
        let mut next = Some(0);
        while let Some(after) = next {
            let page = self.desk.approvals(Query { after, size: DEFAULT_PAGE, ..Query::default() }).await;
            let page = page.map_err(ReviewError::from)?;
            next = page.next;
            for approval in page.items {
                send(approval).await?;
            }
        }
        while let Ok(id) = changes.recv().await {
            match self.desk.approval(id.to_string()).await {
                Err(ReviewError::NotFound(_)) => {}
                approval => send(approval?).await?,
            }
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
        let (_, request) = self.admit(request)?;
        let state = proto::ApprovalState::read(request.state, "state")?.unwrap_or_default();
        let query = Query { state, ..query(request.agent, request.session, request.page_size, &request.page_token)? };
        let page = self.desk.approvals(query).await.map_err(ReviewError::from)?;
        Ok(Response::new(proto::ListApprovalsResponse {
            approvals: page.items.into_iter().map(Into::into).collect(),
            next_page_token: page.next.map(|position| position.to_string()).unwrap_or_default(),
        }))
    }

    async fn get_approval(&self, request: Request<proto::GetApprovalRequest>) -> Reply<proto::GetApprovalResponse> {
        let (_, request) = self.admit(request)?;
        Ok(Response::new(proto::GetApprovalResponse { approval: Some(self.desk.approval(request.id).await?.into()) }))
    }

    type WatchApprovalsStream = ReceiverStream<Result<proto::WatchApprovalsResponse, Status>>;

    async fn watch_approvals(
        &self,
        request: Request<proto::WatchApprovalsRequest>,
    ) -> Reply<Self::WatchApprovalsStream> {
        self.admit(request)?;
        let (watcher, updates) = mpsc::channel(4);
        let service = self.clone();
        tokio::spawn(async move {
            let end = tokio::select! {
                end = service.feed(&watcher) => end,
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
        let proto::ResolveApprovalRequest { id, approve, reason, values_json, result_json, remember, revision } =
            request;
        if !values_json.is_empty() || !result_json.is_empty() || remember.is_some() {
            return Err(Status::invalid_argument("`values_json`, `result_json` and `remember` are not supported"));
        }
        let ballot = Ballot { approval_id: id, approve, reason, revision };
        // On a task of its own: a vote that is stored must wake its caller, even if the reviewer hangs up.
        let vote = tokio::spawn(self.desk.clone().resolve(reviewer, ballot));
        let approval = vote.await.map_err(|_| Status::internal("the vote failed"))??;
        Ok(Response::new(proto::ResolveApprovalResponse { approval: Some(approval.into()) }))
    }
}

fn query(agent: String, session: String, page_size: u32, page_token: &str) -> Result<Query, Status> {
    let after = if page_token.is_empty() { Ok(0) } else { page_token.parse() };
    let after = after.map_err(|_| Status::invalid_argument("`page_token` is not one that this service gave"))?;
    let size = if page_size == 0 { DEFAULT_PAGE } else { LARGEST_PAGE.min(page_size as usize) };
    Ok(Query { agent, session, after, size, ..Query::default() })
}
