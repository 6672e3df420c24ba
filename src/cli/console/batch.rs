//! Shows several requests, and takes one answer for those that the reviewer picks.

use std::collections::BTreeSet;

use anyhow::{Context, bail};

use super::{
    frame::{BOLD, DIM, Detail},
    panel,
    prompt::{Prompt, Stop, complain, say},
};
use crate::{
    api::proto::{self, ResolveApprovalRequest},
    api::{client::Client, read_view},
    model::view::{Obstacle, View},
    text::visible,
};

/// More than this, nobody reads.
const MOST_SHOWN: usize = 20;
const KEYS: &str = "y 1 3 or y all approve · n 2 or n all refuse · v view whole · Enter go back";

pub fn answer(prompt: &mut Prompt, client: &Client) -> Result<(), Stop> {
    let waiting: Vec<_> = prompt.queue.answerable().map(|entry| entry.id.clone()).collect();
    let fetched = waiting.iter().take(MOST_SHOWN).map_while(|id| client.approval(id).ok());
    let shown: Vec<View> = fetched.filter(|approval| approval.can_answer).map(read_view).collect::<Result<_, _>>()?;
    let mut detail = Detail::Folded;
    let (approve, picked) = loop {
        let (mut text, mut obstacles) = (String::new(), Vec::new());
        for (number, view) in (1..).zip(&shown) {
            let panel = panel::draw(view, detail);
            text += &format!("{BOLD}Request {number} of {}{BOLD:#}\n{}", shown.len(), panel.text);
            obstacles.push(view.obstacle(panel.is_cut));
        }
        prompt.present(&format!("{text}{DIM}{KEYS}{DIM:#}\n"))?;
        match prompt.value("Which?", |line| read(line, &obstacles))? {
            Pick::Back => return Err(Stop::Back),
            Pick::View => detail = Detail::Whole,
            Pick::Answer { approve, numbers } => break (approve, numbers),
        }
    };
    let reason = if approve { String::new() } else { prompt.line("Reason, if any:")? };
    let votes =
        (1..).zip(&shown).filter(|(number, _)| picked.contains(number)).map(|(_, approval)| ResolveApprovalRequest {
            id: approval.id.clone(),
            revision: approval.revision,
            approve,
            reason: reason.clone(),
            ..Default::default()
        });
    let request = proto::ResolveApprovalsRequest { answers: votes.collect() };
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

/// `shown` has, for each request, what keeps it from being approved as it is shown.
fn read(line: &str, shown: &[Option<Obstacle>]) -> anyhow::Result<Pick> {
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
    for (number, obstacle) in (1..).zip(shown).filter(|(number, _)| approve && numbers.contains(number)) {
        match obstacle {
            None => {}
            Some(Obstacle::NeedsForm) => bail!("Request {number} needs values, so answer it on its own."),
            Some(_) => bail!("Request {number} is folded, so type v to see all of it before you approve it."),
        }
    }
    Ok(Pick::Answer { approve, numbers })
}
