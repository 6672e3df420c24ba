//! The daemon's flags.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use bytesize::ByteSize;
use clap::{
    Args,
    builder::{BoolishValueParser, NonEmptyStringValueParser},
    value_parser,
};
use humantime::parse_duration;
use url::Url;

use super::{PolicySource, StateDir, certificates::Certificates, usual_policy};
use crate::{
    api::{AGENT_ADDRESS, Address, REVIEW_ADDRESS},
    operation,
    time::above_zero,
    tls::ServerFiles,
};

#[derive(Args)]
pub struct Settings {
    /// The policy file [default: the one that `setup` wrote, or else the built-in policy]
    #[arg(long, env = "ASKFIRST_POLICY", value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Holds the database, the audit log and the owner's token [default: ~/.local/state/askfirst]
    #[arg(long, env = "ASKFIRST_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Where agents connect: HOST:PORT or unix:PATH. May be repeated
    #[arg(long, env = "ASKFIRST_LISTEN", value_name = "ADDR", default_value = AGENT_ADDRESS, value_delimiter = ',')]
    pub listen: Vec<Address>,
    /// A host name under which agents may call over HTTP, besides localhost and the listener's address. May be repeated
    #[arg(long, env = "ASKFIRST_ALLOW_HOST", value_name = "NAME", value_delimiter = ',', value_parser = crate::api::web::host_name)]
    pub allow_host: Vec<String>,
    /// Take agents from other machines with neither TLS nor tokens
    #[arg(long, env = "ASKFIRST_INSECURE_LISTEN", value_parser = BoolishValueParser::new())]
    pub insecure_listen: bool,
    /// Where reviewers connect: HOST:PORT, unix:PATH or `off`
    #[arg(long, env = "ASKFIRST_REVIEW_LISTEN", value_name = "ADDR", default_value = REVIEW_ADDRESS)]
    review_listen: Address,
    /// Where /healthz, /readyz and /metrics are served [default: nowhere]
    #[arg(long, env = "ASKFIRST_OPS_LISTEN", value_name = "ADDR")]
    pub ops_listen: Option<Address>,
    /// How long to go on answering after SIGTERM
    #[arg(long, env = "ASKFIRST_SHUTDOWN_DELAY", value_name = "TIME", default_value = "5s", value_parser = parse_duration)]
    pub shutdown_delay: Duration,
    /// Also write the audit log to standard output
    #[arg(long, env = "ASKFIRST_AUDIT_STDOUT", value_parser = BoolishValueParser::new())]
    pub audit_stdout: bool,
    /// Leave Slack and webhooks to other daemons on the database, and need none of their secrets
    #[arg(long, env = "ASKFIRST_NO_CHANNELS", requires = "database", value_parser = BoolishValueParser::new())]
    pub no_channels: bool,
    /// Where people reach the inbox, such as https://askfirst.example.com. Slack cards and webhooks link to it
    #[arg(long, env = "ASKFIRST_PUBLIC_URL", value_name = "URL", value_parser = origin)]
    pub public_url: Option<Url>,
    /// Show a desktop notification for each request that waits for the owner
    #[arg(long, env = "ASKFIRST_NOTIFY", value_parser = BoolishValueParser::new())]
    pub notify: bool,
    /// Threads that answer checks. One costs the least for each check
    #[arg(long, env = "ASKFIRST_THREADS", value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=256))]
    pub threads: u16,
    #[command(flatten)]
    pub fleet: Fleet,
    #[command(flatten)]
    pub tls: Tls,
    #[command(flatten)]
    pub reading: ReadingLimits,
    #[command(flatten)]
    pub limits: Limits,
}

fn origin(text: &str) -> Result<Url, &'static str> {
    let is_origin = |url: &Url| {
        matches!(url.scheme(), "http" | "https") && url.as_str() == url.origin().ascii_serialization() + "/"
    };
    let url = Url::parse(text).ok().filter(is_origin);
    url.ok_or("expected a scheme and a host with no path, such as https://askfirst.example.com")
}

#[derive(Args)]
#[command(next_help_heading = "Fleet")]
pub struct Fleet {
    /// Keep state in PostgreSQL, as in postgres://USER@HOST/NAME [default: SQLite, in the state folder]
    #[arg(long, env = "ASKFIRST_DATABASE", value_name = "URL", hide_env_values = true)]
    pub database: Option<String>,
    /// Daemons on one database share state only within a namespace [default: default]
    #[arg(long, env = "ASKFIRST_NAMESPACE", value_name = "NAME", requires = "database", value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,
    /// Connections to the database [default: 1]
    #[arg(long, env = "ASKFIRST_DATABASE_CONNECTIONS", value_name = "N", requires = "database", value_parser = value_parser!(u8).range(1..=64))]
    pub database_connections: Option<u8>,
}

#[derive(Args)]
#[command(next_help_heading = "TLS (PEM files, reloaded when they change)")]
pub struct Tls {
    /// The certificate chain for --listen
    #[arg(long, env = "ASKFIRST_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "ASKFIRST_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Take only agents with a certificate from these authorities
    #[arg(long, env = "ASKFIRST_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// The certificate chain for --review-listen
    #[arg(long, env = "ASKFIRST_REVIEW_TLS_CERT", value_name = "FILE", requires = "review_tls_key")]
    review_tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "ASKFIRST_REVIEW_TLS_KEY", value_name = "FILE", requires = "review_tls_cert")]
    review_tls_key: Option<PathBuf>,
    /// Take only reviewers with a certificate from these authorities
    #[arg(long, env = "ASKFIRST_REVIEW_TLS_CLIENT_CA", value_name = "FILE", requires = "review_tls_cert")]
    review_tls_client_ca: Option<PathBuf>,
}

