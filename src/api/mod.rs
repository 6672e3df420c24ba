//! The wire: the generated messages, their translation to and from the engine's types, addresses, and the client.
//!
//! A message that cannot be translated is an error. An unknown value of an enum is never taken for a default.

mod address;
mod admin;
pub mod client;
mod content;
mod decisions;
mod entries;
pub mod export;
mod gate;
pub mod json;
mod json_form;
pub mod proto;
mod review;
pub mod web;

use std::time::{Duration, SystemTime};

pub use address::*;
pub use admin::{read_requirement, read_scope};
pub use content::read_content;
pub use decisions::read_search;
pub use entries::Entries;
pub use gate::{read_call, read_plan, read_question};
use hyper::{HeaderMap, StatusCode};
pub use review::{read_grant, read_patterns, read_query, read_terms, read_view, read_vote, whole_or_abridged};
use tonic::{Code, Response, Status};

use crate::{
    call::{FieldType, Risk},
    engine::Error,
    model::{RunResult, State, Verdict},
    oidc::OidcError,
    policy::{Cause, Duty, Effect},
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
            /// The unspecified value gives `None`.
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
same_variants!(Verdict <=> Verdict: Allow, AllowChanged, Handled, Deny, Pending, AskInHost);
same_variants!(RunResult <=> RunResult: Succeeded, Failed, NotRun);
same_variants!(Effect <=> Effect: Allow, Ask, Deny);
same_variants!(Duty => Duty: ApplyChangedArguments, UseHandledResults, CheckInput, CheckOutput, CheckResults);
same_variants!(Cause <=> Cause: RiskTier, AllowedTool, BlockedTool, BlockedPattern, Rule, Limit, Guard, Unreadable, Requested,
    Approved, Refused, Expired, Cancelled, Grant, Plan, Unattended, Operator);

pub fn timestamp(time: Timestamp) -> prost_types::Timestamp {
    SystemTime::from(time).into()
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

/// The token in an `authorization` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get("authorization")?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Unauthenticated(_) => Self::unauthenticated(message),
            Error::Forbidden(_) => Self::permission_denied(message),
            Error::NotFound(_) => Self::not_found(message),
            Error::Invalid(_) => Self::invalid_argument(message),
            Error::TooLarge(_) => Self::out_of_range(message),
            Error::Provider(OidcError::Refused(_)) => Self::unauthenticated(message),
            Error::Provider(OidcError::Unavailable(_)) => Self::unavailable(message),
            Error::Ended(_) | Error::SecondVote | Error::TooLate(_) => Self::failed_precondition(message),
            Error::Stale(_) | Error::FellBehind => Self::aborted(message),
            Error::Full(_) => Self::resource_exhausted(message),
            Error::Store(_) | Error::Audit(_) | Error::NoRoomInLog(_) => Self::unavailable(message),
            Error::Costly | Error::Internal => Self::internal(message),
        }
    }
}

/// The HTTP status that stands for a gRPC status, and the name that the JSON API gives it.
pub fn http_status(status: &Status) -> (StatusCode, &'static str) {
    match status.code() {
        Code::InvalidArgument => (StatusCode::BAD_REQUEST, "invalid_argument"),
        Code::OutOfRange => (StatusCode::PAYLOAD_TOO_LARGE, "invalid_argument"),
        Code::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
        Code::PermissionDenied => (StatusCode::FORBIDDEN, "permission_denied"),
        Code::NotFound => (StatusCode::NOT_FOUND, "not_found"),
        Code::FailedPrecondition => (StatusCode::CONFLICT, "failed_precondition"),
        Code::Aborted => (StatusCode::CONFLICT, "aborted"),
        Code::ResourceExhausted => (StatusCode::TOO_MANY_REQUESTS, "resource_exhausted"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
    }
}
