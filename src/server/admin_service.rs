//! AdminService: what operators call.

use tonic::{Request, Response, Status};

use super::auth::{Door, bearer};
use crate::api::proto::{self, admin_service_server::AdminService};
use crate::api::{self, Reply};

use crate::{
    policy::Target,
    review::{Clearing, Failing, NewOverride, Which},
    store::Stored,
    text::quoted,
};

pub struct Admins(pub Door);

impl Admins {
    /// The operator's name, and the message.
    fn admit<T>(&self, request: Request<T>) -> Result<(String, T), Status> {
        let name = self.0.identify(bearer(request.metadata()))?;
        if !self.0.desk.policy.load().reviewers.is_admin(&name) {
            let message = format!("only `owner` and the group `admin` may do this, and {} is neither", quoted(&name));
            return Err(Status::permission_denied(message));
        }
        Ok((name, request.into_inner()))
    }

    fn overrides(&self) -> Vec<proto::Override> {
        self.0.desk.active_policy().overrides.all().cloned().map(Into::into).collect()
    }
}

#[tonic::async_trait]
impl AdminService for Admins {
    async fn require_approval(
        &self,
        request: Request<proto::RequireApprovalRequest>,
    ) -> Reply<proto::RequireApprovalResponse> {
        let (operator, request) = self.admit(request)?;
        let (target, risk) = api::read_requirement(request.requirement)?;
        let new = NewOverride { target, risk, reason: request.reason, lifetime: api::read_lifetime(request.lifetime)? };
        let entry = self.0.desk.set_override(operator, new).await?;
        Ok(Response::new(proto::RequireApprovalResponse { r#override: Some(entry.into()) }))
    }

    async fn lift_requirement(
        &self,
        request: Request<proto::LiftRequirementRequest>,
    ) -> Reply<proto::LiftRequirementResponse> {
        let (operator, proto::LiftRequirementRequest { tool, agent }) = self.admit(request)?;
        self.0.desk.remove_overrides(operator, Which::Target(Target::Require { tool, agent })).await?;
        Ok(Response::new(proto::LiftRequirementResponse {}))
    }

    async fn freeze(&self, request: Request<proto::FreezeRequest>) -> Reply<proto::FreezeResponse> {
        let (operator, request) = self.admit(request)?;
        let (target, lifetime) = (api::read_scope(request.scope)?, api::read_lifetime(request.lifetime)?);
        let new = NewOverride { target, risk: None, reason: request.reason, lifetime };
        let entry = self.0.desk.set_override(operator, new).await?;
        Ok(Response::new(proto::FreezeResponse { r#override: Some(entry.into()) }))
    }

    async fn thaw(&self, request: Request<proto::ThawRequest>) -> Reply<proto::ThawResponse> {
        let (operator, request) = self.admit(request)?;
        self.0.desk.remove_overrides(operator, Which::Target(api::read_scope(request.scope)?)).await?;
        Ok(Response::new(proto::ThawResponse {}))
    }

    async fn list_overrides(
        &self,
        request: Request<proto::ListOverridesRequest>,
    ) -> Reply<proto::ListOverridesResponse> {
        self.admit(request)?;
        Ok(Response::new(proto::ListOverridesResponse { overrides: self.overrides() }))
    }

    async fn clear_overrides(
        &self,
        request: Request<proto::ClearOverridesRequest>,
    ) -> Reply<proto::ClearOverridesResponse> {
        let (operator, proto::ClearOverridesRequest { id }) = self.admit(request)?;
        let which = if id.is_empty() { Which::Requirements } else { Which::Id(id) };
        let overrides_cleared = api::count(self.0.desk.remove_overrides(operator, which).await?);
        Ok(Response::new(proto::ClearOverridesResponse { overrides_cleared }))
    }

    async fn reset_session(&self, request: Request<proto::ResetSessionRequest>) -> Reply<proto::ResetSessionResponse> {
        let (operator, proto::ResetSessionRequest { agent, session }) = self.admit(request)?;
        let cleared = self.0.desk.clear(agent, session, Clearing::Reset(operator)).await?;
        Ok(Response::new(proto::ResetSessionResponse {
            grants_dropped: api::count(cleared.grants_dropped),
            approvals_cancelled: api::count(cleared.approvals_cancelled),
        }))
    }

    async fn get_status(&self, request: Request<proto::GetStatusRequest>) -> Reply<proto::GetStatusResponse> {
        self.admit(request)?;
        let desk = &self.0.desk;
        let counts = desk.store.transact(|tx| -> Stored<_> { Ok((tx.pending()?.count, tx.grant_count()?)) });
        let (pending_approvals, grants) = counts.await?;
        let failing = |Failing { channel, error, since }| proto::FailingChannel {
            channel,
            error,
            start_time: Some(api::timestamp(since)),
        };
        let last_load = desk.last_load.lock().clone();
        Ok(Response::new(proto::GetStatusResponse {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            policy_version: desk.policy.load().version.to_string(),
            load_time: Some(api::timestamp(last_load.time)),
            reload_error: last_load.error.unwrap_or_default(),
            pending_approvals,
            grants,
            overrides: self.overrides(),
            failing_channels: desk.health.failing().into_iter().map(failing).collect(),
        }))
    }
}
