//! Shows several requests, and takes one answer for those that the reviewer picks.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};

use super::{
    frame::{BOLD, DIM, Detail},
    panel,
    prompt::{Prompt, Stop, complain, say},
};
use crate::{
    api::proto::{self, ResolveApprovalRequest as Ballot},
    cli::{client::Client, fields},
    text::visible,
};

/// More than this, nobody reads.
const MOST_SHOWN: usize = 20;
const KEYS: &str = "y 1 3 or y all approve · n 2 or n all refuse · v view whole · Enter go back";

pub fn answer(prompt: &mut Prompt, client: &Client) -> Result<(), Stop> {
    let waiting: Vec<_> = prompt.queue.answerable().map(|ticket| ticket.id.clone()).collect();
    let fetched = waiting.iter().take(MOST_SHOWN).map_while(|id| client.approval(id).ok());
    let shown: Vec<_> = fetched.filter(|approval| approval.can_answer).collect();
    let mut detail = Detail::Folded;
    let (approve, picked) = loop {
        let panels = shown.iter().enumerate().map(|(index, approval)| {
            format!("{BOLD}Request {} of {}{BOLD:#}\n{}", index + 1, shown.len(), panel::draw(approval, detail))
        });
        prompt.present(&format!("{}{DIM}{KEYS}{DIM:#}\n", panels.collect::<String>()))?;
        match prompt.value("Which?", |line| read(line, &shown))? {
            Pick::Back => return Err(Stop::Back),
            Pick::View => detail = Detail::Whole,
            Pick::Answer { approve, numbers } => break (approve, numbers),
        }
    };
    let reason = if approve { String::new() } else { prompt.line("Reason, if any:")? };
    let ballots = (1..).zip(&shown).filter(|(number, _)| picked.contains(number)).map(|(_, approval)| Ballot {
        id: approval.id.clone(),
        revision: approval.revision,
        approve,
        reason: reason.clone(),
        ..Default::default()
    });
    let request = proto::ResolveApprovalsRequest { answers: ballots.collect() };
    match client.ask(client.reviews().resolve_approvals(request)) {
        Ok(reply) => {
            for (number, resolution) in picked.iter().zip(reply.resolutions) {
                let outcome = match resolution.code {
                    0 => panel::outcome(resolution.state()),
                    _ => format!("Your answer did not count: {}", visible(&resolution.error)),
                };
                say(format_args!("{number}: {outcome}\n"))?;
            }
        }
        Err(error) => complain(&format!("Your answers may not have counted: {error}"))?,
    }
    Ok(())
}

enum Pick {
    Back,
    View,
    Answer { approve: bool, numbers: BTreeSet<usize> },
}

fn read(line: &str, shown: &[proto::Approval]) -> anyhow::Result<Pick> {
    let line = line.to_ascii_lowercase();
    let words: Vec<_> = line.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let number = |word: &&str| {
        let number = word.parse().ok().filter(|number| (1..=shown.len()).contains(number));
        number.with_context(|| format!("No request has the number {word}."))
    };
    let (approve, numbers): (_, BTreeSet<_>) = match words.as_slice() {
        [] => return Ok(Pick::Back),
        ["v"] => return Ok(Pick::View),
        [key @ ("y" | "n"), "all"] => (*key == "y", (1..=shown.len()).collect()),
        [key @ ("y" | "n"), rest @ ..] if !rest.is_empty() => {
            (*key == "y", rest.iter().map(number).collect::<Result<_, _>>()?)
        }
        _ => bail!("That is not an answer. {KEYS}"),
    };
    for (number, approval) in (1..).zip(shown).filter(|(number, _)| approve && numbers.contains(number)) {
        ensure!(!fields::are_missing(approval), "Request {number} needs values, so answer it on its own.");
    }
    Ok(Pick::Answer { approve, numbers })
}
