//! ReviewService's search of decisions over plain HTTP.

use std::sync::Arc;

use axum::{
    extract::{Query, State, rejection::QueryRejection},
    http::{HeaderMap, StatusCode},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    approvals::admit,
    reply::{Reply, respond},
};
use crate::{
    api::{self, invalid, json, proto},
    engine::Engine,
    model::Verdict,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    start_time: Option<String>,
    end_time: Option<String>,
    agent: String,
    user: String,
    tool: String,
    rule_id: String,
    reviewer: String,
    verdict: Option<Verdict>,
    page_size: u32,
    page_token: String,
}

pub async fn search(
    State(engine): State<Arc<Engine>>,
    headers: HeaderMap,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Reply {
    let principal = admit(&engine, &headers).await?;
    let Query(Filter { start_time, end_time, agent, user, tool, rule_id, reviewer, verdict, page_size, page_token }) =
        filter.map_err(invalid)?;
    let time = |text: Option<String>| text.map(|text| text.parse().map(api::timestamp).map_err(invalid)).transpose();
    let (start_time, end_time) = (time(start_time)?, time(end_time)?);
    let verdict = verdict.map(proto::Verdict::from).unwrap_or_default().into();
    let request = proto::SearchDecisionsRequest {
        start_time,
        end_time,
        agent,
        user,
        tool,
        rule_id,
        reviewer,
        verdict,
        page_size,
        page_token,
    };
    let page: proto::SearchDecisionsResponse =
        engine.search_decisions(&principal, api::read_search(request)?).await?.into();
    let decisions: Vec<_> = page.decisions.iter().map(json::stored_decision).collect();
    Ok(respond(StatusCode::OK, &json!({"decisions": decisions, "next_page_token": page.next_page_token})))
}
