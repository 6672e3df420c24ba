//! askfirst is a policy sidecar for AI agents. Its interfaces are the gRPC services, the policy file and the command
//! line; this library only holds the program.

mod api;
mod audit;
mod batching;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod bridge;
mod call;
mod channel;
mod cli;
mod clock;
mod detect;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod gate;
mod history;
mod operation;
mod pattern;
mod policy;
mod replay;
mod review;
mod server;
mod store;
mod telemetry;
mod text;
mod time;
mod tls;

pub use cli::run;
