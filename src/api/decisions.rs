//! The messages with which stored decisions are searched.

use tonic::Status;

use super::{invalid, proto, read_query, review::read_time, timestamp};
use crate::{
    model::{Record, Tag},
    store::{
        Page,
        search::{Cursor, RecordSearch},
    },
};

pub fn read_search(request: proto::SearchDecisionsRequest) -> Result<RecordSearch, Status> {
    let proto::SearchDecisionsRequest { agent, user, tool, rule_id, reviewer, page_token, .. } = request;
    let verdict = proto::Verdict::read(request.verdict, "verdict")?.map(|it| it.to_string()).unwrap_or_default();
    let wanted = [Tag::Agent, Tag::User, Tag::Tool, Tag::Rule, Tag::Reviewer, Tag::Verdict];
    let wanted = wanted.into_iter().zip([agent, user, tool, rule_id, reviewer, verdict]);
    let after = (!page_token.is_empty()).then(|| page_token.parse()).transpose();
    Ok(RecordSearch {
        start: read_time(request.start_time),
        end: request.end_time.map(|time| read_time(Some(time))),
        tags: wanted.filter(|(_, value)| !value.is_empty()).map(|(tag, value)| tag.with(&value)).collect(),
        text: String::new(),
        audience: None,
        after: after.map_err(|_| invalid("`page_token` is not one that this service gave"))?,
        size: read_query(String::new(), String::new(), request.page_size, "")?.size,
    })
}

impl From<Page<Record, Cursor>> for proto::SearchDecisionsResponse {
    fn from(Page { items, next }: Page<Record, Cursor>) -> Self {
        let next_page_token = next.map(|cursor| cursor.to_string()).unwrap_or_default();
        Self { decisions: items.into_iter().map(Into::into).collect(), next_page_token }
    }
}

impl From<Record> for proto::Decision {
    fn from(record: Record) -> Self {
        Self {
            decision_id: record.decision_id,
            time: Some(timestamp(record.time)),
            kind: record.kind.to_string(),
            agent: record.agent,
            session: record.session,
            user: record.user,
            tool: record.tool,
            arguments: record.arguments,
            verdict: proto::Verdict::from(record.verdict).into(),
            cause: proto::Cause::from(record.cause).into(),
            reason: record.reason,
            rule_ids: record.rule_ids.iter().map(ToString::to_string).collect(),
            approval_id: record.approval_id.unwrap_or_default(),
            grant_id: record.grant_id.unwrap_or_default(),
            votes: record.votes.into_iter().map(Into::into).collect(),
            approved_by: record.approved_by,
            result: record.result.map(proto::RunResult::from).unwrap_or_default().into(),
            daemon: record.daemon,
            policy_version: record.policy_version.to_string(),
        }
    }
}
