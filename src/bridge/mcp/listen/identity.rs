//! Who a client is. Its headers say so, within what the flags leave open, and the daemon checks its token.

use std::{collections::HashMap, sync::Arc, time::Instant};

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use tonic::Code;

use super::Refusal;
use crate::{
    api::{
        bearer,
        client::Client,
        proto::{CheckToolCallRequest, DescribePolicyRequest},
    },
    bridge::{
        Checker,
        checker::{LONGEST_REPLY, within},
        mcp::Caller,
    },
    call::Digest,
};

const LONGEST_NAME: usize = 256;
const MOST_REMEMBERED: usize = 1024;

pub struct Admission {
    checker: Checker,
    /// What a client gets that names nothing.
    usual: CheckToolCallRequest,
    /// The agent, the user and the session, where a flag has fixed them.
    fixed: [Option<String>; 3],
    /// Only tokens keep strangers off this listener.
    needs_token: bool,
    /// Those who were admitted, and when each was last seen. They keep their lists of tools and their paused calls.
    admitted: Mutex<HashMap<Digest, (Instant, Arc<Caller>)>>,
}

pub struct Identity {
    /// The agent, the user and the session, where they are named.
    names: [Option<String>; 3],
    token: Option<String>,
    pub digest: Digest,
}

impl Admission {
    pub fn new(checker: Checker, usual: CheckToolCallRequest, fixed: [Option<String>; 3], needs_token: bool) -> Self {
        Self { checker, usual, fixed, needs_token, admitted: Mutex::default() }
    }

    pub(super) fn identity(&self, headers: &HeaderMap) -> Result<Identity, Refusal> {
        let mut names = self.fixed.clone();
        for (name, kind) in names.iter_mut().zip(["agent", "user", "session"]) {
            let header = format!("askfirst-{kind}");
            for value in headers.get_all(&header) {
                let sent =
                    str::from_utf8(value.as_bytes()).ok().filter(|text| (1..=LONGEST_NAME).contains(&text.len()));
                let unfit = || {
                    Refusal::new(
                        StatusCode::BAD_REQUEST,
                        format!("`{header}` takes 1 to {LONGEST_NAME} bytes of UTF-8"),
                    )
                };
                let sent = sent.ok_or_else(unfit)?;
                if name.get_or_insert_with(|| sent.into()) != sent {
                    let why = format!("`{header}` is sent twice, or is not the {kind} that the proxy's --{kind} fixes");
                    return Err(Refusal::new(StatusCode::FORBIDDEN, why));
                }
            }
        }
        let token = bearer(headers).map(str::to_owned);
        let digest = Digest::of(names.iter().chain([&token]).map(|name| name.as_deref().unwrap_or_default()));
        Ok(Identity { names, token, digest })
    }

    /// Nothing reaches the server, with its credential, for a client that the daemon would not take.
    pub(super) async fn admit(&self, identity: &Identity) -> Result<Arc<Caller>, Refusal> {
        let known = self.admitted.lock().get(&identity.digest).map(|(_, caller)| caller.clone());
        let caller = known.clone().map_or_else(|| self.caller_of(identity), Ok)?;
        if known.is_some() { self.admit_again(&caller).await } else { self.check_token(&caller).await }?;
        let mut admitted = self.admitted.lock();
        if admitted.len() >= MOST_REMEMBERED && known.is_none() {
            let idlest = admitted.iter().min_by_key(|(_, (time, _))| *time).map(|(digest, _)| *digest);
            idlest.iter().for_each(|digest| _ = admitted.remove(digest));
        }
        let (time, caller) = admitted.entry(identity.digest).or_insert((Instant::now(), caller));
        *time = Instant::now();
        Ok(caller.clone())
    }

    /// A token may have been replaced since. While the daemon is gone, each call says that instead.
    pub(super) async fn admit_again(&self, caller: &Caller) -> Result<(), Refusal> {
        self.check_token(caller)
            .await
            .or_else(|it| if it.0 == StatusCode::SERVICE_UNAVAILABLE { Ok(()) } else { Err(it) })
    }

    /// An MCP session is a session of its own at the gate, unless the client or a flag names one.
    pub(super) fn with_own_session(
        &self,
        Identity { names: [.., session], .. }: &Identity,
        caller: &Caller,
    ) -> Arc<Caller> {
        let session = session.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        Caller::new(caller.checker.clone(), CheckToolCallRequest { session, ..caller.source.clone() })
    }

    fn caller_of(&self, Identity { names, token, .. }: &Identity) -> Result<Arc<Caller>, Refusal> {
        let (mut checker, mut source) = (self.checker.clone(), self.usual.clone());
        for (name, usual) in names.iter().zip([&mut source.agent, &mut source.user, &mut source.session]) {
            name.iter().for_each(|name| usual.clone_from(name));
        }
        // The proxy's own token is not for strangers.
        if token.is_some() || self.needs_token {
            let unfit = |error: anyhow::Error| Refusal::new(StatusCode::BAD_REQUEST, error.to_string());
            checker.client = checker.client.with_token(token.as_deref()).map_err(unfit)?;
        }
        Ok(Caller::new(checker, source))
    }

    async fn check_token(&self, Caller { checker, source, .. }: &Caller) -> Result<(), Refusal> {
        let unavailable = |why: String| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why);
        let why_refused = async |client: &Client| {
            let request = DescribePolicyRequest { agent: source.agent.clone(), tools: vec![] };
            match within(LONGEST_REPLY, client.gate().describe_policy(request)).await {
                Ok(_) => Ok(None),
                Err(status) if status.code() == Code::Unauthenticated => Ok(Some(status.message().to_owned())),
                Err(status) => Err(unavailable(client.explain(&status))),
            }
        };
        if let Some(why) = why_refused(&checker.client).await? {
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, why));
        }
        // The daemon takes any token from an agent that has none.
        let stranger = checker.client.with_token(None).map_err(|error| unavailable(error.to_string()))?;
        if self.needs_token && why_refused(&stranger).await?.is_none() {
            let why = "other machines can reach this proxy, so it takes only agents to which the policy gives a token";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, why));
        }
        Ok(())
    }
}
