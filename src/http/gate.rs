//! GateService as JSON. Each request becomes the RPC's own message, and goes to the service that answers gRPC.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::Request,
    http::StatusCode,
    middleware::{self, Next},
    routing::{MethodRouter, get, post},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::timeout;
use tonic::{Code, Extensions, Status, metadata::MetadataMap};

use super::reply::{Failure, Reply, openapi, respond};
use crate::{
    api::{
        self, invalid,
        proto::{self, Verdict, gate_service_server::GateService},
        web::check_is_from_a_program,
    },
    engine::in_turn,
};

const LONGEST_UPLOAD: Duration = Duration::from_secs(60);
const LONGEST_DISCARD: Duration = Duration::from_secs(20);
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn router<G: GateService>(gate: &Arc<G>, most_bytes: usize, allowed_hosts: Arc<[String]>) -> Router {
    // A third argument names the request, if it can wait for a person.
    macro_rules! rpc {
        ($method:ident, $status:expr $(, $wait:ident)?) => {{
            let gate = gate.clone();
            let call = move |#[allow(unused_mut, reason = "only some requests wait")] mut request: tonic::Request<_>| {
                $(no_wait_by_default(&mut request, |message: &mut proto::$wait| &mut message.wait);)?
                let gate = gate.clone();
                async move { gate.$method(request).await }
            };
            route(most_bytes, call, $status)
        }};
    }
    let guard = move |request: Request, next: Next| {
        let checked = check_is_from_a_program(&request, &allowed_hosts);
        async move {
            checked.map_err(|(status, why)| Failure::with_status(status, why))?;
            Reply::Ok(next.run(request).await)
        }
    };
    Router::new()
        .route("/api/v1/check", rpc!(check_tool_call, |it| status_of(it.verdict()), CheckToolCallRequest))
        .route("/api/v1/plan", rpc!(check_plan, |it| status_of(it.verdict()), CheckPlanRequest))
        .route("/api/v1/ask", rpc!(ask_human, |it| status_of(it.verdict()), AskHumanRequest))
        .route("/api/v1/content", rpc!(check_content, |it| status_of(it.verdict())))
        .route("/api/v1/describe", rpc!(describe_policy, |_| StatusCode::OK))
        .route("/api/v1/paths", rpc!(list_paths, |_| StatusCode::OK))
        .route("/api/v1/outcome", rpc!(report_outcome, |_| StatusCode::OK))
        .route("/api/v1/approval-state", rpc!(get_approval_state, |_| StatusCode::OK))
        .route("/api/v1/clear", rpc!(clear_approvals, |_| StatusCode::OK))
        .route("/api/v1/openapi.json", get(openapi))
        .method_not_allowed_fallback(async || {
            Failure::with_status(StatusCode::METHOD_NOT_ALLOWED, "this takes another method; see the `Allow` header")
        })
        .fallback(async || Failure::from(Status::not_found("no such request; GET /api/v1/openapi.json lists them")))
        .layer(middleware::from_fn(guard))
}

/// Only a plain allow is a success, so that `curl --fail` never lets through a call that was changed or is pending.
fn status_of(verdict: Verdict) -> StatusCode {
    match verdict {
        Verdict::Allow => StatusCode::OK,
        Verdict::Deny => StatusCode::FORBIDDEN,
        _ => StatusCode::CONFLICT,
    }
}

/// HTTP has no deadline. A caller that has timed out behind a proxy would go on waiting, and use up a yes.
fn no_wait_by_default<T>(request: &mut tonic::Request<T>, wait: fn(&mut T) -> &mut Option<prost_types::Duration>) {
    wait(request.get_mut()).get_or_insert_default();
}

fn route<T, U, F>(
    most_bytes: usize,
    call: impl Fn(tonic::Request<T>) -> F + Clone + Send + Sync + 'static,
    status: fn(&U) -> StatusCode,
) -> MethodRouter
where
    T: DeserializeOwned + Send + 'static,
    U: Serialize + 'static,
    F: Future<Output = api::Reply<U>> + Send,
{
    post(move |request: Request| async move {
        let (parts, body) = request.into_parts();
        let (metadata, message) = (MetadataMap::from_headers(parts.headers), read(body, most_bytes).await?);
        let answer = call(tonic::Request::from_parts(metadata, Extensions::new(), message)).await?.into_inner();
        Reply::Ok(respond(status(&answer), &answer))
    })
}

async fn receive(mut body: Body, most_bytes: usize) -> Result<Bytes, Failure> {
    let late = |_| Failure::with_status(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time");
    let error = match timeout(LONGEST_UPLOAD, Limited::new(&mut body, most_bytes).collect()).await.map_err(late)? {
        Ok(whole) => return Ok(whole.to_bytes()),
        Err(error) => error,
    };
    let _ = timeout(LONGEST_DISCARD, discard(body)).await;
    if error.is::<LengthLimitError>() {
        return Err(Failure::with_status(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body is larger than `--max-request-size`",
        ));
    }
    Err(Status::try_from_error(error).unwrap_or_else(|_| invalid("the body is cut short")).into())
}

/// Reads the rest of a refused body. A client that is still sending would otherwise get a reset, and not the refusal.
async fn discard(mut body: Body) {
    let is_for_size = |status: Status| matches!(status.code(), Code::OutOfRange | Code::ResourceExhausted);
    while let Some(frame) = body.frame().await {
        if frame.is_err_and(|error| !Status::try_from_error(error.into()).is_ok_and(is_for_size)) {
            break;
        }
    }
}

async fn read<T: DeserializeOwned + Send + 'static>(body: Body, most_bytes: usize) -> Result<T, Failure> {
    let bytes = receive(body, most_bytes).await?;
    let parse = |json: &[u8]| match json.strip_prefix(BYTE_ORDER_MARK).unwrap_or(json).trim_ascii_start() {
        // serde would take a list for the fields in their order.
        object @ [b'{', ..] => serde_json::from_slice(object).map_err(|error| error.to_string()),
        _ => Err("it is not a JSON object in UTF-8".into()),
    };
    let parsed = in_turn(bytes.len(), move || parse(&bytes)).await?;
    Ok(parsed.map_err(|cause| invalid(format!("the body cannot be read: {cause}")))?)
}