impl Tls {
    pub fn for_agents(&self) -> anyhow::Result<Option<Certificates>> {
        follow([&self.tls_cert, &self.tls_key, &self.tls_client_ca])
    }

    pub fn for_reviewers(&self) -> anyhow::Result<Option<Certificates>> {
        follow([&self.review_tls_cert, &self.review_tls_key, &self.review_tls_client_ca])
    }
}

fn follow(paths: [&Option<PathBuf>; 3]) -> anyhow::Result<Option<Certificates>> {
    let [Some(certificate), Some(key), client_authorities] = paths.map(Clone::clone) else { return Ok(None) };
    Certificates::follow(ServerFiles { certificate, key, client_authorities }).map(Some)
}

/// The limits that offline commands share with the daemon.
#[derive(Args, Clone)]
#[command(next_help_heading = "Limits")]
pub struct ReadingLimits {
    /// The largest request
    #[arg(long, env = "ASKFIRST_MAX_REQUEST_SIZE", value_name = "SIZE", default_value = "12MiB")]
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
    /// The source for a command with no daemon, whose state folder is the one that a daemon would take.
    pub fn source(&self, path: Option<PathBuf>) -> PolicySource {
        let bytes = usize::try_from(self.max_command_size.0).unwrap_or(usize::MAX);
        let limits = operation::Limits { bytes, depth: self.max_nesting.into() };
        let state_folder =
            StateDir::new(std::env::var_os("ASKFIRST_STATE_DIR").map(Into::into)).ok().map(|state| state.0);
        // A link to nowhere is an error, and no reason to take the built-in policy.
        let path = path.or_else(|| usual_policy().filter(|path| path.symlink_metadata().is_ok()));
        PolicySource {
            path,
            max_bytes: self.max_policy_size.0,
            limits,
            state_folder,
            needs_secrets: false,
            offered_tools: Vec::new(),
        }
    }
}

impl Settings {
    pub fn source(&self) -> PolicySource {
        let state_folder = StateDir::new(self.state_dir.clone()).ok().map(|state| state.0);
        PolicySource { state_folder, needs_secrets: !self.no_channels, ..self.reading.source(self.policy.clone()) }
    }

    pub fn review_address(&self) -> anyhow::Result<Option<&Address>> {
        let is_off = matches!(&self.review_listen, Address::Tcp(word) if word == "off");
        anyhow::ensure!(
            !is_off || self.tls.review_tls_cert.is_none(),
            "--review-tls-cert needs a review listener; leave it out"
        );
        anyhow::ensure!(!is_off || !self.notify, "--notify needs a review listener; leave it out");
        Ok((!is_off).then_some(&self.review_listen))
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
    /// The size of those calls, each counted with 8 kB more
    #[arg(long, env = "ASKFIRST_MAX_WAITING_SIZE", value_name = "SIZE", default_value = "80MiB")]
    pub max_waiting_size: ByteSize,
    /// The memory for the objects and values in one request's JSON. Content may take five times as much
    #[arg(long, env = "ASKFIRST_MAX_PARSED_SIZE", value_name = "SIZE", default_value = "16MiB")]
    pub max_parsed_size: ByteSize,
    /// Connections to each listener. Past it, the idlest is closed
    #[arg(long, env = "ASKFIRST_MAX_CONNECTIONS", value_name = "N", default_value = "1024")]
    pub max_connections: NonZeroUsize,
    /// The size of the agents' requests under way, not counting the first 16 KiB of each. Reviewers' requests, and the responses to them, get half as much
    #[arg(long, env = "ASKFIRST_MAX_BUFFERED_SIZE", value_name = "SIZE", default_value = "64MiB")]
    pub max_buffered_size: ByteSize,
    /// How long an idle session's count is kept
    #[arg(long, env = "ASKFIRST_SESSION_RETENTION", value_name = "TIME", default_value = "7d", value_parser = above_zero)]
    pub session_retention: Duration,
    /// How long ended approvals and decisions are kept, and people's decisions in the audit log. A fleet keeps the longest
    #[arg(long, env = "ASKFIRST_APPROVAL_RETENTION", value_name = "TIME", default_value = "30d", value_parser = above_zero)]
    pub approval_retention: Duration,
    /// The size of all ended approvals. Past it, the oldest are deleted early
    #[arg(long, env = "ASKFIRST_MAX_ENDED_SIZE", value_name = "SIZE", default_value = "1GiB")]
    pub max_ended_size: ByteSize,
    /// Stored decisions with votes, and as many without. Past it, the oldest are deleted early
    #[arg(long, env = "ASKFIRST_MAX_DECISIONS", value_name = "N", default_value_t = 100_000, value_parser = value_parser!(u64).range(1..))]
    pub max_decisions: u64,
    /// The size at which the audit log starts a new file
    #[arg(long, env = "ASKFIRST_AUDIT_FILE_SIZE", value_name = "SIZE", default_value = "64MiB")]
    pub audit_file_size: ByteSize,
    /// Audit files to keep
    #[arg(long, env = "ASKFIRST_AUDIT_FILES", value_name = "N", default_value_t = 16, value_parser = value_parser!(u64).range(1..))]
    pub audit_files: u64,
}
