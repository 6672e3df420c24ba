//! The gRPC services. They translate messages, hand the caller's credentials to the engine, and decide nothing.

mod admin;
mod deadline;
mod gate;
mod observed;
mod review;

pub use admin::Admins;
pub use gate::Agents;
pub use review::Reviews;
use tonic::Request;

use crate::{api::bearer, model::Principal};

/// Splits a request on the review listener into its sender and its message.
fn from_reviewer<T>(request: Request<T>) -> (Principal, T) {
    (Principal::Reviewer(bearer(request.metadata().as_ref())), request.into_inner())
}
