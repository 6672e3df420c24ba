use std::{io::Write, path::PathBuf, process::ExitCode};

use anstyle::{AnsiColor, Style};
use serde_json::json;

use super::{
    Outcome,
    check::CallArgs,
    console::frame::{BOLD, DIM},
    json,
    validate::accept,
};
use crate::{
    gate::Offline,
    policy::Effect,
    server::{read_call, settings::ReadingLimits},
    text::visible,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    call: CallArgs,
    /// The policy file [default: the built-in policy]
    #[arg(long, env = "ASKFIRST_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: ReadingLimits,
}

pub fn run(args: Args) -> Outcome {
    let policy = accept(&args.limits.source(args.policy).load())?;
    let call = read_call(args.call.into(), args.limits.max_json_depth.into());
    let call = call.map_err(|status| anyhow::anyhow!(status.message().to_owned()))?;
    let (steps, answer) = (policy.explain(&call), Offline::new(&policy).check(&call)?);
    let mut output = anstream::stdout().lock();
    if args.json {
        let mut whole = json::offline_answer(&answer);
        whole.insert("operations".into(), json!(steps));
        json::write_line(&mut output, &whole.into())?;
        return Ok(ExitCode::SUCCESS);
    }
    for step in steps {
        writeln!(output, "{} {}", badge(step.effect), visible(&step.operation))?;
        for met in step.met {
            let origin = met.origin.map(|origin| format!(" at {origin}")).unwrap_or_default();
            let (style, mark) = if met.decides { (BOLD, '▸') } else { (DIM, ' ') };
            writeln!(
                output,
                "      {style}{mark} {}: {}{}{style:#}",
                met.effect,
                visible(&met.what),
                visible(&origin)
            )?;
        }
    }
    writeln!(output, "\n{} {}", badge(Some(answer.effect())), visible(&answer.reason))?;
    Ok(ExitCode::SUCCESS)
}

fn badge(effect: Option<Effect>) -> String {
    let (style, word) = match effect {
        Some(Effect::Allow) => (AnsiColor::Green.on_default().bold(), "allow"),
        Some(Effect::Ask) => (AnsiColor::Yellow.on_default().bold(), "ask"),
        Some(Effect::Deny) => (AnsiColor::Red.on_default().bold(), "deny"),
        None => (Style::new(), "·"),
    };
    format!("{style}{word:<5}{style:#}")
}
