//! AdminService: what operators call.

use std::sync::Arc;

use tonic::{Request, Response, Status};

use super::from_reviewer;
use crate::{
    api::{
        self, Reply,
        proto::{self, admin_service_server::AdminService},
    },
    engine::{Engine, FailingChannel, NewOverride, Which},
    model::{DaemonStatus, Principal},
    policy::Target,
};

pub struct Admins(pub Arc<Engine>);

impl Admins {
    /// The engine checks the principal again. This check keeps others from learning whether a message is valid.
    async fn admit<T>(&self, request: Request<T>) -> Result<(Principal, T), Status> {
        let (principal, message) = from_reviewer(&self.0, request).await?;
        self.0.admit_admin(&principal)?;
        Ok((principal, message))
    }
}

#[tonic::async_trait]
impl AdminService for Admins {
    async fn require_approval(
        &self,
        request: Request<proto::RequireApprovalRequest>,
    ) -> Reply<proto::RequireApprovalResponse> {
        let (operator, request) = self.admit(request).await?;
        let (target, risk) = api::read_requirement(request.requirement)?;
        let new = NewOverride { target, risk, reason: request.reason, lifetime: api::read_lifetime(request.lifetime)? };
        let entry = self.0.set_override(&operator, new).await?;
        Ok(Response::new(proto::RequireApprovalResponse { r#override: Some(entry.into()) }))
    }

    async fn lift_requirement(
        &self,
        request: Request<proto::LiftRequirementRequest>,
    ) -> Reply<proto::LiftRequirementResponse> {
        let (operator, proto::LiftRequirementRequest { tool, agent }) = self.admit(request).await?;
        self.0.remove_overrides(&operator, Which::Target(Target::Require { tool, agent })).await?;
        Ok(Response::new(proto::LiftRequirementResponse {}))
    }

    async fn freeze(&self, request: Request<proto::FreezeRequest>) -> Reply<proto::FreezeResponse> {
        let (operator, request) = self.admit(request).await?;
        let (target, lifetime) = (api::read_scope(request.scope)?, api::read_lifetime(request.lifetime)?);
        let new = NewOverride { target, risk: None, reason: request.reason, lifetime };
        let entry = self.0.set_override(&operator, new).await?;
        Ok(Response::new(proto::FreezeResponse { r#override: Some(entry.into()) }))
    }

    async fn thaw(&self, request: Request<proto::ThawRequest>) -> Reply<proto::ThawResponse> {
        let (operator, request) = self.admit(request).await?;
        self.0.remove_overrides(&operator, Which::Target(api::read_scope(request.scope)?)).await?;
        Ok(Response::new(proto::ThawResponse {}))
    }

    async fn list_overrides(
        &self,
        request: Request<proto::ListOverridesRequest>,
    ) -> Reply<proto::ListOverridesResponse> {
        let overrides = self.0.overrides(&from_reviewer(&self.0, request).await?.0)?;
        Ok(Response::new(proto::ListOverridesResponse { overrides: overrides.into_iter().map(Into::into).collect() }))
    }

    async fn clear_overrides(
        &self,
        request: Request<proto::ClearOverridesRequest>,
    ) -> Reply<proto::ClearOverridesResponse> {
        let (operator, proto::ClearOverridesRequest { id }) = self.admit(request).await?;
        let which = if id.is_empty() { Which::Requirements } else { Which::Id(id) };
        let overrides_cleared = api::count(self.0.remove_overrides(&operator, which).await?);
        Ok(Response::new(proto::ClearOverridesResponse { overrides_cleared }))
    }

    async fn reset_session(&self, request: Request<proto::ResetSessionRequest>) -> Reply<proto::ResetSessionResponse> {
        let (operator, proto::ResetSessionRequest { agent, session }) = self.admit(request).await?;
        let cleared = self.0.reset_session(&operator, agent, session).await?;
        Ok(Response::new(proto::ResetSessionResponse {
            grants_dropped: api::count(cleared.grants_dropped),
            approvals_cancelled: api::count(cleared.approvals_cancelled),
        }))
    }

    async fn get_status(&self, request: Request<proto::GetStatusRequest>) -> Reply<proto::GetStatusResponse> {
        let operator = from_reviewer(&self.0, request).await?.0;
        let (grants, status) = (self.0.grant_count(&operator).await?, self.0.status(&operator)?);
        let failing = |FailingChannel { channel, error, since }| proto::FailingChannel {
            channel,
            error,
            start_time: Some(api::timestamp(since)),
        };
        let daemon = |DaemonStatus { name, version, policy_version, reload_error, seen_time }| proto::Daemon {
            name,
            version,
            policy_version,
            reload_error,
            seen_time: Some(api::timestamp(seen_time)),
        };
        Ok(Response::new(proto::GetStatusResponse {
            daemons: self.0.daemons(&operator).await?.into_iter().map(daemon).collect(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            policy_version: status.policy_version.to_string(),
            load_time: Some(api::timestamp(status.last_load.time)),
            reload_error: status.last_load.errors.join(" | "),
            pending_approvals: self.0.pending_count(&operator).await?,
            grants,
            overrides: status.overrides.into_iter().map(Into::into).collect(),
            failing_channels: status.failing.into_iter().map(failing).collect(),
        }))
    }
}
