//! A client of ReviewService and AdminService.

use tonic::{Request, Response, Status, transport::Channel};

use super::{
    ApprovalState, Ballot, Call, Code, Terms, assert_status, block_on, connect, eventually,
    pb::{self, Approval, admin_service_client::AdminServiceClient, review_service_client::ReviewServiceClient},
    with_token,
};

pub struct Reviewer {
    pub address: String,
    channel: Channel,
    token: Option<String>,
}

impl Reviewer {
    pub fn new(address: &str, token: Option<&str>) -> Self {
        Self { address: address.into(), channel: connect(address), token: token.map(str::to_owned) }
    }

    /// Makes any RPC with this reviewer's token.
    #[track_caller]
    pub fn rpc<M, R>(
        &self,
        message: M,
        method: impl AsyncFnOnce(&mut ReviewServiceClient<Channel>, Request<M>) -> Result<Response<R>, Status>,
    ) -> Result<R, Status> {
        let mut client = ReviewServiceClient::new(self.channel.clone()).max_decoding_message_size(usize::MAX);
        block_on(method(&mut client, with_token(message, self.token.as_deref()))).map(Response::into_inner)
    }

    #[track_caller]
    pub fn admin<M, R>(
        &self,
        message: M,
        method: impl AsyncFnOnce(&mut AdminServiceClient<Channel>, Request<M>) -> Result<Response<R>, Status>,
    ) -> Result<R, Status> {
        let mut client = AdminServiceClient::new(self.channel.clone());
        block_on(method(&mut client, with_token(message, self.token.as_deref()))).map(Response::into_inner)
    }

    pub fn list(&self, request: pb::ListApprovalsRequest) -> Result<pb::ListApprovalsResponse, Status> {
        self.rpc(request, async |client, request| client.list_approvals(request).await)
    }

    pub fn get(&self, id: &str) -> Result<Approval, Status> {
        let request = pb::GetApprovalRequest { id: id.into() };
        Ok(self.rpc(request, async |client, request| client.get_approval(request).await)?.approval.unwrap())
    }

    /// Each call of the result waits for the stream's next approval.
    pub fn watch(&self) -> Result<impl FnMut() -> Approval + use<>, Status> {
        let request = pb::WatchApprovalsRequest::default();
        let mut stream = self.rpc(request, async |client, request| client.watch_approvals(request).await)?;
        Ok(move || block_on(stream.message()).unwrap().unwrap().approval.unwrap())
    }

    pub fn resolve(&self, request: pb::ResolveApprovalRequest) -> Result<Approval, Status> {
        Ok(self.rpc(request, async |client, request| client.resolve_approval(request).await)?.approval.unwrap())
    }

    #[track_caller]
    pub fn cast(&self, ballot: Ballot) -> Approval {
        self.resolve(ballot).unwrap()
    }

    /// The ballot fails with `code` and mentions `cause`, and what this reviewer sees of the approval stays as it was.
    #[track_caller]
    pub fn assert_turned_down(&self, ballot: Ballot, code: Code, cause: &str) {
        let seen = || self.get(&ballot.id).map_err(|status| status.code());
        let before = seen();
        assert_status(self.resolve(ballot.clone()), code, cause);
        assert_eq!(seen(), before);
    }

    pub fn create_grant(&self, grant: pb::Grant) -> Result<pb::Grant, Status> {
        let request = pb::CreateGrantRequest { grant: Some(grant) };
        Ok(self.rpc(request, async |client, request| client.create_grant(request).await)?.grant.unwrap())
    }

    #[track_caller]
    pub fn grant(&self, call: &Call, terms: Terms) -> pb::Grant {
        self.create_grant(call.grant(terms)).unwrap()
    }

    /// For any arguments, and for these ask rules too.
    #[track_caller]
    pub fn grant_rules(&self, call: &Call, rule_ids: &[&str]) -> pb::Grant {
        let rule_ids = rule_ids.iter().map(ToString::to_string).collect();
        self.create_grant(pb::Grant { rule_ids, ..call.grant(Terms::TOOL) }).unwrap()
    }

    pub fn list_grants(&self, request: pb::ListGrantsRequest) -> Result<pb::ListGrantsResponse, Status> {
        self.rpc(request, async |client, request| client.list_grants(request).await)
    }

    /// The first page.
    #[track_caller]
    pub fn grants(&self) -> Vec<pb::Grant> {
        self.list_grants(Default::default()).unwrap().grants
    }

    /// The first page.
    #[track_caller]
    pub fn decisions(&self, request: pb::SearchDecisionsRequest) -> Vec<pb::Decision> {
        self.rpc(request, async |client, request| client.search_decisions(request).await).unwrap().decisions
    }

    pub fn revoke(&self, id: &str) -> Result<pb::RevokeGrantResponse, Status> {
        self.rpc(pb::RevokeGrantRequest { id: id.into() }, async |client, request| client.revoke_grant(request).await)
    }

    pub fn vote(&self, id: &str, approve: bool, reason: &str) -> Result<Approval, Status> {
        self.resolve(pb::ResolveApprovalRequest { id: id.into(), approve, reason: reason.into(), ..Default::default() })
    }

    #[track_caller]
    pub fn approve(&self, id: &str) -> Approval {
        self.vote(id, true, "").unwrap()
    }

    #[track_caller]
    pub fn refuse(&self, id: &str, reason: &str) -> Approval {
        self.vote(id, false, reason).unwrap()
    }

    #[track_caller]
    pub fn state(&self, id: &str) -> ApprovalState {
        self.get(id).unwrap().state()
    }

    /// The ids on the first page of pending approvals.
    #[track_caller]
    pub fn pending(&self) -> Vec<String> {
        self.list(Default::default()).unwrap().approvals.into_iter().map(|approval| approval.id).collect()
    }

    /// Waits until an approval is pending, and returns its id.
    #[track_caller]
    pub fn next_pending(&self) -> String {
        eventually(|| self.pending().pop().ok_or_else(|| "nothing is pending".to_owned()))
    }
}
