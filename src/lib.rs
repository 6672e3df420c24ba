//! askfirst is a policy sidecar for AI agents. Its interfaces are the gRPC services, the policy file and the command
//! line; this library only holds the program. docs/architecture.md describes its layers.

mod allocator;
mod analysis;
mod api;
mod audit;
mod batching;
mod bridge;
mod call;
mod channel;
mod cli;
mod clock;
mod daemon;
mod detect;
mod effort;
mod engine;
mod grpc;
mod http;
mod inbox;
mod model;
mod oidc;
mod operation;
mod outbound;
mod pattern;
mod policy;
mod setup;
mod store;
mod telemetry;
mod text;
mod time;
mod tls;
mod token;

#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;

pub use cli::run;
