//! Translates between protobuf messages and the daemon's own types.

mod admin;
pub mod client;
mod content;
mod gate;
pub mod json;
pub mod proto;
mod review;

use std::time::Duration;

pub use admin::{read_requirement, read_scope};
pub use content::read_content;
pub use gate::{read_call, read_plan, read_question};
pub use review::{approval, read_ballot, read_grant};
use tonic::{Response, Status};

use crate::{
    call::{FieldType, Risk},
    gate::{CheckError, Verdict},
    policy::{Cause, Duty, Effect},
    review::{ReviewError, State},
    store::StoreError,
    time::Timestamp,
};

pub type Reply<T> = Result<Response<T>, Status>;

/// Maps variants of the same name onto a protobuf enum.
macro_rules! same_variants {
    ($own:ident => $wire:ident: $($variant:ident),+) => {
        impl From<$own> for proto::$wire {
            fn from(value: $own) -> Self {
                match value { $($own::$variant => Self::$variant),+ }
            }
        }
    };
    ($own:ident <=> $wire:ident: $($variant:ident),+) => {
        same_variants!($own => $wire: $($variant),+);

        impl proto::$wire {
            /// Nothing for the unspecified value. An unknown number is an error, not a default.
            pub fn read(number: i32, field: &str) -> Result<Option<$own>, Status> {
                match Self::try_from(number) {
                    Ok(Self::Unspecified) => Ok(None),
                    $(Ok(Self::$variant) => Ok(Some($own::$variant)),)+
                    Err(_) => Err(Status::invalid_argument(format!("`{field}` has the unknown value {number}"))),
                }
            }
        }
    };
}

same_variants!(Risk <=> Risk: Low, Medium, High, Critical);
same_variants!(State <=> ApprovalState: Pending, Approved, Refused, Expired, Cancelled);
same_variants!(FieldType <=> FieldType: String, Integer, Number, Boolean, List, Object);
same_variants!(Verdict => Verdict: Allow, AllowChanged, Handled, Deny, Pending);
same_variants!(Effect => Effect: Allow, Ask, Deny);
same_variants!(Duty => Duty: ApplyChangedArguments, UseHandledResults, CheckInput, CheckOutput, CheckResults);
same_variants!(Cause => Cause: RiskTier, AllowedTool, BlockedTool, BlockedPattern, Rule, Limit, Guard, Unreadable, Requested,
    Approved, Refused, Expired, Cancelled, Grant, Plan, Unattended, Operator);

pub fn timestamp(time: Timestamp) -> prost_types::Timestamp {
    std::time::SystemTime::from(time).into()
}

pub fn count(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

pub fn read_lifetime(lifetime: Option<prost_types::Duration>) -> Result<Option<Duration>, Status> {
    let read = |span| Duration::try_from(span).ok().filter(|span| span.as_millis() > 0);
    lifetime.map(|span| read(span).ok_or_else(|| invalid("`lifetime` must be above zero, or unset"))).transpose()
}

pub fn invalid(cause: impl ToString) -> Status {
    Status::invalid_argument(cause.to_string())
}

impl From<StoreError> for Status {
    fn from(error: StoreError) -> Self {
        Self::unavailable(error.to_string())
    }
}

impl From<CheckError> for Status {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::Backlog(_) => Self::resource_exhausted(error.to_string()),
            CheckError::Unjudged(_) => Self::internal(error.to_string()),
            CheckError::Store(_) | CheckError::Audit(_) => Self::unavailable(error.to_string()),
        }
    }
}

impl From<ReviewError> for Status {
    fn from(error: ReviewError) -> Self {
        let message = error.to_string();
        match error {
            ReviewError::NotFound(_) => Self::not_found(message),
            ReviewError::Ended(_) | ReviewError::SecondVote => Self::failed_precondition(message),
            ReviewError::Forbidden(_) => Self::permission_denied(message),
            ReviewError::Stale(_) => Self::aborted(message),
            ReviewError::Invalid(_) => Self::invalid_argument(message),
            ReviewError::Full(_) => Self::resource_exhausted(message),
            ReviewError::Store(_) | ReviewError::Audit(_) => Self::unavailable(message),
        }
    }
}
