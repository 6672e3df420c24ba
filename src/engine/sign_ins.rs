//! Who is signed in to the inbox. Sign-ins are stored, so that they survive a restart and hold on every replica.
//!
//! The owner's sign-in holds only on replicas with the same owner token. Past a person's limit, their oldest one ends.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;

use super::{Engine, Error};
use crate::{
    call::Digest,
    clock,
    model::{Credential, SignIn},
    policy::{OWNER, Person, Policy, Reviewers, TokenHash},
    store::{Stored, Tx},
    token::new_token,
};

const TOKEN_LIFETIME: Duration = Duration::from_secs(12 * 3600);
const MOST_SIGN_INS: usize = 4096;
const MOST_FOR_A_PERSON: usize = 32;
const MOST_POLICIES: usize = 16;

pub struct SignIns {
    /// The last that the store gave, so that the status page opens while the store is down.
    copies: Mutex<HashMap<Digest, SignIn>>,
    /// The reviewers of each policy that the stored sign-ins have yet to be held against.
    unchecked: Mutex<Vec<Reviewers>>,
    checking: tokio::sync::Mutex<()>,
}

impl SignIns {
    pub fn new(policy: &Policy) -> Self {
        Self {
            copies: Mutex::default(),
            unchecked: vec![policy.reviewers.clone()].into(),
            checking: Default::default(),
        }
    }

    pub fn note(&self, policy: &Policy) {
        self.copies.lock().retain(|_, sign_in| is_kept(sign_in, &policy.reviewers));
        let mut unchecked = self.unchecked.lock();
        // Past the bound everyone is signed out, so that no removal is missed.
        match unchecked.len() {
            ..MOST_POLICIES => unchecked.push(policy.reviewers.clone()),
            MOST_POLICIES => unchecked.push(Reviewers::default()),
            _ => {}
        }
    }
}

impl Engine {
    /// Returns the cookie's value, and how long it holds.
    pub async fn sign_in(&self, credential: Credential, browser_key: TokenHash) -> Result<(String, Duration), Error> {
        let lifetime = match (&credential, &self.policy.load().reviewers.provider) {
            (Credential::Provided(_), Some(provider)) => provider.sign_in_lifetime,
            _ => TOKEN_LIFETIME,
        };
        let [Ok(cookie), Ok(csrf)] = [new_token(), new_token()] else { return Err(Error::Internal) };
        let (key, expire_time) = (Digest::of([cookie.as_str()]), clock::now() + lifetime);
        let mut sign_in = SignIn { key, name: String::new(), credential, csrf, browser_key, expire_time };
        sign_in.name = self.admit_person(&sign_in.principal())?.name;
        self.drop_removed_sign_ins().await?;
        self.store
            .transact(move |tx| make_room(tx, &sign_in).and_then(|()| tx.save_sign_in(&sign_in)), |()| ())
            .await?;
        Ok((cookie, lifetime))
    }

    /// Who has this sign-in under the policy in force.
    pub async fn signed_in(&self, key: Digest) -> Option<(SignIn, Person)> {
        let stored = async {
            self.drop_removed_sign_ins().await?;
            self.read(move |tx| tx.sign_in(key)).await
        }
        .await;
        let mut copies = self.sign_ins.copies.lock();
        let copy = copies.remove(&key);
        let sign_in = stored.unwrap_or(copy).filter(|sign_in| clock::now() < sign_in.expire_time)?;
        let person = self.admit_person(&sign_in.principal()).ok()?;
        if copies.len() >= MOST_SIGN_INS {
            copies.clear();
        }
        copies.insert(key, sign_in.clone());
        Some((sign_in, person))
    }

    pub async fn sign_out(&self, key: Digest) -> Result<(), Error> {
        self.sign_ins.copies.lock().remove(&key);
        Ok(self.store.transact(move |tx| tx.drop_sign_in(key), |()| ()).await?)
    }

    /// A reviewer who is removed and added again must sign in again. A sidecar has no say in this.
    pub(super) async fn drop_removed_sign_ins(&self) -> Result<(), Error> {
        let _checking = self.sign_ins.checking.lock().await;
        let policies = self.sign_ins.unchecked.lock().clone();
        let count = policies.len();
        if count > 0 && self.settings.owner.is_some() {
            let drop_removed = move |tx: &mut dyn Tx| {
                let is_removed = |sign_in: &SignIn| !policies.iter().all(|reviewers| is_kept(sign_in, reviewers));
                tx.sign_ins()?.into_iter().filter(is_removed).try_for_each(|sign_in| tx.drop_sign_in(sign_in.key))
            };
            self.store.transact(drop_removed, |()| ()).await?;
        }
        self.sign_ins.unchecked.lock().drain(..count);
        Ok(())
    }
}

/// Each replica may have an owner of its own.
fn is_kept(sign_in: &SignIn, reviewers: &Reviewers) -> bool {
    match &sign_in.credential {
        Credential::Token(token) => sign_in.name == OWNER || reviewers.with_token(*token).is_some(),
        Credential::Provided(person) => reviewers.has(person),
    }
}

/// At a limit the oldest goes. One person's sign-ins push out only their own.
fn make_room(tx: &mut dyn Tx, new: &SignIn) -> Stored<()> {
    let all = tx.sign_ins()?;
    let own: Vec<_> = all.iter().filter(|other| other.name == new.name).collect();
    let oldest = match own.len() {
        MOST_FOR_A_PERSON.. => own.first().copied(),
        _ => all.first().filter(|_| all.len() >= MOST_SIGN_INS),
    };
    oldest.map_or(Ok(()), |oldest| tx.drop_sign_in(oldest.key))
}
