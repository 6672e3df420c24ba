//! The messages of admin.proto.

use tonic::Status;

use super::{
    invalid,
    proto::{self, r#override::Kind, scope},
    timestamp,
};
use crate::{
    call::Risk,
    policy::{Override, Target},
};

pub fn read_requirement(requirement: Option<proto::Requirement>) -> Result<(Target, Option<Risk>), Status> {
    let proto::Requirement { tool, agent, risk } = requirement.unwrap_or_default();
    Ok((Target::Require { tool, agent }, proto::Risk::read(risk, "risk")?))
}

pub fn read_scope(scope: Option<proto::Scope>) -> Result<Target, Status> {
    match scope.and_then(|scope| scope.target) {
        Some(scope::Target::Everything(true)) => Ok(Target::FreezeEverything),
        Some(scope::Target::Agent(agent)) => Ok(Target::FreezeAgent { agent }),
        Some(scope::Target::Session(proto::Session { agent, session })) => Ok(Target::FreezeSession { agent, session }),
        _ => Err(invalid("the `scope` is empty; set `everything`, `agent` or `session`")),
    }
}

impl From<Override> for proto::Override {
    fn from(Override { id, target, risk, reason, reviewer, create_time, expire_time }: Override) -> Self {
        let freeze = |target| Kind::Freeze(proto::Scope { target: Some(target) });
        let risk = risk.map(proto::Risk::from).unwrap_or_default().into();
        let kind = match target {
            Target::Require { tool, agent } => Kind::Requirement(proto::Requirement { tool, agent, risk }),
            Target::FreezeEverything => freeze(scope::Target::Everything(true)),
            Target::FreezeAgent { agent } => freeze(scope::Target::Agent(agent)),
            Target::FreezeSession { agent, session } => {
                freeze(scope::Target::Session(proto::Session { agent, session }))
            }
        };
        let (create_time, expire_time) = (Some(timestamp(create_time)), expire_time.map(timestamp));
        Self { id, kind: Some(kind), reason, reviewer, create_time, expire_time }
    }
}
