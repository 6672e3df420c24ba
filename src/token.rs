//! Makes the random tokens that stand for reviewers, agents and sign-ins.

use anyhow::anyhow;

pub fn new_token() -> anyhow::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gives no random bytes: {error}"))?;
    Ok(hex::encode(bytes))
}
