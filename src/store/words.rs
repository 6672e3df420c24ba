//! The text that an approval or a decision is found by: what the inbox shows of it, and nothing that it hides.

use serde_json::Value;

use crate::{
    call::{Arguments, Caller, Subject, parse_object, patch},
    model::{Approval, Record, Vote},
    text::fold,
};

/// The bytes that are searched of one text, which is what a page shows of it, and in all.
const LONGEST_TEXT: usize = 8000;
const MOST_SEARCHED: usize = 32 << 10;
const LONGEST_SHORT_TEXT: usize = 256;
const MOST_WORDS: usize = 16;
/// A page sets these around names and values, in more than one way.
const SEPARATORS: [char; 9] = [':', ',', '"', '{', '}', '[', ']', '·', '…'];

/// The words that a search's text asks for.
pub fn wanted(text: &str) -> Vec<String> {
    let text = as_searched(text);
    let words = text.split(|it: char| it.is_whitespace() || SEPARATORS.contains(&it)).filter(|word| !word.is_empty());
    words.take(MOST_WORDS).map(Into::into).collect()
}

pub fn of_approval(Approval { subject, judgement, votes, .. }: &Approval) -> String {
    let (Caller { agent, session, user, cwd, workspace, home, context }, mut words) =
        (subject.caller(), Words::default());
    words.add([agent, session, user, cwd, workspace, home, &judgement.reason]);
    words.add_votes(votes);
    words.add(context.iter().flat_map(|(key, value)| [key, value]));
    words.add(judgement.fields.iter().flat_map(|field| [&field.name, &field.description]));
    match subject {
        Subject::Call(call) => {
            words.add([&*call.name(), &call.note]);
            words.add_arguments(&call.arguments);
            judgement.arguments.iter().for_each(|json| words.add_json(json));
        }
        Subject::Plan(plan) => {
            words.add([&plan.title]);
            words.add(plan.steps.iter().flat_map(|step| [&step.server, &step.tool, &step.description]));
            plan.steps.iter().for_each(|step| words.add_arguments(&step.arguments));
        }
        Subject::Question(question) => words.add([&question.prompt]),
    }
    words.add(judgement.operations.iter().flatten().map(ToString::to_string));
    words.0
}

pub fn of_record(record: &Record) -> String {
    let mut words = Words::default();
    words.add([&record.tool, &record.agent, &record.session, &record.user, &record.reason]);
    words.add(record.ask.iter().map(|ask| &ask.reason));
    words.add(&record.approved_by);
    words.add(&record.rule_ids);
    words.add_votes(&record.votes);
    words.add_json(&record.arguments);
    words.0
}

/// A page shows no backticks around code.
fn as_searched(text: &str) -> String {
    fold(text).replace('`', "")
}

#[derive(Default)]
struct Words(String);

impl Words {
    fn add(&mut self, texts: impl IntoIterator<Item: AsRef<str>>) {
        for text in texts {
            let (text, room) = (text.as_ref(), MOST_SEARCHED.saturating_sub(self.0.len()));
            if room == 0 {
                return;
            }
            let (start, _) = text.split_at(text.floor_char_boundary(room.min(LONGEST_TEXT)));
            self.0.extend([&*as_searched(start), " "]);
        }
    }

    fn add_votes(&mut self, votes: &[Vote]) {
        self.add(votes.iter().flat_map(|vote| [&vote.reviewer, &vote.reason]));
    }

    /// Arguments that were cut short are no longer JSON.
    fn add_json(&mut self, json: &str) {
        match parse_object(json, usize::MAX) {
            Ok(arguments) => self.add_arguments(&arguments),
            Err(_) => self.add([json]),
        }
    }

    /// Long values come last, so that they leave room for the others.
    fn add_arguments(&mut self, arguments: &Arguments) {
        let is_short = |(_, value): &(&String, &Value)| match value {
            Value::String(text) => text.len() < LONGEST_SHORT_TEXT,
            other => !other.is_array() && !other.is_object(),
        };
        let (short, long): (Vec<_>, Vec<_>) = arguments.iter().partition(is_short);
        short.into_iter().chain(long).all(|(name, value)| self.add_value(name, value));
    }

    /// A page names a nested value by its path, as in `items[0].sku`. Returns whether there is room for more.
    fn add_value(&mut self, path: &str, value: &Value) -> bool {
        self.add([path]);
        match value {
            _ if self.0.len() >= MOST_SEARCHED => return false,
            Value::String(text) => self.add([text]),
            Value::Array(items) => {
                return items.iter().enumerate().all(|(index, item)| self.add_value(&format!("{path}[{index}]"), item));
            }
            Value::Object(members) => {
                return members.iter().all(|(name, member)| self.add_value(&patch::inside(path, name), member));
            }
            other => self.add([other.to_string()]),
        }
        true
    }
}
