//! Who a request's bearer token says it is from.

use std::sync::Arc;

use tonic::{Status, metadata::MetadataMap};

use crate::{
    policy::{OWNER, Policy, TokenHash},
    review::Desk,
    text::quoted,
};

pub fn bearer(metadata: &MetadataMap) -> Option<TokenHash> {
    let (scheme, token) = metadata.get("authorization")?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| TokenHash::of(token.trim()))
}

pub fn check_agent(policy: &Policy, agent: &str, metadata: &MetadataMap, needs_token: bool) -> Result<(), Status> {
    match policy.agent(agent).token {
        None if needs_token => Err(Status::unauthenticated(format!(
            "this listener takes only agents that have a token, and the policy gives {} none",
            quoted(agent)
        ))),
        Some(token) if bearer(metadata) != Some(token) => Err(Status::unauthenticated(format!(
            "the agent {} must send its token as `authorization: Bearer TOKEN`",
            quoted(agent)
        ))),
        _ => Ok(()),
    }
}

/// The way in to the desk.
#[derive(Clone)]
pub struct Door {
    pub desk: Arc<Desk>,
    pub owner: TokenHash,
}

impl Door {
    /// The name of the reviewer who has this token in the policy in force.
    pub fn identify(&self, token: Option<TokenHash>) -> Result<String, Status> {
        match token {
            Some(token) if token == self.owner => Ok(OWNER.to_owned()),
            Some(token) => {
                let name = self.desk.policy.load().reviewers.with_token(token).map(str::to_owned);
                name.ok_or_else(|| Status::unauthenticated("this token is no reviewer's"))
            }
            None => Err(Status::unauthenticated("send a reviewer's token as `authorization: Bearer TOKEN`")),
        }
    }
}
