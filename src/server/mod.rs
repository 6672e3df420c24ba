//! The daemon's edge: listeners, gRPC services, authentication, reload and shutdown.

mod admin_service;
mod auth;
mod certificates;
mod chores;
mod connections;
mod daemon;
mod deadline;
mod gate_service;
mod json_api;
mod listener;
mod metered;
mod observed;
mod ops;
mod policy_source;
mod reload;
mod review_service;
mod services;
pub mod settings;
mod state_dir;
mod writers;

pub use auth::Door;
pub use connections::Peer;
pub use daemon::Daemon;
pub use listener::Address;
pub use policy_source::{Load, PolicySource};
pub use reload::first_load;
pub use state_dir::{StateDir, new_token};
