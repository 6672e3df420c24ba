//! `askfirst setup` shows what it would change, and then installs or removes the hooks, the policy and the service.

use std::{
    fs::DirBuilder,
    io::{self, IsTerminal},
    os::unix::fs::DirBuilderExt,
    process::ExitCode,
    thread,
    time::Duration,
};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, bail, ensure};
use clap::ValueEnum;

use super::{Outcome, allow::current_project, console::say, health, hook, target::GateTarget, validate::accept};
use crate::{
    api::{AGENT_ADDRESS, Address, proto::DescribePolicyRequest},
    bridge::hook::{Host, Install},
    daemon::{StateDir, settings::ReadingLimits, usual_policy},
    model::diff::{Mark, compare},
    setup::{self, Edit, Fault, Service},
    text::visible,
};

const START_TRIES: usize = 50;
const BETWEEN_TRIES: Duration = Duration::from_millis(100);
const FINAL_QUESTION: &str =
    "Should the policy's allow also skip the host's own prompts (--final)? Then only askfirst asks.";

#[derive(clap::Args)]
pub struct Args {
    /// The hosts to set up [default: all that are installed]
    #[arg(value_name = "HOST")]
    hosts: Vec<Host>,
    /// Make the changes without asking
    #[arg(long, short)]
    yes: bool,
    /// Leave the service alone; you run `askfirst serve` yourself
    #[arg(long)]
    no_service: bool,
    /// Remove the hooks, and the service with the last of them. The policy and the audit log stay
    #[arg(long)]
    undo: bool,
    /// Let the policy's allow skip the host's own prompt too, as a person's yes does
    #[arg(long = "final", conflicts_with = "undo")]
    is_final: bool,
    /// Where the daemon takes agents: HOST:PORT or unix:PATH [default: as it is set up already, or 127.0.0.1:7410]
    #[arg(long, env = "ASKFIRST_ADDR")]
    addr: Option<Address>,
    #[command(flatten)]
    limits: ReadingLimits,
}

pub fn run(args: Args) -> Outcome {
    if args.undo { args.remove() } else { args.install() }.map(|()| ExitCode::SUCCESS)
}

impl Args {
    fn install(&self) -> anyhow::Result<()> {
        let present = Host::value_variants().iter().copied().filter(|host| setup::is_present(*host));
        let hosts = if self.hosts.is_empty() { present.collect() } else { self.named_hosts() };
        ensure!(!hosts.is_empty(), "no coding agent was found; name yours, as in `askfirst setup claude-code`");
        let target = GateTarget { addr: self.address()? };
        let installs = self.installs(&hosts, &target.addr)?;
        let policy = setup::new_policy(usual_policy().context("there is no home folder; set HOME")?)?;
        if policy.before.is_some() {
            accept(&self.limits.source(Some(policy.path.clone())).load())?;
        }
        let service = (!self.no_service).then(|| plan_service(&policy, &target.addr)).transpose()?;
        let hooks = installs.iter().map(|install| setup::plan_hook(install.host, Some(install)));
        let hooks: Vec<_> = hooks.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();

        let is_serving = || health::ask(&target, BETWEEN_TRIES * 10).is_ok();
        let is_changed = self.agree([&policy].into_iter().chain(&service).chain(&hooks))?;
        apply([&policy])?;
        // The daemon comes first, since a hook without one blocks every call.
        if let Some(service) = service.filter(|service| service.changes_anything() || !is_serving()) {
            DirBuilder::new().recursive(true).mode(0o700).create(state_folder()?.0)?;
            apply([&service])?;
            Service::HERE.start()?;
            (0..START_TRIES).take_while(|_| !is_serving()).for_each(|_| thread::sleep(BETWEEN_TRIES));
        }
        apply(&hooks)?;

        let names = hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(", ");
        let done = if is_changed { "Restart them to load the hook." } else { "Nothing had to change." };
        say(format_args!(
            "askfirst is set up for {names}. {done}\nThe policy is {}.\n",
            visible(&policy.path.to_string_lossy())
        ))?;
        let of_daemon =
            if is_serving() { self.other_policy(&target, &policy) } else { Some(self.not_running(&target.addr)) };
        warn(of_daemon, &hosts)?;
        say(format_args!("Answer requests with `askfirst review`. `askfirst doctor` tries the whole path.\n"))
    }

