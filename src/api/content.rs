//! Translates the messages of CheckContent.

use tonic::Status;

use super::{invalid, proto};
use crate::{
    call::{Call, Caller},
    policy::{Content, Stage},
};

pub fn read_content(request: proto::CheckContentRequest, _max_depth: usize) -> Result<Content, Status> {
    let proto::CheckContentRequest { stage, text, agent, session, tool, server } = request;
    let stage = match proto::Stage::try_from(stage) {
        Ok(proto::Stage::Input) => Stage::Input,
        Ok(proto::Stage::Output) => Stage::Output,
        Ok(proto::Stage::Result) => Stage::Result,
        _ => return Err(invalid("`stage` must be STAGE_INPUT, STAGE_OUTPUT or STAGE_RESULT")),
    };
    let source = Call { tool, server, caller: Caller { agent, session, ..Caller::default() }, ..Call::default() };
    Ok(Content { stage, text, source })
}
