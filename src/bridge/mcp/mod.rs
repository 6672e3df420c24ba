//! Proxies an MCP server. It gates `tools/call`, screens results, and passes the rest on as it came.
//!
//! `proxy` does that for any transport. The server is a command or a `Remote`, and clients come by `stdio` or `listen`.

mod calls;
mod defaults;
pub mod frame;
mod hidden;
pub mod listen;
mod opaque;
mod proxy;
mod remote;
pub mod stdio;
mod tools;

use std::time::Duration;

pub use self::{
    proxy::Caller,
    remote::{Credential, Remote},
};

/// Once either side has ended, open checks have this long to finish, and the server to answer and exit.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(10);