    fn named_hosts(&self) -> Vec<Host> {
        Host::value_variants().iter().copied().filter(|host| self.hosts.contains(host)).collect()
    }

    fn address(&self) -> anyhow::Result<Address> {
        let of_hook =
            || Host::value_variants().iter().find_map(|host| Some(installed_flags(*host).ok()??.bridge.target.addr));
        Ok(self.addr.clone().or_else(of_hook).unwrap_or(AGENT_ADDRESS.into()))
    }

    /// A hook that is installed keeps its flags, but for a `--wait` that an earlier version wrote by default.
    fn installs(&self, hosts: &[Host], address: &Address) -> anyhow::Result<Vec<Install>> {
        let installed = hosts.iter().map(|host| installed_flags(*host)).collect::<Result<Vec<_>, _>>()?;
        let offers_final = hosts.iter().zip(&installed).any(|(host, flags)| host.takes_final() && flags.is_none());
        let is_final =
            self.is_final || (offers_final && !self.yes && io::stdin().is_terminal() && asks(FINAL_QUESTION)?);
        let install = |(host, flags): (&Host, Option<hook::Args>)| {
            let mut flags =
                flags.map_or_else(|| hook::Args::of(&["askfirst".into(), "hook".into(), host.to_string()]), Ok)?;
            flags.is_final |= is_final && host.takes_final();
            flags.bridge.wait.take_if(|wait| *wait == super::bridge_args::USUAL_WAIT);
            if self.addr.is_some() || flags.bridge.target.addr.to_string() == AGENT_ADDRESS {
                flags.bridge.target.addr = address.clone();
            }
            hook::Args { host: *host, ..flags }.install()
        };
        hosts.iter().zip(installed).map(install).collect()
    }

    fn not_running(&self, address: &Address) -> Fault {
        let fix = if self.no_service {
            format!("start it with `{}`", serve_command(address))
        } else {
            Service::HERE.where_its_log_is().into()
        };
        Fault::new("the daemon is not running, and until it is, every tool call is blocked", fix)
    }

    /// A daemon that was started by hand answers the hooks, and keeps the service from taking the address.
    fn other_policy(&self, target: &GateTarget, policy: &Edit) -> Option<Fault> {
        let own = self.limits.source(Some(policy.path.clone())).load().policy?;
        let client = target.connect().ok()?;
        let in_force = client.ask(client.gate().describe_policy(DescribePolicyRequest::default())).ok()?;
        let next = if self.no_service { serve_command(&target.addr) } else { "askfirst setup".into() };
        (in_force.policy_version != *own.version).then(|| {
            Fault::new(
                format!("that policy is not in force, since the daemon at {} has another", target.addr),
                format!("stop that daemon, and run `{next}`"),
            )
        })
    }

    fn remove(&self) -> anyhow::Result<()> {
        let is_named = |host: &&Host| self.hosts.is_empty() || self.hosts.contains(host);
        let (hosts, others): (Vec<&Host>, Vec<_>) = Host::value_variants().iter().partition(is_named);
        let hooks = hosts.into_iter().map(|host| setup::plan_hook(*host, None)).collect::<Result<Vec<_>, _>>()?;
        let is_needed = others.into_iter().any(|host| !setup::installed(*host).is_ok_and(|hooks| hooks.is_empty()));
        let service = (!self.no_service && !is_needed).then(|| Service::HERE.plan_removal()).transpose()?;
        if !self.agree(hooks.iter().flatten().chain(&service))? {
            return say(format_args!("There is nothing to remove.\n"));
        }
        apply(hooks.iter().flatten())?;
        if let Some(service) = service.filter(Edit::changes_anything) {
            Service::HERE.stop()?;
            service.apply()?;
        }
        say(format_args!("Removed. The policy, the grants and the audit log are still there.\n"))
    }

