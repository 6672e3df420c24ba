//! `askfirst hook` answers one event of a coding agent. Any failure blocks the call.

use std::{
    env,
    io::{self, Write},
    process::ExitCode,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, anyhow};

use super::{Outcome, bridge_args::BridgeArgs};
use crate::{
    api::proto::CheckToolCallRequest,
    bridge::{
        Stage,
        hook::{self, Host},
    },
    policy::STACK_SIZE,
};

/// With a message on standard error, this is the only failure on which every host blocks the call.
pub const BLOCK: u8 = 2;
/// After `--wait`, the hook gives up within one of these, and the host is told to wait for two.
const MARGIN: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    host: Host,
    /// Print the host's settings that install this hook, with the other flags given here
    #[arg(long)]
    print_config: bool,
    #[command(flatten)]
    bridge: BridgeArgs,
}

pub fn run(Args { host, print_config, bridge }: Args) -> Outcome {
    if print_config {
        return print_settings(host, &bridge, &bridge.caller(&host.to_string())?);
    }
    let patience = bridge.wait + MARGIN;
    let connect = move |host: Host| {
        Ok((bridge.checker(format!("the {host} hook"), host.screens_results())?, bridge.caller(&host.to_string())?))
    };
    // This thread only keeps the time, so that nothing that hangs or panics can outlast the host's patience.
    let (sender, answer) = mpsc::sync_channel(1);
    let work = move || sender.send(hook::answer(host, io::stdin().lock(), connect));
    thread::Builder::new().stack_size(STACK_SIZE).spawn(work)?;
    let answer = answer.recv_timeout(patience).unwrap_or_else(|error| match error {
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
