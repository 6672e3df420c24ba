//! Reads the request of CheckContent. An error never quotes the content, which no guard has seen yet.

use std::sync::Arc;

use tonic::Status;

use super::{invalid, proto};
use crate::{
    call::{Call, Caller, parse_value},
    policy::{Content, Stage},
};

/// A tool's result may nest deeper than a call's arguments.
const CONTENT_DEPTH: usize = 120;

/// `text` has been taken out of the request.
pub fn read_content(request: &proto::CheckContentRequest, text: Arc<String>) -> Result<Content, Status> {
    let proto::CheckContentRequest { stage, is_json, agent, session, tool, server, text: _ } = request.clone();
    let stage = match proto::Stage::try_from(stage) {
        Ok(proto::Stage::Input) => Stage::Input,
        Ok(proto::Stage::Output) => Stage::Output,
        Ok(proto::Stage::Result) => Stage::Result,
        _ => return Err(invalid("`stage` must be input, output or result")),
    };
    let json = is_json.then(|| parse_value(&text, CONTENT_DEPTH)).transpose().map_err(|_| {
        invalid(format!(
            "`text` must be one JSON value in valid Unicode, at most {CONTENT_DEPTH} deep, with no repeated key"
        ))
    })?;
    let source = Call { tool, server, caller: Caller { agent, session, ..Caller::default() }, ..Call::default() };
    Ok(Content { stage, text, json, source })
}
