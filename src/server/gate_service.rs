//! GateService: what agents call.

use tonic::{Request, Response, Status};

use super::{
    auth, deadline,
    proto::{self, gate_service_server::GateService},
    wire,
};
use crate::gate::{Gate, Judged};

/// Larger arguments are read and judged on another thread, where they hold up no other check.
const QUICK_BYTES: usize = 16 << 10;

pub struct Agents {
    pub gate: Gate,
    pub max_json_depth: usize,
}

#[tonic::async_trait]
impl GateService for Agents {
    async fn check_tool_call(
        &self,
        request: Request<proto::CheckToolCallRequest>,
    ) -> Result<Response<proto::CheckToolCallResponse>, Status> {
        let (metadata, _, request) = request.into_parts();
        let policy = self.gate.policy.load_full();
        auth::check_agent(&policy, &request.agent, &metadata)?;
        let deadline = deadline::of(request.wait, &metadata)?;
        let (bytes, max_depth) = (request.arguments_json.len(), self.max_json_depth);
        let judged =
            aside_if_large(bytes, move || Ok(Judged::new(wire::read_call(request, max_depth)?.into(), policy)));
        Ok(Response::new(self.gate.check(judged.await?, deadline).await?.into()))
    }
}

async fn aside_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T, Status> + Send + 'static,
) -> Result<T, Status> {
    if bytes <= QUICK_BYTES {
        return work();
    }
    tokio::task::spawn_blocking(work).await.map_err(|_| Status::internal("the call could not be judged"))?
}
