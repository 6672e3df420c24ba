use std::{
    io::{self, Write},
    process::ExitCode,
    thread,
};

use clap::builder::BoolishValueParser;

use super::{
    Outcome,
    client::Client,
    console::{self, Screen},
    logs,
    validate::accept,
};
use crate::{
    policy::STACK_SIZE,
    server::{Daemon, settings::Settings},
};

/// Threads for large requests. More of them wait their turn.
const MOST_SIDE_THREADS: usize = 2;

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask in this terminal
    #[arg(long, env = "ASKFIRST_NO_CONSOLE", value_parser = BoolishValueParser::new())]
    no_console: bool,
    /// error, warn, info or debug
    #[arg(long, env = "ASKFIRST_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(Args { no_console, log_level, settings }: Args) -> Outcome {
    let load = settings.source().load();
    let policy = accept(&load)?;
    let screen = Screen::default();
    logs::start(log_level, screen.clone());
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(settings.threads.into())
        .max_blocking_threads(MOST_SIDE_THREADS)
        .thread_stack_size(STACK_SIZE)
        .enable_all()
        .build()?;
    let daemon = runtime.block_on(Daemon::start(settings, policy, load.seen))?;
    drop((load.policy, load.problems));
    // Not through the log, which may be kept where others read it.
    if console::has_terminal()
        && let Some(link) = daemon.inbox.one_time_link()?
    {
        writeln!(io::stdout(), "Open the inbox within 10 minutes (the link works once):\n{link}")?;
    }
    if !no_console && console::has_terminal() {
        let (client, screen) = (Client::new(daemon.review_address.clone(), Some(&daemon.owner_token))?, screen.clone());
        thread::Builder::new().name("console".into()).spawn(move || match console::run(&client, &screen) {
            Ok(()) => {
                tracing::info!("this terminal no longer asks; `askfirst review` does, and Ctrl-C stops the daemon")
            }
            Err(error) => tracing::error!("the console has stopped: {error:#}"),
        })?;
    }
    let ended = runtime.block_on(daemon.run());
    screen.release();
    runtime.shutdown_background();
    ended.map(|()| ExitCode::SUCCESS)
}
