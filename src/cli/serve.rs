//! `askfirst serve` runs the daemon, and the console if there is a terminal.

use std::{
    io::{self, Write},
    process::ExitCode,
    thread,
};

use clap::builder::BoolishValueParser;
use tokio::runtime::{Builder, Runtime};

use super::{
    Outcome,
    client::Client,
    console::{self, Screen},
    logs,
    validate::accept,
};
use crate::{
    daemon::{Daemon, first_load, settings::Settings},
    policy::STACK_SIZE,
    telemetry::{Exporters, Telemetry},
};

/// For costly requests and for looking up host names.
const MOST_SIDE_THREADS: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask in this terminal
    #[arg(long, env = "ASKFIRST_NO_CONSOLE", value_parser = BoolishValueParser::new())]
    no_console: bool,
    /// error, warn, info or debug
    #[arg(long, env = "ASKFIRST_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
    /// [default: text in a terminal, and else json]
    #[arg(long, env = "ASKFIRST_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<logs::Format>,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(Args { no_console, log_level, log_format, settings }: Args) -> Outcome {
    let load = first_load(&settings.source())?;
    let policy = accept(&load)?;
    let screen = Screen::default();
    let no_console = no_console || settings.audit_stdout;
    let _logs = logs::start(log_level, log_format, screen.clone())?;
    let exporters = Exporters::from_environment()?;
    let telemetry = Telemetry::new(&exporters, settings.ops_listen.is_some());
    // One thread takes its tasks in order, so calls that come together share each step and their audit write.
    let mut agents = if settings.threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = build(agents.worker_threads(settings.threads.into()))?;
    let background = build(Builder::new_multi_thread().worker_threads(1).thread_name("background"))?;
    let daemon = runtime.block_on(Daemon::start(settings, policy, load.seen, telemetry, background.handle()))?;
    drop((load.policy, load.problems));
    let reviewing = daemon.reviewing.as_ref().filter(|_| console::has_terminal());
    // Not through the log, which may be kept where others read it.
    if let Some(reviewing) = reviewing
        && let Some(link) = reviewing.inbox.one_time_link()?
    {
        writeln!(io::stdout(), "Open the inbox within 10 minutes (the link works once):\n{link}")?;
    }
    // With TLS, the console would need a name and perhaps a certificate, as `askfirst review` can be given.
    if let Some(reviewing) = reviewing.filter(|it| !no_console && !it.address.has_tls()) {
        let (client, screen) = (Client::new(reviewing.address.clone(), Some(&reviewing.owner_token))?, screen.clone());
        thread::Builder::new().name("console".into()).spawn(move || match console::run(&client, &screen) {
            Ok(()) => {
                tracing::info!("this terminal no longer asks; `askfirst review` does, and Ctrl-C stops the daemon")
            }
            Err(error) => tracing::error!("the console has stopped: {error:#}"),
        })?;
    }
    let ended = runtime.block_on(daemon.run());
    screen.release();
    exporters.flush();
    [background, runtime].into_iter().for_each(Runtime::shutdown_background);
    ended.map(|()| ExitCode::SUCCESS)
}

fn build(runtime: &mut Builder) -> io::Result<Runtime> {
    runtime.max_blocking_threads(MOST_SIDE_THREADS).thread_stack_size(STACK_SIZE).enable_all().build()
}
