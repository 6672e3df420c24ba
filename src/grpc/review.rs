//! ReviewService: what people and their programs call.

use std::sync::Arc;

use futures_util::{StreamExt, stream, stream::BoxStream};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response, Status};

use super::from_reviewer;
use crate::{
    api::{
        self, Reply,
        proto::{self, review_service_server::ReviewService},
    },
    engine::{Engine, Error},
    model::Principal,
    store::Query,
};

const MOST_ANSWERS: usize = 1000;

pub struct Reviews(pub Arc<Engine>);

impl Reviews {
    /// The engine checks the principal again. This check keeps a stranger from learning whether a message is valid.
    async fn admit<T>(&self, request: Request<T>) -> Result<(Principal, T), Status> {
        let (principal, message) = from_reviewer(&self.0, request).await?;
        self.0.admit_person(&principal)?;
        Ok((principal, message))
    }
}

#[tonic::async_trait]
impl ReviewService for Reviews {
    async fn list_approvals(
        &self,
        request: Request<proto::ListApprovalsRequest>,
    ) -> Reply<proto::ListApprovalsResponse> {
        let (principal, request) = self.admit(request).await?;
        let state = proto::ApprovalState::read(request.state, "state")?.unwrap_or_default();
        let query = api::read_query(request.agent, request.session, request.page_size, &request.page_token)?;
        let page = self.0.approvals(&principal, Query { state, ..query }).await?;
        Ok(Response::new(proto::ListApprovalsResponse {
            approvals: page.items.into_iter().map(api::whole_or_abridged).collect(),
            next_page_token: page.next.map(|position| position.to_string()).unwrap_or_default(),
        }))
    }

    async fn get_approval(&self, request: Request<proto::GetApprovalRequest>) -> Reply<proto::GetApprovalResponse> {
        let (principal, request) = from_reviewer(&self.0, request).await?;
        let item = self.0.approval(&principal, &request.id).await?;
        Ok(Response::new(proto::GetApprovalResponse { approval: Some(item.into()) }))
    }

    type WatchApprovalsStream = BoxStream<'static, Result<proto::WatchApprovalsResponse, Status>>;

    async fn watch_approvals(
        &self,
        request: Request<proto::WatchApprovalsRequest>,
    ) -> Reply<Self::WatchApprovalsStream> {
        let mut watcher = self.0.watch(from_reviewer(&self.0, request).await?.0)?;
        let (stopping, (sender, receiver)) = (self.0.stopping.clone(), mpsc::channel(1));
        // A stream stands still while its client reads nothing, which must not happen halfway through a turn.
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok(slot) = sender.reserve().await {
                let update = match stopping.run_until_cancelled(watcher.next()).await {
                    Some(item) => item.map(api::whole_or_abridged).map_err(Status::from),
                    None => Err(Status::unavailable("the daemon is stopping")),
                };
                let is_last = update.is_err();
                slot.send(update.map(|approval| proto::WatchApprovalsResponse { approval: Some(approval) }));
                if is_last {
                    break;
                }
            }
        }));
        let updates = stream::unfold((receiver, task), async |(mut receiver, task)| {
            receiver.recv().await.map(|update| (update, (receiver, task)))
        });
        Ok(Response::new(updates.boxed()))
    }

    async fn resolve_approval(
        &self,
        request: Request<proto::ResolveApprovalRequest>,
    ) -> Reply<proto::ResolveApprovalResponse> {
        let (principal, request) = self.admit(request).await?;
        let item = self.0.vote(&principal, api::read_vote(request)?).await?;
        Ok(Response::new(proto::ResolveApprovalResponse { approval: Some(api::whole_or_abridged(item)) }))
    }

    async fn resolve_approvals(
        &self,
        request: Request<proto::ResolveApprovalsRequest>,
    ) -> Reply<proto::ResolveApprovalsResponse> {
        let (principal, proto::ResolveApprovalsRequest { answers }) = self.admit(request).await?;
        if answers.len() > MOST_ANSWERS {
            return Err(api::invalid(format!("send at most {MOST_ANSWERS} answers at a time")));
        }
        let read: Vec<_> = answers.into_iter().map(|answer| (answer.id.clone(), api::read_vote(answer))).collect();
        let votes = read.iter().filter_map(|(_, vote)| vote.clone().ok()).collect();
        let mut states = self.0.vote_on_all(&principal, votes).await.into_iter();
        let resolution = |(id, vote): (String, Result<_, Status>)| {
            let blank = proto::Resolution { id, ..Default::default() };
            match vote.and_then(|_| Ok(states.next().unwrap_or(Err(Error::Internal))?)) {
                Ok(state) => proto::Resolution { state: proto::ApprovalState::from(state).into(), ..blank },
                Err(status) => {
                    proto::Resolution { code: status.code().into(), error: status.message().into(), ..blank }
                }
            }
        };
        let resolutions = read.into_iter().map(resolution).collect();
        Ok(Response::new(proto::ResolveApprovalsResponse { resolutions }))
    }

    async fn create_grant(&self, request: Request<proto::CreateGrantRequest>) -> Reply<proto::CreateGrantResponse> {
        let (principal, request) = self.admit(request).await?;
        let (grant, limits) = (request.grant.unwrap_or_default(), self.0.settings.json);
        limits.admit([&grant.arguments_json]).map_err(Error::from)?;
        let grant = api::read_grant(grant, limits.depth)?;
        let grant = self.0.create_grant(&principal, grant).await?;
        Ok(Response::new(proto::CreateGrantResponse { grant: Some(grant.into()) }))
    }

    async fn list_grants(&self, request: Request<proto::ListGrantsRequest>) -> Reply<proto::ListGrantsResponse> {
        let (principal, request) = self.admit(request).await?;
        let query = api::read_query(request.agent, request.session, request.page_size, &request.page_token)?;
        let page = self.0.grants(&principal, query).await?;
        Ok(Response::new(proto::ListGrantsResponse {
            grants: page.items.into_iter().map(Into::into).collect(),
            next_page_token: page.next.map(|position| position.to_string()).unwrap_or_default(),
        }))
    }

    async fn search_decisions(
        &self,
        request: Request<proto::SearchDecisionsRequest>,
    ) -> Reply<proto::SearchDecisionsResponse> {
        let (principal, request) = self.admit(request).await?;
        Ok(Response::new(self.0.search_decisions(&principal, api::read_search(request)?).await?.into()))
    }

    async fn revoke_grant(&self, request: Request<proto::RevokeGrantRequest>) -> Reply<proto::RevokeGrantResponse> {
        let (principal, request) = from_reviewer(&self.0, request).await?;
        self.0.revoke_grant(&principal, request.id).await?;
        Ok(Response::new(proto::RevokeGrantResponse {}))
    }
}
