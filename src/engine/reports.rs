//! What agents say about their own calls afterwards: whether one ran, and how an approval stands.
//!
//! A plain allow is not stored. So a decision's id ends in a signature, which shows whose call it let go ahead.

use std::{sync::Arc, time::Duration};

use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Engine, Error, commit::Change, sessions};
use crate::{
    call::Caller,
    model::{
        Approval, Decision, Principal, Receipt, RunResult,
        line::{Event, Line},
    },
    store::{Store, Stored},
    time::Timestamp,
    token::new_token,
};

const LONGEST_RUN: Duration = Duration::from_secs(86_400);
/// A receipt outlasts the time for a report, by more than the clocks of a fleet differ.
const RECEIPT_LASTS: Duration = Duration::from_secs(90_000);

/// Makes and checks ids with a secret that the daemons of a namespace share.
pub struct DecisionIds(Sha256);

impl DecisionIds {
    pub async fn load(store: &Store) -> Result<Self, Error> {
        let new = new_token().map_err(|_| Error::Internal)?;
        let secret = store.transact(move |tx| tx.secret("decision ids", &new), |secret| secret).await?;
        Ok(Self(Sha256::new_with_prefix(secret)))
    }

    /// `runner` is the caller, if the decision lets a call go ahead.
    pub fn make(&self, runner: Option<&Caller>) -> String {
        let id = Uuid::now_v7();
        let id = runner.map_or(id, |caller| self.signed(id, &caller.agent, &caller.session));
        id.hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned()
    }

    /// Returns the time of the decision, if it let a call of this session go ahead.
    fn verify(&self, text: &str, agent: &str, session: &str) -> Option<Timestamp> {
        let id = Uuid::parse_str(text)
            .ok()
            .filter(|id| id.to_string() == text && self.signed(*id, agent, session) == *id)?;
        Some(Timestamp(0) + Duration::from_secs(id.get_timestamp()?.to_unix().0))
    }

    /// The last four bytes of a version 7 id are only random.
    fn signed(&self, id: Uuid, agent: &str, session: &str) -> Uuid {
        let start = id.as_u128() >> 32;
        let hash = self.0.clone().chain_update(start.to_be_bytes()).chain_update((agent.len() as u32).to_be_bytes());
        let hash: [u8; 32] = hash.chain_update(agent).chain_update(session).finalize().into();
        let [a, b, c, d, ..] = hash;
        Uuid::from_u128(start << 32 | u128::from(u32::from_be_bytes([a, b, c, d])))
    }
}

impl Engine {
    pub async fn report(
        self: &Arc<Self>,
        principal: &Principal,
        session: String,
        decision_id: String,
        result: RunResult,
    ) -> Result<(), Error> {
        let agent = self.admit_agent(principal)?.0.to_owned();
        let unknown = || Error::no_such("allowed call of this agent and session", &decision_id);
        let time = self.decision_ids.verify(&decision_id, &agent, &session).ok_or_else(unknown)?;
        let caller = Caller { agent, session, ..Caller::default() };
        self.commit(move |_, change| {
            if change.now() > time + LONGEST_RUN {
                return Err(Error::TooLate("a call's outcome can be reported for only a day".into()));
            }
            let (key, session) = (Receipt::key_of_report(&decision_id), caller.session_digest());
            change.tx.lock(session)?;
            match change.tx.receipt(key)? {
                Some(Receipt::Awaited(labels)) => sessions::report(change.tx, session, &labels, result)?,
                Some(_) => return Err(Error::TooLate("this call's outcome has been reported already".into())),
                None => {}
            }
            change.tx.save_receipt(key, &Receipt::Reported(result), time + RECEIPT_LASTS)?;
            let mut record = change.tx.record_of_decision(&decision_id)?;
            if let Some(record) = &mut record {
                record.result = Some(result);
                change.tx.save_record(record)?;
            }
            change.log(Line {
                event: Event::Outcome,
                approval_id: record.and_then(|record| record.approval_id).map(Into::into),
                decision_id: Some(decision_id.as_str().into()),
                agent: Some(caller.agent.as_str().into()),
                session: Some(caller.session.as_str().into()),
                result: Some(result),
                ..Line::default()
            })
        })
        .await
    }

    /// Gives an agent one of its session's approvals, and changes nothing.
    pub async fn own_approval<T: From<Approval> + Send + 'static>(
        &self,
        principal: &Principal,
        session: String,
        id: String,
    ) -> Result<T, Error> {
        let (agent, wanted) = (self.admit_agent(principal)?.0.to_owned(), id.clone());
        let is_own = move |it: &Approval| it.subject.caller().agent == agent && it.subject.caller().session == session;
        let own = self.load(move |tx| {
            let now = tx.now();
            let caught_up = |mut approval: Approval| {
                approval.catch_up(now);
                approval
            };
            Ok(tx.approval(&wanted)?.filter(&is_own).map(caught_up).map(T::from))
        });
        own.await?.ok_or_else(|| Error::no_such("approval of this session", &id))
    }
}

impl Change<'_> {
    /// Notes the labels that depend on how a call ends.
    pub fn await_report(&mut self, decision: &Decision) -> Stored<()> {
        if !decision.lets_run() || decision.on_success.is_empty() {
            return Ok(());
        }
        let (receipt, end) = (Receipt::Awaited(decision.on_success.clone()), self.now() + RECEIPT_LASTS);
        self.tx.save_receipt(Receipt::key_of_report(&decision.id), &receipt, end)
    }
}