    /// Shows the changes, fails unless the user agrees, and returns whether there are any.
    fn agree<'a>(&self, edits: impl Iterator<Item = &'a Edit>) -> anyhow::Result<bool> {
        let edits: Vec<_> = edits.filter(|edit| edit.changes_anything()).collect();
        edits.iter().try_for_each(|edit| show(edit))?;
        if !edits.is_empty() && !self.yes && !asks("Make these changes?")? {
            bail!("nothing was changed; answer y, or pass --yes");
        }
        Ok(!edits.is_empty())
    }
}

fn warn(of_daemon: Option<Fault>, hosts: &[Host]) -> anyhow::Result<()> {
    let mut faults = Vec::from_iter(of_daemon);
    for host in hosts {
        faults.extend(setup::faults(*host, &current_project()?)?);
    }
    faults
        .iter()
        .try_for_each(|Fault { what, fix }| say(format_args!("Warning: {}; {}.\n", visible(what), visible(fix))))
}

fn serve_command(address: &Address) -> String {
    match address.to_string() {
        address if address == AGENT_ADDRESS => "askfirst serve".into(),
        address => format!("askfirst serve --listen {address}"),
    }
}

fn installed_flags(host: Host) -> anyhow::Result<Option<hook::Args>> {
    Ok(setup::installed(host)?.iter().find_map(|hook| hook::Args::of(&hook.words).ok()))
}

fn state_folder() -> anyhow::Result<StateDir> {
    StateDir::new(std::env::var_os("ASKFIRST_STATE_DIR").map(Into::into))
}

/// A service does not get the user's environment, so its command names every path.
fn plan_service(policy: &Edit, address: &Address) -> anyhow::Result<Edit> {
    Service::HERE.check_manager()?;
    let state = state_folder()?.0;
    let mut words = vec![setup::own_path()?, "serve".into(), "--notify".into()];
    let flags = [
        ("--policy", policy.path.to_string_lossy().into_owned()),
        ("--state-dir", state.to_string_lossy().into_owned()),
        ("--listen", address.to_string()),
        ("--shutdown-delay", "0s".into()),
    ];
    words.extend(flags.into_iter().flat_map(|(flag, value)| [flag.into(), value]));
    words.extend(std::env::var("ASKFIRST_REVIEW_LISTEN").into_iter().flat_map(|it| ["--review-listen".into(), it]));
    Service::HERE.plan(&words, &state.join("daemon.log"))
}

fn apply<'a>(edits: impl IntoIterator<Item = &'a Edit>) -> anyhow::Result<()> {
    edits.into_iter().filter(|edit| edit.changes_anything()).try_for_each(Edit::apply)
}

/// Lines that stay are left out, since settings may hold secrets.
fn show(edit: &Edit) -> anyhow::Result<()> {
    let bold = Style::new().bold();
    say(format_args!("{bold}{}{bold:#}: {}\n", visible(&edit.path.to_string_lossy()), edit.purpose))?;
    let Some(after) = &edit.after else { return say(format_args!("  (the file is deleted)\n\n")) };
    for (mark, line) in compare(edit.text().trim_end(), after.trim_end()) {
        let (sign, style) = match mark {
            Mark::Added => ('+', AnsiColor::Green.on_default()),
            Mark::Removed => ('-', AnsiColor::Red.on_default()),
            Mark::Kept | Mark::Heading | Mark::File => continue,
        };
        say(format_args!("  {style}{sign} {}{style:#}\n", visible(line.trim_end())))?;
    }
    say(format_args!("\n"))
}

fn asks(question: &str) -> anyhow::Result<bool> {
    say(format_args!("{question} [y/N] "))?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
}
