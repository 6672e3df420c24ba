//! The message that stands for an approval, and the form that asks why it is refused.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    blocks::{Escaped, text},
    request::Request,
};
use crate::{
    detect::{MASK, has_mask},
    model::{
        State, Verdict, Vote,
        view::{Obstacle, View},
    },
    policy::Route,
    text::visible,
};

pub const APPROVE: &str = "approve";
/// Cards that are already posted carry this id.
pub const REFUSE: &str = "deny";
/// The id of the form's one block, and of its input.
pub const REASON: &str = "reason";

const MOST_EARLIER_CALLS: usize = 3;
const LONGEST_EXTRA: usize = 1000;
/// This counts characters, of up to four bytes each.
const LONGEST_REASON: usize = 1000;

/// What a button answers: one revision of one approval.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub id: String,
    pub revision: u32,
}

/// What the form carries, because Slack does not say where a form was opened.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub target: Target,
    pub channel: String,
}

pub fn full(view: &View, link: Option<&str>) -> Value {
    let Request { mut sections, is_cut, .. } = Request::of(view);
    let latest = view.before.iter().skip(view.before.len().saturating_sub(MOST_EARLIER_CALLS));
    let earlier: Vec<_> = latest
        .map(|call| format!("Just before ({}): {} {}", past_tense(call.verdict), call.tool, call.summary))
        .collect();
    let edits = view.edits.last().map(|edit| format!("Edited by {}", edit.reviewer));
    let history: Vec<_> = edits
        .into_iter()
        .chain(view.votes.iter().map(vote))
        .chain(Some(view.stop_reason.clone()).filter(|it| !it.is_empty()))
        .collect();
    sections.extend(extra(&earlier).map(|text| text.small_print()));
    sections.extend(extra(&history).map(|text| text.section()));
    if view.is_masked || earlier.iter().any(|line| has_mask(line)) {
        let note =
            format!("Secrets are masked as {MASK} on this card, and so are personal numbers. The call keeps them.");
        sections.push(text(&note).section());
    }
    framed(view, sections, view.obstacle(is_cut), link)
}

/// Lines that a yes does not stand on, so that they may be cut.
fn extra(lines: &[String]) -> Option<Escaped> {
    let share = LONGEST_EXTRA.checked_div(lines.len())?;
    let shown: Vec<_> = lines.iter().take(20).map(|line| Escaped::new(&visible(line), share).text).collect();
    Some(Escaped { text: shown.join("\n"), is_cut: false })
}

/// A card that holds nothing of the request.
pub fn bare(view: &View, link: Option<&str>) -> Value {
    framed(view, Vec::new(), Some(Obstacle::CutOff), link)
}

fn framed(view: &View, sections: Vec<Value>, obstacle: Option<Obstacle>, link: Option<&str>) -> Value {
    let (heading, is_open) = (heading(view), view.state == State::Pending);
    let mut blocks = vec![json!({"type": "header", "text": text(&heading).plain()})];
    blocks.extend(sections);
    if is_open {
        blocks.push(Escaped::new(&needs(view), LONGEST_EXTRA).section());
        blocks.extend(obstacle.map(|obstacle| text(&advice(obstacle, &view.id, link.is_some())).section()));
        blocks.push(buttons(view, obstacle.is_none(), link));
    }
    let time = match view.end_time {
        Some(end) => format!("Ended {}", humantime::format_rfc3339_seconds(end.into())),
        None => format!("Expires {}", humantime::format_rfc3339_seconds(view.expire_time.into())),
    };
    blocks.push(text(&format!("{time} · {} · revision {}", view.id, view.revision)).small_print());
    // Slack reads markup in `text`, so it holds nothing that an agent wrote.
    json!({"text": heading, "blocks": blocks})
}

fn heading(view: &View) -> String {
    let status = match view.state {
        State::Pending if view.routes.iter().any(|route| route.escalated) => "Escalated: approval needed",
        State::Pending => "Approval needed",
        State::Approved if !view.stop_reason.is_empty() => "Approved, not run",
        State::Approved => "Approved",
        State::Refused => "Refused",
        State::Expired => "Expired",
        State::Cancelled => "Cancelled",
    };
    let warning = if !view.warning.is_empty() { "May match a deny rule · " } else { "" };
    format!("{warning}{status} · {} risk", view.risk)
}

fn past_tense(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Allow | Verdict::AllowChanged => "allowed",
        Verdict::Deny => "denied",
        Verdict::Pending | Verdict::AskInHost => "asked",
        Verdict::Handled => "done by a reviewer",
    }
}

fn vote(Vote { reviewer, approved, reason, .. }: &Vote) -> String {
    let answer = if *approved { "Approved" } else { "Refused" };
    format!("{answer} by {reviewer}{}{reason}", if reason.is_empty() { "" } else { ": " })
}

fn needs(view: &View) -> String {
    let route = |route: &Route| {
        let members: Vec<_> = route.members().map(|member| visible(member)).collect();
        let who = if members.is_empty() { "any reviewers".into() } else { members.join(", ") };
        format!("{} of {who}", route.quorum)
    };
    let routes: Vec<_> = view.routes.iter().map(route).collect();
    format!("Votes: {} of {}. Needs {}.", view.votes_counted, view.votes_needed, routes.join(" and "))
}

/// Why the request cannot be approved from its card, and where it can.
pub fn advice(obstacle: Obstacle, id: &str, has_link: bool) -> String {
    let why = match obstacle {
        Obstacle::NeedsForm => "This request needs a form, so it",
        Obstacle::CutOff => "This card is cut off, so the request",
        Obstacle::MaskHidesMore => "The masked text may hold more than a secret, so the request",
    };
    let how = if has_link { "Open it in the inbox" } else { "Use the inbox or `askfirst review`" };
    format!("{why} cannot be approved from Slack. {how} to answer {id}.")
}

fn buttons(view: &View, can_approve: bool, link: Option<&str>) -> Value {
    let value = json!(Target { id: view.id.clone(), revision: view.revision }).to_string();
    let answer = |action, label, style| json!({"type": "button", "action_id": action, "text": text(label).plain(), "style": style, "value": value});
    let open = |url| json!({"type": "button", "action_id": "open", "text": text("Open in inbox").plain(), "url": url});
    let buttons = [
        can_approve.then(|| answer(APPROVE, "Approve", "primary")),
        Some(answer(REFUSE, "Refuse", "danger")),
        link.map(open),
    ];
    json!({"type": "actions", "elements": buttons.into_iter().flatten().collect::<Vec<_>>()})
}

pub fn refusal_form(origin: &Origin) -> Value {
    json!({
        "type": "modal",
        "callback_id": REFUSE,
        "private_metadata": json!(origin).to_string(),
        "title": text("Refuse this request").plain(),
        "submit": text("Refuse").plain(),
        "close": text("Cancel").plain(),
        "blocks": [{
            "type": "input",
            "block_id": REASON,
            "optional": true,
            "label": text("Reason").plain(),
            "hint": text("The agent reads this. Say what it should do instead.").plain(),
            "element": {"type": "plain_text_input", "action_id": REASON, "multiline": true, "max_length": LONGEST_REASON},
        }],
    })
}
