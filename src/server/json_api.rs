//! ReviewService's approvals over plain HTTP, for scripts. It takes bearer tokens and never a cookie.

use axum::{
    Router,
    body::Bytes,
    extract::{
        DefaultBodyLimit, Path, Query, State,
        rejection::{BytesRejection, PathRejection, QueryRejection},
    },
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tonic::{Code, Request, Status, metadata::MetadataMap};

use super::{auth::bearer, review_service::Reviews, settings::above_zero};
use crate::api::invalid;
use crate::api::json;
use crate::api::proto::{self, review_service_server::ReviewService};

use crate::{review, text::visible_json};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Filter {
    state: review::State,
    agent: String,
    session: String,
    page_size: u32,
    page_token: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer<'a> {
    approve: bool,
    #[serde(default)]
    reason: String,
    #[serde(default, borrow, deserialize_with = "as_written")]
    values: &'a str,
    #[serde(default, borrow, deserialize_with = "as_written")]
    result: &'a str,
    remember: Option<Remember>,
    #[serde(default)]
    revision: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Remember {
    any_arguments: bool,
    any_session: bool,
    lifetime: Option<String>,
    max_uses: u32,
}

fn as_written<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<&'de str, D::Error> {
    <&RawValue>::deserialize(deserializer).map(RawValue::get)
}

pub fn router(reviews: Reviews) -> Router {
    Router::new()
        .route("/api/v1/approvals", get(list).fallback(unknown))
        .route("/api/v1/approvals/{id}", get(show).fallback(unknown))
        .route("/api/v1/approvals/{id}/answer", post(answer).fallback(unknown))
        .route("/api/{*rest}", any(unknown))
        .layer(DefaultBodyLimit::max(reviews.door.desk.limits.bytes))
        .with_state(reviews)
}

async fn list(
    State(reviews): State<Reviews>,
    headers: HeaderMap,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Reply {
    let request = admit(&reviews, headers, || {
        let Query(Filter { state, agent, session, page_size, page_token }) = filter.map_err(invalid)?;
        let state = proto::ApprovalState::from(state).into();
        Ok(proto::ListApprovalsRequest { state, agent, session, page_size, page_token })
    })?;
    let page = reviews.list_approvals(request).await?.into_inner();
    let approvals: Vec<_> = page.approvals.iter().map(json::approval).collect();
    Ok(respond(StatusCode::OK, &json!({"approvals": approvals, "next_page_token": page.next_page_token})))
}

async fn show(State(reviews): State<Reviews>, headers: HeaderMap, id: Id) -> Reply {
    let request = admit(&reviews, headers, || Ok(proto::GetApprovalRequest { id: id.map_err(invalid)?.0 }))?;
    let approval = reviews.get_approval(request).await?.into_inner().approval.unwrap_or_default();
    Ok(respond(StatusCode::OK, &json::approval(&approval)))
}

async fn answer(
    State(reviews): State<Reviews>,
    headers: HeaderMap,
    id: Id,
    body: Result<Bytes, BytesRejection>,
) -> Reply {
    let request = admit(&reviews, headers, || {
        let body = body.map_err(|_| invalid("the body is cut short, or larger than `--max-request-size`"))?;
        read_answer(id.map_err(invalid)?.0, &body)
    })?;
    let approval = reviews.resolve_approval(request).await?.into_inner().approval.unwrap_or_default();
    Ok(respond(StatusCode::OK, &json::approval(&approval)))
}

/// gRPC's own fallback would answer 200, which a script takes for success.
async fn unknown() -> Refusal {
    Refusal(Status::not_found(
        "no such request; use GET /api/v1/approvals, GET /api/v1/approvals/ID or POST /api/v1/approvals/ID/answer",
    ))
}

/// The token is checked before the message is read.
fn admit<T>(
    reviews: &Reviews,
    headers: HeaderMap,
    read: impl FnOnce() -> Result<T, Status>,
) -> Result<Request<T>, Status> {
    let metadata = MetadataMap::from_headers(headers);
    reviews.door.identify(bearer(&metadata))?;
    Ok(Request::from_parts(metadata, Default::default(), read()?))
}

fn read_answer(id: String, body: &[u8]) -> Result<proto::ResolveApprovalRequest, Status> {
    let unreadable = |cause: String| invalid(format!("expected a body such as {{\"approve\": true}}: {cause}"));
    // serde would take `[true]` for the same thing.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(unreadable("this is not a JSON object".into()));
    }
    let Answer { approve, reason, values, result, remember, revision } =
        serde_json::from_slice(body).map_err(|error| unreadable(error.to_string()))?;
    let terms = |Remember { any_arguments, any_session, lifetime, max_uses }| -> Result<_, Status> {
        let lifetime =
            lifetime.as_deref().map(above_zero).transpose().map_err(|it| invalid(format!("`lifetime`: {it}")))?;
        let lifetime = lifetime.map(TryInto::try_into).transpose().map_err(|_| invalid("`lifetime` is too long"))?;
        Ok(proto::GrantTerms { any_arguments, any_session, lifetime, max_uses })
    };
    let (values_json, result_json, remember) = (values.into(), result.into(), remember.map(terms).transpose()?);
    Ok(proto::ResolveApprovalRequest { id, approve, reason, values_json, result_json, remember, revision })
}

type Id = Result<Path<String>, PathRejection>;
type Reply = Result<Response, Refusal>;

struct Refusal(Status);

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, code) = match self.0.code() {
            Code::InvalidArgument => (StatusCode::BAD_REQUEST, "invalid_argument"),
            Code::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
            Code::PermissionDenied => (StatusCode::FORBIDDEN, "permission_denied"),
            Code::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            Code::FailedPrecondition => (StatusCode::CONFLICT, "failed_precondition"),
            Code::Aborted => (StatusCode::CONFLICT, "aborted"),
            Code::ResourceExhausted => (StatusCode::TOO_MANY_REQUESTS, "resource_exhausted"),
            _ => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        };
        respond(status, &json!({"error": self.0.message(), "code": code}))
    }
}

fn respond(status: StatusCode, body: &Value) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, format!("{}\n", visible_json(&body.to_string()))).into_response()
}
