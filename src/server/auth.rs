//! Who a request's bearer token says it is from.

use tonic::{Status, metadata::MetadataMap};

use crate::{
    policy::{Policy, TokenHash},
    text::quoted,
};

pub const OWNER: &str = "owner";

pub fn bearer(metadata: &MetadataMap) -> Option<TokenHash> {
    let (scheme, token) = metadata.get("authorization")?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| TokenHash::of(token.trim()))
}

pub fn check_agent(policy: &Policy, agent: &str, metadata: &MetadataMap) -> Result<(), Status> {
    match policy.agent(agent).token {
        Some(token) if bearer(metadata) != Some(token) => Err(Status::unauthenticated(format!(
            "the agent {} must send its token as `authorization: Bearer TOKEN`",
            quoted(agent)
        ))),
        _ => Ok(()),
    }
}

#[derive(Clone)]
pub struct Reviewers {
    pub owner: TokenHash,
}

impl Reviewers {
    pub fn identify(&self, token: Option<TokenHash>) -> Result<String, Status> {
        match token {
            Some(token) if token == self.owner => Ok(OWNER.to_owned()),
            Some(_) => Err(Status::unauthenticated("this token is no reviewer's")),
            None => Err(Status::unauthenticated("send a reviewer's token as `authorization: Bearer TOKEN`")),
        }
    }
}
