//! How a stored decision ended, in one word.

use serde::{Deserialize, Serialize};

use super::{Record, State, Verdict};
use crate::policy::Cause;

#[derive(
    Clone, Copy, PartialEq, Serialize, Deserialize, strum::EnumString, strum::IntoStaticStr, strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    Approved,
    /// People said yes, and then something kept the call from running.
    Stopped,
    Refused,
    Expired,
    Cancelled,
    Denied,
    Frozen,
    Granted,
    Planned,
    Changed,
    Shadow,
    Unattended,
    InHost,
}

impl Record {
    pub fn ending(&self) -> Ending {
        match (self.ask.as_ref().map(|ask| ask.state), self.verdict, self.cause) {
            (Some(State::Refused), ..) => Ending::Refused,
            (Some(State::Expired), ..) => Ending::Expired,
            (Some(State::Approved), Verdict::Deny, _) => Ending::Stopped,
            (None, Verdict::Deny, Cause::Operator) => Ending::Frozen,
            (Some(_), Verdict::Deny, Cause::Cancelled | Cause::Unattended | Cause::Operator) => Ending::Cancelled,
            (_, Verdict::Deny, _) => Ending::Denied,
            (_, _, Cause::Grant) => Ending::Granted,
            (_, _, Cause::Plan) => Ending::Planned,
            (Some(_), ..) => Ending::Approved,
            _ if self.in_shadow => Ending::Shadow,
            (_, Verdict::AskInHost, _) => Ending::InHost,
            (_, _, Cause::Unattended) => Ending::Unattended,
            _ => Ending::Changed,
        }
    }
}
