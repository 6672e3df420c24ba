//! `askfirst mcp` puts the proxy before an MCP server, and keeps each side's tokens from the other.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use hyper::header::{AUTHORIZATION, HeaderName};
use url::Url;

use super::{Outcome, bridge_args::BridgeArgs};
use crate::{
    api::{AGENT_TOKEN_VARIABLE, Address, REVIEW_TOKEN_VARIABLE, proto::CheckToolCallRequest, web::host_name},
    bridge::{
        Checker,
        mcp::{
            Caller, Credential, Remote,
            listen::{Admission, Listener, PATH},
            stdio,
        },
    },
    daemon::ProxyListener,
    operation::UNKNOWN_CWD,
    time::above_zero,
    tls::ServerFiles,
};

const SERVER_TOKEN_VARIABLE: &str = "ASKFIRST_MCP_TOKEN";
const USUAL_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Args {
    /// The server's name. The policy sees its tools as NAME/tool
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    server: String,
    /// The run or conversation [default: a new one at each start]
    #[arg(long)]
    session: Option<String>,
    #[command(flatten)]
    bridge: BridgeArgs,
    /// The server's command
    #[arg(last = true, required_unless_present = "url", value_name = "COMMAND")]
    #[arg(conflicts_with_all = ["url", "header_env", "server_timeout", "listen"])]
    command: Vec<OsString>,
    #[command(flatten)]
    remote: RemoteArgs,
    #[command(flatten)]
    listening: ListenArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "A remote server")]
struct RemoteArgs {
    /// The server's streamable HTTP endpoint. A token in ASKFIRST_MCP_TOKEN is sent to it as `Authorization: Bearer`
    #[arg(long)]
    url: Option<String>,
    /// Send a header with the value of an environment variable, as in X-Api-Key=CRM_KEY. May be repeated
    #[arg(long, value_name = "HEADER=VARIABLE")]
    header_env: Vec<String>,
    /// How long the server may be silent about a request [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = above_zero)]
    server_timeout: Option<Duration>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Clients over HTTP")]
struct ListenArgs {
    /// Serve clients at /mcp on HOST:PORT or unix:PATH, in place of standard input and output
    #[arg(long, value_name = "ADDR")]
    listen: Option<Address>,
    /// A host name under which clients may call, besides localhost and the listener's address. May be repeated
    #[arg(long, value_name = "NAME", value_parser = host_name, requires = "listen")]
    allow_host: Vec<String>,
    /// The certificate chain for --listen, as PEM
    #[arg(long, value_name = "FILE", requires_all = ["listen", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

pub fn run(Args { server, session, mut bridge, command, remote, listening }: Args) -> Outcome {
    // Servers resolve relative paths against their arguments or the client's roots, so only the operator can say where.
    let is_cwd_known = bridge.workspace.is_some();
    if let Some((_, words)) = command.split_first() {
        let named = || words.iter().map(Path::new).find(|word| word.is_dir()).map(PathBuf::from);
        bridge.workspace = Some(bridge.workspace.take().or_else(named).map_or_else(env::current_dir, Ok)?);
    }
    let (usual, is_local) = (bridge.caller("mcp")?, !command.is_empty());
    let source = CheckToolCallRequest {
        server,
        session: session.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
        cwd: if is_cwd_known { usual.workspace.clone() } else { UNKNOWN_CWD.into() },
        home: if is_local { usual.home.clone() } else { String::new() },
        ..usual
    };
    let may_follow_hook = listening.listen.is_none();
    let checker = Checker { shares_files: is_local, may_follow_hook, ..bridge.checker("the MCP proxy".into(), true)? };
    let remote = remote.read(&checker)?;
    if let Some((remote, address)) = remote.clone().zip(listening.listen.clone()) {
        return listening.serve(&address, remote, checker, source, [bridge.agent, bridge.user, session]);
    }
    checker.client.runtime.block_on(checker.describe(&source.agent, vec![]))?;
    let caller = Caller::new(checker, source);
    if let Some(remote) = remote {
        return stdio::run_with_remote(caller, &remote);
    }
    let (program, words) = command.split_first().context("give the server's command after `--`")?;
    let mut server = Command::new(program);
    server.args(words).env_remove(AGENT_TOKEN_VARIABLE).env_remove(REVIEW_TOKEN_VARIABLE);
    stdio::run_with_command(caller, server)
}

impl RemoteArgs {
    /// No error quotes a flag's value, which may hold a secret by mistake.
    fn read(self, checker: &Checker) -> anyhow::Result<Option<Arc<Remote>>> {
        let Some(url) = self.url else { return Ok(None) };
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("--url takes an address such as https://crm.example/mcp")?;
        ensure!(url.username().is_empty() && url.password().is_none(), "--url cannot hold a login; use --header-env");
        let mut credentials =
            self.header_env.iter().map(|it| header_from_variable(it)).collect::<Result<Vec<_>, _>>()?;
        if env::var_os(SERVER_TOKEN_VARIABLE).is_some() {
            let token = variable(SERVER_TOKEN_VARIABLE).with_context(|| format!("{SERVER_TOKEN_VARIABLE} is empty"))?;
            let is_taken = credentials.iter().any(|credential| credential.header == AUTHORIZATION);
            ensure!(!is_taken, "give {SERVER_TOKEN_VARIABLE} or --header-env Authorization, not both");
            credentials.push(Credential { header: AUTHORIZATION, value: format!("Bearer {token}") });
        }
        let timeout = self.server_timeout.unwrap_or(USUAL_TIMEOUT);
        Remote::new(url, &credentials, timeout, checker.client.runtime.handle().clone()).map(Some)
    }
}

fn header_from_variable(text: &str) -> anyhow::Result<Credential> {
    let parts = text.split_once('=').and_then(|(header, name)| Some((HeaderName::try_from(header).ok()?, name)));
    let (header, name) = parts.context("--header-env takes a header and a variable's name, as in X-Api-Key=CRM_KEY")?;
    let value =
        variable(name).with_context(|| format!("the variable that --header-env names for `{header}` is not set"))?;
    Ok(Credential { header, value })
}

/// A secret that came from a file often ends in a line break.
fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

impl ListenArgs {
    /// The daemon need not be there yet: each client is checked when it comes.
    fn serve(
        self,
        address: &Address,
        remote: Arc<Remote>,
        checker: Checker,
        usual: CheckToolCallRequest,
        fixed: [Option<String>; 3],
    ) -> Outcome {
        let files = |(certificate, key)| ServerFiles { certificate, key, client_authorities: None };
        checker.client.runtime.clone().block_on(async {
            let socket = ProxyListener::bind(address, self.tls_cert.zip(self.tls_key).map(files)).await?;
            let listener =
                Listener::new(Admission::new(checker, usual, fixed, socket.is_remote()), remote, self.allow_host);
            let on_ready =
                |address: &Address| anstream::eprintln!("askfirst: clients connect at {address} under {PATH}");
            socket.serve(listener.router(), on_ready, listener.close()).await?;
            Ok(ExitCode::SUCCESS)
        })
    }
}
