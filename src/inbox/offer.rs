//! The narrowest change to the policy that would let through what people always approve.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use toml_writer::ToTomlKey;

use super::shown::Text;
use crate::{
    call::{Call, Digest, canonical, compare_numbers},
    detect::mask_secrets,
    model::Approval,
    policy::{
        AskReason,
        write::{list, literal_glob, pattern_lines},
    },
    text::{quoted, toml_string, visible},
};

/// An argument with more values than this is taken to be free.
const MOST_CHOICES: usize = 5;
const LARGEST_CALL: usize = 2000;

pub struct Offer {
    pub advice: Text,
    /// This is empty if no change to the policy would help.
    pub toml: Text,
}

/// The matchers of one rule, and comments on what they leave open.
#[derive(Default)]
struct Draft {
    matchers: Vec<String>,
    comments: Vec<String>,
}

impl Offer {
    pub fn can_use(approval: &Approval) -> bool {
        let is_small = |json: String| json.len() <= LARGEST_CALL && mask_secrets(&json) == json;
        approval.subject.call().is_some_and(|call| !approval.similar.is_empty() || is_small(call.arguments_json()))
    }

    pub fn from_approvals(approvals: &[Approval]) -> Option<Self> {
        let reasons: BTreeSet<_> = approvals.iter().flat_map(|it| &it.judgement.ask_reasons).collect();
        let mut rules = Vec::new();
        for reason in &reasons {
            match reason {
                AskReason::RiskTier => {}
                AskReason::Rule(id) => rules.push(quoted(id)),
                _ => {
                    let why =
                        "No rule would end this: a limit, an operator or the agent asks, or the call cannot be read.";
                    return Some(Self { advice: Text::sentence(why), toml: Text::default() });
                }
            }
        }
        let drafts = Some(drafts(approvals)).filter(|drafts| !drafts.is_empty())?;
        let allows = Vec::from_iter(drafts.iter().map(Draft::as_allow)).join("\n");
        if rules.is_empty() {
            let advice = "Add this to the policy, and calls like the latest ones stop asking.";
            return Some(Self { advice: Text::sentence(advice), toml: Text::block(&allows) });
        }
        let exceptions: String =
            drafts.iter().map(|draft| format!("  {{ {} }},\n", draft.matchers.join(", "))).collect();
        let advice = format!(
            "An ask beats an allow. Give {} this `unless`, and add the allow after it. For a preset's rule, first copy it \
             under a new id and `disable` the old one.",
            rules.join(" and ")
        );
        Some(Self {
            advice: Text::sentence(&advice),
            toml: Text::block(&format!("unless = [\n{exceptions}]\n\n{allows}")),
        })
    }
}

fn drafts(approvals: &[Approval]) -> Vec<Draft> {
    let (mut by_pattern, mut by_tool) = (BTreeMap::<_, Vec<&Call>>::new(), BTreeMap::<_, Vec<&Approval>>::new());
    for (approval, call) in approvals.iter().filter_map(|it| Some((it, it.subject.call()?))) {
        let workspace = if call.caller.workspace.is_empty() { &call.caller.cwd } else { &call.caller.workspace };
        for pattern in &approval.similar {
            by_pattern.entry(pattern_lines(pattern, workspace)).or_default().push(call);
        }
        if approval.similar.is_empty() {
            by_tool.entry(call.name()).or_default().push(approval);
        }
    }
    let of_pattern =
        |(lines, calls): (_, Vec<_>)| Draft { matchers: [callers(&calls), lines].concat(), comments: vec![] };
    by_pattern.into_iter().map(of_pattern).chain(by_tool.values().filter_map(|it| by_arguments(it))).collect()
}

fn callers(calls: &[&Call]) -> Vec<String> {
    let names = |name: fn(&Call) -> String| calls.iter().map(|call| literal_glob(&name(call))).collect::<BTreeSet<_>>();
    let (tools, agents) = (names(|call| call.name().into()), names(|call| call.caller.agent.clone()));
    let agents = (!agents.contains("")).then(|| list("agents", agents));
    [list("tools", tools)].into_iter().chain(agents).collect()
}

/// Returns nothing if the rule would allow far more than was approved: where no argument can be checked, or where the
/// calls have operations, which also depend on their folder and environment.
fn by_arguments(approvals: &[&Approval]) -> Option<Draft> {
    let calls: Vec<&Call> = approvals.iter().filter_map(|it| it.subject.call()).map(AsRef::as_ref).collect();
    if approvals.iter().any(|it| it.judgement.operations.iter().flatten().next().is_some()) {
        return None;
    }
    let names = calls.iter().flat_map(|call| call.arguments.keys().filter(|name| !call.note_arguments.contains(name)));
    let names: BTreeSet<_> = names.collect();
    let comments = vec!["# Further arguments, the user and the context are not checked.".into()];
    let mut draft = Draft { matchers: callers(&calls), comments };
    let mut is_narrow = names.is_empty();
    for name in names {
        let values: Option<Vec<_>> = calls.iter().map(|call| call.arguments.get(name)).collect();
        let is_path = !name.is_empty() && !name.contains(['.', '*', '[']) && visible(name) == *name;
        match values.filter(|_| is_path).and_then(|values| condition(&values)) {
            Some(condition) => {
                draft.matchers.push(format!("args.{} = {{ {condition} }}", name.to_toml_key()));
                is_narrow = true;
            }
            None => draft.comments.push(format!("# {} varies, and is not checked.", toml_string(name))),
        }
    }
    is_narrow.then_some(draft)
}

fn condition(values: &[&Value]) -> Option<String> {
    let literal = |value: &&Value| match value {
        Value::String(text) => Some(toml_string(text)),
        Value::Number(number) if number.is_i64() || number.as_str().contains('.') => Some(canonical(value)),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    };
    let choices = Vec::from_iter(values.iter().map(literal).collect::<Option<BTreeSet<_>>>()?);
    let repeats = choices.len() <= MOST_CHOICES && 2 * choices.len() <= values.len().max(2);
    if repeats {
        return Some(format!("one_of = [{}]", choices.join(", ")));
    }
    let mut numbers = values.iter().map(|value| value.as_number()).collect::<Option<Vec<_>>>()?;
    numbers.sort_by(|one, other| compare_numbers(one, other));
    Some(format!("gte = {}, lte = {}", numbers.first()?, numbers.last()?))
}

impl Draft {
    fn as_allow(&self) -> String {
        let id = hex::encode(Digest::of(self.matchers.iter().map(String::as_str)).0);
        let start = ["[[rule]]".into(), format!("id = \"approved-{id:.8}\""), "effect = \"allow\"".into()];
        start.iter().chain(&self.matchers).chain(&self.comments).flat_map(|line: &String| [line, "\n"]).collect()
    }
}
