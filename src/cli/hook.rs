use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, anyhow};

use super::{Outcome, client::GateTarget};
use crate::{
    bridge::{
        Checker, Stage,
        hook::{Hook, Host},
    },
    policy::STACK_SIZE,
    server::proto::CheckToolCallRequest,
};

/// With a message on standard error, the only failure on which every host blocks the call.
pub const BLOCK: u8 = 2;
/// After `--wait`, the hook gives up within one of these, and the host is told to wait for two.
const MARGIN: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
pub struct Args {
    host: Host,
    /// Print the host's settings that install this hook, with the other flags given here
    #[arg(long)]
    print_config: bool,
    #[command(flatten)]
    bridge: BridgeArgs,
}

/// What `hook` and `mcp` share.
#[derive(clap::Args)]
pub struct BridgeArgs {
    #[command(flatten)]
    target: GateTarget,
    /// How long to wait for a person. Keep it below the host's own timeout
    #[arg(long, value_name = "TIME", default_value = "50s", value_parser = wait)]
    wait: Duration,
    /// The agent's name in the policy [default: the host's name, or `mcp`]
    #[arg(long)]
    agent: Option<String>,
    /// The person on whose behalf the agent acts
    #[arg(long)]
    user: Option<String>,
    /// What `./` means in the policy [default: the host's project, or the first folder in the server's command]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Run without the policy's guards on these stages
    #[arg(long, value_name = "STAGES", value_delimiter = ',')]
    skip_guards: Vec<Stage>,
}

fn wait(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text)
        .ok()
        .filter(|span| *span <= LONGEST_WAIT)
        .ok_or("expected a time of up to 24h, such as 50s")
}

impl BridgeArgs {
    pub fn checker(&self, name: String, screens_results: bool) -> anyhow::Result<Checker> {
        let (client, skipped) = (self.target.connect()?, self.skip_guards.clone());
        Ok(Checker { client, name, screens_results, skipped, wait: self.wait })
    }

    pub fn caller(&self, default_agent: &str) -> anyhow::Result<CheckToolCallRequest> {
        let workspace = self.workspace.as_ref().map(std::path::absolute).transpose()?.unwrap_or_default();
        Ok(CheckToolCallRequest {
            agent: self.agent.clone().unwrap_or_else(|| default_agent.into()),
            user: self.user.clone().unwrap_or_default(),
            workspace: workspace.to_str().context("the workspace's name is not UTF-8")?.into(),
            home: env::var("HOME").unwrap_or_default(),
            ..Default::default()
        })
    }
}

pub fn run(Args { host, print_config, bridge }: Args) -> Outcome {
    let caller = bridge.caller(&host.to_string())?;
    if print_config {
        return print_settings(host, &bridge, &caller);
    }
    let hook = Hook { host, checker: bridge.checker(format!("the {host} hook"), host.events().1.is_some())?, caller };
    // This thread only keeps the time, so that nothing that hangs or panics can outlast the host's patience.
    let (sender, answer) = mpsc::sync_channel(1);
    let work = move || sender.send(hook.checker.client.runtime.block_on(hook.answer(io::stdin().lock())));
    thread::Builder::new().stack_size(STACK_SIZE).spawn(work)?;
    let answer = answer.recv_timeout(bridge.wait + MARGIN).unwrap_or_else(|error| match error {
        RecvTimeoutError::Timeout => Err(anyhow!("the check did not end in time")),
        RecvTimeoutError::Disconnected => Err(anyhow!("the hook failed")),
    });
    if let Some(output) = answer.context("this call is blocked, because it could not be checked")? {
        writeln!(io::stdout(), "{output}").map_err(|error| anyhow!("the answer cannot be written: {error}"))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print_settings(host: Host, bridge: &BridgeArgs, caller: &CheckToolCallRequest) -> Outcome {
    let program = env::current_exe()?;
    let mut words =
        vec![program.to_str().context("this program's path is not UTF-8")?.into(), "hook".into(), host.to_string()];
    let flags = [
        ("--addr", bridge.target.addr.to_string()),
        ("--wait", humantime::format_duration(bridge.wait).to_string()),
        ("--agent", bridge.agent.clone().unwrap_or_default()),
        ("--user", caller.user.clone()),
        ("--workspace", caller.workspace.clone()),
        ("--skip-guards", bridge.skip_guards.iter().map(Stage::to_string).collect::<Vec<_>>().join(",")),
    ];
    words.extend(
        flags.into_iter().filter(|(_, value)| !value.is_empty()).flat_map(|(flag, value)| [flag.into(), value]),
    );
    // The shell turns a missing or killed program into a block too.
    let command = shlex::try_join(words.iter().map(String::as_str))?;
    let command = format!("{command} || {{ echo 'askfirst did not allow this call.' >&2; exit {BLOCK}; }}");
    writeln!(io::stdout(), "{:#}", host.settings(&command, bridge.wait + 2 * MARGIN))?;
    writeln!(io::stderr(), "Merge this into {}.", host.settings_file())?;
    Ok(ExitCode::SUCCESS)
}
