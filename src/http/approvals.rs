//! ReviewService's approvals over plain HTTP, for scripts. It takes bearer tokens and never a cookie.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::{
        DefaultBodyLimit, Path, Query, State,
        rejection::{BytesRejection, PathRejection, QueryRejection},
    },
    http::{HeaderMap, StatusCode},
    middleware,
    routing::{any, get, post},
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tonic::Status;

use super::reply::{Failure, Reply, openapi, respond};
use crate::{
    api::{self, invalid, json, proto::GrantTerms},
    engine::{Engine, Error},
    model::{self, NewVote, Principal},
    store,
    time::above_zero,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Filter {
    state: model::State,
    agent: String,
    session: String,
    page_size: u32,
    page_token: String,
}

#[derive(Serialize)]
struct Listed<'a> {
    approvals: Vec<json::Approval<'a>>,
    next_page_token: String,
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
    similar: bool,
    until_revoked: bool,
    patterns: Vec<String>,
}

fn as_written<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<&'de str, D::Error> {
    <&RawValue>::deserialize(deserializer).map(RawValue::get)
}

pub fn router(engine: Arc<Engine>) -> Router {
    Router::new()
        .route("/api/v1/approvals", get(list).fallback(unknown))
        .route("/api/v1/approvals/{id}", get(show).fallback(unknown))
        .route("/api/v1/approvals/{id}/answer", post(answer).fallback(unknown))
        .route("/api/v1/decisions", get(super::decisions::search).fallback(unknown))
        .route("/api/v1/openapi.json", get(openapi).fallback(unknown))
        .route("/api/{*rest}", any(unknown))
        .layer(middleware::from_fn_with_state(engine.clone(), super::origins::let_listed_pages_in))
        .layer(DefaultBodyLimit::max(engine.settings.max_request_bytes))
        .with_state(engine)
}

async fn list(
    State(engine): State<Arc<Engine>>,
    headers: HeaderMap,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Reply {
    let principal = admit(&engine, &headers).await?;
    let Query(Filter { state, agent, session, page_size, page_token }) = filter.map_err(invalid)?;
    let query = store::Query { state, ..api::read_query(agent, session, page_size, &page_token)? };
    let page = engine.approvals(&principal, query).await?;
    let approvals: Vec<_> = page.items.into_iter().map(Into::into).collect();
    let next_page_token = page.next.map(|position| position.to_string()).unwrap_or_default();
    Ok(respond(StatusCode::OK, &Listed { approvals: approvals.iter().map(json::approval).collect(), next_page_token }))
}

async fn show(State(engine): State<Arc<Engine>>, headers: HeaderMap, id: Id) -> Reply {
    let item = engine.approval(&admit(&engine, &headers).await?, &id.map_err(invalid)?).await?;
    Ok(respond(StatusCode::OK, &json::approval(&item.into())))
}

async fn answer(
    State(engine): State<Arc<Engine>>,
    headers: HeaderMap,
    id: Id,
    body: Result<Bytes, BytesRejection>,
) -> Reply {
    let principal = admit(&engine, &headers).await?;
    let body = body.map_err(|_| {
        invalid("the body is cut short, or larger than `--max-request-size` or the rest of `--max-buffered-size`")
    })?;
    let item = match engine.vote(&principal, read_vote(id.map_err(invalid)?.0, &body)?).await {
        Err(Error::TooLarge(cause)) => Err(invalid(cause))?,
        outcome => outcome?,
    };
    Ok(respond(StatusCode::OK, &json::approval(&item.into())))
}

/// gRPC's own fallback would answer 200, which a script takes for success.
async fn unknown() -> Failure {
    Failure::from(Status::not_found(
        "no such request; use GET /api/v1/approvals, GET /api/v1/approvals/ID, POST /api/v1/approvals/ID/answer or GET /api/v1/decisions",
    ))
}

/// The engine checks the principal again. This check keeps a stranger from learning whether a request is valid.
pub(super) async fn admit(engine: &Engine, headers: &HeaderMap) -> Result<Principal, Error> {
    let principal = engine.authenticate(api::bearer(headers)).await?;
    engine.admit_person(&principal).map(|_| principal)
}

fn read_vote(approval_id: String, body: &[u8]) -> Result<NewVote, Status> {
    let unreadable = |cause: String| invalid(format!("expected a body such as {{\"approve\": true}}: {cause}"));
    // serde would take `[true]` for the same thing.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(unreadable("this is not a JSON object".into()));
    }
    let Answer { approve, reason, values, result, remember, revision } =
        serde_json::from_slice(body).map_err(|error| unreadable(error.to_string()))?;
    let patterns = api::read_patterns(remember.as_ref().map_or(&[], |remember| &remember.patterns))?;
    let terms = |Remember { any_arguments, any_session, lifetime, max_uses, similar, until_revoked, patterns: _ }| {
        let lifetime =
            lifetime.as_deref().map(above_zero).transpose().map_err(|it| invalid(format!("`lifetime`: {it}")))?;
        let lifetime = lifetime.map(TryInto::try_into).transpose().map_err(|_| invalid("`lifetime` is too long"))?;
        api::read_terms(GrantTerms { any_arguments, any_session, lifetime, max_uses, similar, until_revoked })
    };
    let (values_json, result_json, remember) = (values.into(), result.into(), remember.map(terms).transpose()?);
    Ok(NewVote { approval_id, approve, reason, values_json, result_json, remember, patterns, revision })
}

type Id = Result<Path<String>, PathRejection>;
