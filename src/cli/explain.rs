//! `askfirst explain` shows what a call does and which rules it meets, with no daemon.

use std::{io::Write, path::PathBuf, process::ExitCode};

use anstyle::{AnsiColor, Style};
use anyhow::anyhow;
use serde_json::json;
use tokio::runtime::Builder;

use super::{
    Outcome,
    check::CallArgs,
    console::frame::{BOLD, DIM},
    json,
    validate::accept,
};
use crate::{
    api::{proto::ListPathsRequest, read_call},
    bridge::disk,
    clock,
    daemon::settings::ReadingLimits,
    engine::Simulation,
    policy::{ActivePolicy, Charge, Effect, Evaluation, Judgement},
    text::visible,
    time::Timestamp,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    call: CallArgs,
    /// The policy file [default: the one that `setup` wrote, or else the built-in policy]
    #[arg(long, env = "ASKFIRST_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,
    /// When the call is made, such as 2026-03-29T09:30:00+02:00 [default: now]
    #[arg(long)]
    time: Option<Timestamp>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: ReadingLimits,
}

pub fn run(args: Args) -> Outcome {
    let source = args.limits.source(args.policy);
    if source.path.is_none() && !args.json {
        anstream::eprintln!("By the built-in policy. Give --policy for your own.");
    }
    let policy = accept(&source.load())?;
    let read = |request| {
        read_call(&request, args.limits.max_json_depth.into()).map_err(|status| anyhow!(status.message().to_owned()))
    };
    let call = if args.call.look {
        let list_paths =
            async |ListPathsRequest { call }| anyhow::Ok(policy.paths(&read(call.unwrap_or_default())?).into());
        read(Builder::new_current_thread().build()?.block_on(disk::look(args.call.into(), list_paths))?)?
    } else {
        read(args.call.into())?
    };
    let active = ActivePolicy::new(policy.clone(), Default::default()).at(|| args.time.unwrap_or_else(clock::now));
    let (mut steps, evaluations) = policy.explain(&call, active.situation());
    let decision = Simulation::default().check_call(&active, &call)?;
    // Something other than a rule, such as a limit, may have made the answer stricter.
    steps.iter_mut().flat_map(|step| &mut step.met).for_each(|met| met.decides &= met.effect >= decision.effect());
    let notes = notes(&policy.judge(&call, active.situation()));
    let mut output = anstream::stdout().lock();
    if args.json {
        let mut whole = json::offline_decision(&decision);
        whole.insert("operations".into(), json!(steps));
        whole.extend((!notes.is_empty()).then(|| ("notes".into(), json!(notes))));
        whole.extend((!evaluations.is_empty()).then(|| ("expressions".into(), json!(evaluations))));
        json::write_line(&mut output, &whole)?;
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
        step.missed.iter().try_for_each(|missed| writeln!(output, "        {DIM}{}{DIM:#}", visible(missed)))?;
    }
    for Evaluation { of, holds, doubt, saw } in evaluations {
        let result =
            holds.map_or_else(|| format!("cannot be told: {}", doubt.unwrap_or_default()), |it| format!("is {it}"));
        writeln!(output, "{} the `when` of {}", badge(None), visible(&format!("{of} {result}")))?;
        saw.iter().try_for_each(|value| writeln!(output, "        {DIM}{}{DIM:#}", visible(value)))?;
    }
    notes.iter().try_for_each(|note| writeln!(output, "{} {}", badge(None), visible(note)))?;
    writeln!(output, "\n{} {}", badge(Some(decision.effect())), visible(&decision.reason))?;
    Ok(ExitCode::SUCCESS)
}

/// What rewrites, limits, labels and shadow rules make of the call.
fn notes(Judgement { arguments, session_effects, shadow, .. }: &Judgement) -> Vec<String> {
    let mut notes = Vec::from_iter(arguments.iter().map(|json| format!("is judged with the arguments {json}")));
    notes.extend(session_effects.charges.iter().map(|Charge { limit, entry }| match entry {
        Ok((_, amount)) => {
            let (amount, max) = (amount.to_plain_string(), limit.max.to_plain_string());
            format!("adds {amount} to limit `{}`, taken to stand at 0 of {max}", limit.id)
        }
        Err(why) => format!("cannot be counted by limit `{}`: {why}", limit.id),
    }));
    notes.extend(session_effects.labels.iter().map(|(name, is_exact)| {
        format!("earns the label `{name}` if it goes ahead{}", if is_exact { "" } else { ", for restricting only" })
    }));
    notes.extend(session_effects.needs_labels.then(|| "depends on the session's labels, taken to be none".into()));
    notes.extend(
        shadow.iter().map(|it| format!("would get {} with the shadow rules: {}", it.effect, it.rule_ids.join(", "))),
    );
    notes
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
