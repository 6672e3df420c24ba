//! The daemon's flags.

use std::{path::PathBuf, time::Duration};

use bytesize::ByteSize;
use clap::{Args, value_parser};
use humantime::parse_duration;

use super::{Address, PolicySource, StateDir};
use crate::{channel::PublicUrl, operation};

pub const AGENT_ADDRESS: &str = "127.0.0.1:7410";
pub const REVIEW_ADDRESS: &str = "127.0.0.1:7411";

#[derive(Args)]
pub struct Settings {
    /// The policy file [default: the built-in policy]
    #[arg(long, env = "ASKFIRST_POLICY", value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Holds the database, the audit log and the owner's token [default: ~/.local/state/askfirst]
    #[arg(long, env = "ASKFIRST_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Where agents connect: HOST:PORT or unix:PATH. May be repeated
    #[arg(long, env = "ASKFIRST_LISTEN", value_name = "ADDR", default_value = AGENT_ADDRESS, value_delimiter = ',')]
    pub listen: Vec<Address>,
    /// Where reviewers connect: HOST:PORT or unix:PATH
    #[arg(long, env = "ASKFIRST_REVIEW_LISTEN", value_name = "ADDR", default_value = REVIEW_ADDRESS)]
    pub review_listen: Address,
    /// Where people reach the inbox, such as https://askfirst.example.com. Slack cards and webhooks link to it
    #[arg(long, env = "ASKFIRST_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<PublicUrl>,
    /// Threads that answer checks. One costs the least for each check
    #[arg(long, env = "ASKFIRST_THREADS", value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=256))]
    pub threads: u16,
    #[command(flatten)]
    pub reading: ReadingLimits,
    #[command(flatten)]
    pub limits: Limits,
}

/// The limits that offline commands share with the daemon.
#[derive(Args, Clone)]
#[command(next_help_heading = "Limits")]
pub struct ReadingLimits {
    /// The largest request
    #[arg(long, env = "ASKFIRST_MAX_REQUEST_SIZE", value_name = "SIZE", default_value = "4MiB")]
    pub max_request_size: ByteSize,
    /// How deep arguments may nest
    #[arg(long, env = "ASKFIRST_MAX_JSON_DEPTH", value_name = "N", default_value_t = 64, value_parser = value_parser!(u8).range(1..=100))]
    pub max_json_depth: u8,
    /// The largest policy, with all that it includes
    #[arg(long, env = "ASKFIRST_MAX_POLICY_SIZE", value_name = "SIZE", default_value = "16MiB")]
    pub max_policy_size: ByteSize,
    /// The longest shell command or query that is read. A longer one asks
    #[arg(long, env = "ASKFIRST_MAX_COMMAND_SIZE", value_name = "SIZE", default_value = "1MiB")]
    pub max_command_size: ByteSize,
    /// How deep a shell command or query may nest. A deeper one asks
    #[arg(long, env = "ASKFIRST_MAX_NESTING", value_name = "N", default_value_t = 32, value_parser = value_parser!(u8).range(1..=64))]
    pub max_nesting: u8,
}

impl ReadingLimits {
    /// For a command with no daemon, whose state folder is the one that a daemon would take.
    pub fn source(&self, path: Option<PathBuf>) -> PolicySource {
        let bytes = usize::try_from(self.max_command_size.0).unwrap_or(usize::MAX);
        let limits = operation::Limits { bytes, depth: self.max_nesting.into() };
        let state_folder =
            StateDir::new(std::env::var_os("ASKFIRST_STATE_DIR").map(Into::into)).ok().map(|state| state.0);
        PolicySource { path, max_bytes: self.max_policy_size.0, limits, state_folder, needs_secrets: false }
    }
}

impl Settings {
    pub fn source(&self) -> PolicySource {
        let state_folder = StateDir::new(self.state_dir.clone()).ok().map(|state| state.0);
        PolicySource { state_folder, needs_secrets: true, ..self.reading.source(self.policy.clone()) }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Pending approvals of one session
    #[arg(long, env = "ASKFIRST_MAX_PENDING_PER_SESSION", value_name = "N", default_value_t = 100)]
    pub max_pending_per_session: u64,
    /// Pending approvals in all
    #[arg(long, env = "ASKFIRST_MAX_PENDING", value_name = "N", default_value_t = 100_000)]
    pub max_pending: u64,
    /// The size of all pending approvals
    #[arg(long, env = "ASKFIRST_MAX_PENDING_SIZE", value_name = "SIZE", default_value = "1GiB")]
    pub max_pending_size: ByteSize,
    /// Calls held open for a person. More are answered VERDICT_PENDING at once
    #[arg(long, env = "ASKFIRST_MAX_WAITING", value_name = "N", default_value_t = 100_000)]
    pub max_waiting: usize,
    /// How long an idle session's count is kept
    #[arg(long, env = "ASKFIRST_SESSION_RETENTION", value_name = "TIME", default_value = "7d", value_parser = above_zero)]
    pub session_retention: Duration,
    /// How long an ended approval is kept
    #[arg(long, env = "ASKFIRST_APPROVAL_RETENTION", value_name = "TIME", default_value = "30d", value_parser = above_zero)]
    pub approval_retention: Duration,
    /// The size at which the audit log starts a new file
    #[arg(long, env = "ASKFIRST_AUDIT_FILE_SIZE", value_name = "SIZE", default_value = "64MiB")]
    pub audit_file_size: ByteSize,
    /// Audit files to keep
    #[arg(long, env = "ASKFIRST_AUDIT_FILES", value_name = "N", default_value_t = 16, value_parser = value_parser!(u64).range(1..))]
    pub audit_files: u64,
}

pub fn above_zero(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text).ok().filter(|span| !span.is_zero()).ok_or("expected a time above zero, such as 30s, 12h or 7d")
}
