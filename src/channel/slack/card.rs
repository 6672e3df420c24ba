//! The message that stands for an approval, and the form that asks why it is denied.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    blocks::{Escaped, text},
    request::{Obstacle, Request},
};
use crate::{
    detect::{MASK, has_mask, mask_sensitive},
    gate::Verdict,
    policy::Route,
    review::{Approval, State, Vote},
    text::visible,
};

pub const APPROVE: &str = "approve";
pub const DENY: &str = "deny";
/// The id of the form's one block, and of its input.
pub const REASON: &str = "reason";

const MOST_EARLIER_CALLS: usize = 3;
const LONGEST_ASIDE: usize = 1000;
/// In characters, of up to four bytes each.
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

pub fn full(approval: &Approval, link: Option<&str>) -> Value {
    let mut request = Request::of(approval);
    let latest = approval.before.iter().skip(approval.before.len().saturating_sub(MOST_EARLIER_CALLS));
    let earlier: Vec<_> =
        latest.map(|call| format!("Just before ({}): {} {}", fate(call.verdict), call.tool, call.summary)).collect();
    let votes: Vec<_> = approval.votes.iter().map(vote).collect();
    let mut aside = |lines: &[String]| {
        let share = LONGEST_ASIDE / lines.len().max(1);
        let shown = lines.iter().map(|line| Escaped::new(&visible(&mask_sensitive(line)), share).text);
        let text = shown.take(20).collect::<Vec<_>>().join("\n");
        request.is_masked |= has_mask(&text);
        (!lines.is_empty()).then_some(Escaped { text, is_cut: false })
    };
    let asides = [aside(&earlier).map(|text| text.small_print()), aside(&votes).map(|text| text.section())];
    request.sections.extend(asides.into_iter().flatten());
    framed(approval, request, link)
}

/// A card that holds nothing of the request.
pub fn bare(approval: &Approval, link: Option<&str>) -> Value {
    let mut request = Request::default();
    request.obstacle = Some(Obstacle::CutOff);
    framed(approval, request, link)
}

fn framed(approval: &Approval, request: Request, link: Option<&str>) -> Value {
    let (heading, is_open) = (heading(approval), approval.state == State::Pending);
    let mut blocks = vec![json!({"type": "header", "text": text(&heading).plain()})];
    blocks.extend(request.sections);
    if request.is_masked {
        blocks.push(
            text(&format!(
                "Secrets are masked as {MASK} on this card, and so are personal numbers. The call keeps them."
            ))
            .section(),
        );
    }
    if is_open {
        blocks.push(Escaped::new(&needs(approval), LONGEST_ASIDE).section());
        blocks.extend(request.obstacle.map(|obstacle| text(&way_round(obstacle, approval, link.is_some())).section()));
        blocks.push(buttons(approval, request.obstacle.is_none(), link));
    }
    let time = match approval.end_time {
        Some(end) => format!("Ended {}", humantime::format_rfc3339_seconds(end.into())),
        None => format!("Expires {}", humantime::format_rfc3339_seconds(approval.expire_time().into())),
    };
    blocks.push(text(&format!("{time} · {} · revision {}", approval.id, approval.revision)).small_print());
    // Slack reads markup in `text`, so it holds nothing that an agent wrote.
    json!({"text": heading, "blocks": blocks})
}

fn heading(approval: &Approval) -> String {
    let standing = match approval.state {
        State::Pending if approval.routes.iter().any(|route| route.escalated) => "Escalated: approval needed",
        State::Pending => "Approval needed",
        State::Approved => "Approved",
        State::Refused => "Denied",
        State::Expired => "Expired",
        State::Cancelled => "Cancelled",
    };
    let warning = if approval.judgement.warning().is_some() { "May match a deny rule · " } else { "" };
    format!("{warning}{standing} · {} risk", approval.judgement.risk)
}

fn fate(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Allow | Verdict::AllowChanged => "allowed",
        Verdict::Deny => "denied",
        Verdict::Pending => "asked",
        Verdict::Handled => "done by a reviewer",
    }
}

fn vote(Vote { reviewer, approved, reason, .. }: &Vote) -> String {
    let answer = if *approved { "Approved" } else { "Denied" };
    format!("{answer} by {reviewer}{}{reason}", if reason.is_empty() { "" } else { ": " })
}

fn needs(approval: &Approval) -> String {
    let route = |route: &Route| {
        let members: Vec<_> = route.members().map(|member| visible(member)).collect();
        let who = if members.is_empty() { "any reviewers".into() } else { members.join(", ") };
        format!("{} of {who}", route.quorum)
    };
    let routes: Vec<_> = approval.routes.iter().map(route).collect();
    format!("Votes: {} of {}. Needs {}.", approval.votes.len(), approval.votes_needed(), routes.join(" and "))
}

pub fn way_round(obstacle: Obstacle, approval: &Approval, has_link: bool) -> String {
    let place = if has_link { "Open it in the inbox" } else { "Use the inbox or `askfirst review`" };
    format!("{} {place} to answer {}.", obstacle.sentence(), approval.id)
}

fn buttons(approval: &Approval, can_approve: bool, link: Option<&str>) -> Value {
    let value = json!(Target { id: approval.id.clone(), revision: approval.revision }).to_string();
    let answer = |action, label, style| json!({"type": "button", "action_id": action, "text": text(label).plain(), "style": style, "value": value});
    let open = |url| json!({"type": "button", "action_id": "open", "text": text("Open in inbox").plain(), "url": url});
    let buttons = [
        can_approve.then(|| answer(APPROVE, "Approve", "primary")),
        Some(answer(DENY, "Deny", "danger")),
        link.map(open),
    ];
    json!({"type": "actions", "elements": buttons.into_iter().flatten().collect::<Vec<_>>()})
}

pub fn denial_form(origin: &Origin) -> Value {
    json!({
        "type": "modal",
        "callback_id": DENY,
        "private_metadata": json!(origin).to_string(),
        "title": text("Deny this request").plain(),
        "submit": text("Deny").plain(),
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
