//! `args.PATH` and `context.KEY`: matches conditions on a value. A value that cannot be compared never helps to allow.

use std::{cmp::Ordering, mem::discriminant};

use serde_json::{Number, Value};

use super::{Fit, Glob, LazyRegex, MatchContext, RequiredText, Side, email, regex::of_any};
use crate::{
    call::{ArgumentPath, Arguments, Caller, Found, compare_numbers, plain_decimal, strict_decimal},
    text::fold,
};

/// The conditions on one argument, which must all hold.
pub struct ArgumentMatcher {
    pub path: ArgumentPath,
    pub conditions: Vec<Condition>,
}

/// The conditions on one fact of the request's `context`, which must all hold.
pub struct ContextMatcher {
    pub key: String,
    pub conditions: Vec<Condition>,
}

impl ContextMatcher {
    /// `has_defaults` says that a bound may match where the fact is absent.
    pub fn fit(&self, caller: &Caller, side: Side, has_defaults: bool) -> Fit {
        match caller.context.get(&self.key) {
            Some(text) => Fit::all(self.conditions.iter().map(|it| it.fit(&it.reading_of(text), caller, side))),
            None if has_defaults && needs_number(&self.conditions) => Fit::Maybe,
            None => self.conditions.iter().all(|it| matches!(it, Condition::Exists(false))).into(),
        }
    }
}

/// Returns true if the conditions bound a number, and do not leave out the calls that have none.
fn needs_number(conditions: &[Condition]) -> bool {
    let has = |wanted: fn(&Condition) -> bool| conditions.iter().any(wanted);
    has(|it| matches!(it, Condition::Compare(..))) && !has(|it| matches!(it, Condition::Exists(_)))
}

/// One test of a value. Where it holds a list, any entry may match.
pub enum Condition {
    OneOf(Vec<Value>),
    Contains(Vec<String>),
    Glob(Vec<Glob>),
    Regex(Vec<LazyRegex>),
    Compare(Number, fn(Ordering) -> bool),
    Exists(bool),
    EmailDomain(Vec<String>),
    SameAs(Reference),
}

/// The part of the request that `same_as` compares with.
pub enum Reference {
    User,
    Agent,
    Context(String),
}

impl ArgumentMatcher {
    /// A strict rule needs one value to match. A permissive one needs all, in whatever letter case their keys come.
    ///
    /// `has_defaults` says that the tool may put a value of its own in place of an absent number.
    pub fn fit(&self, MatchContext { call, open, .. }: &MatchContext, side: Side, has_defaults: bool) -> Fit {
        if self.path.enters(open) {
            return Fit::Maybe;
        }
        let mut total = Fit::from(side == Side::Permissive);
        self.path.visit(&call.arguments, &mut |found| {
            let fit = match found {
                Found::Value { value, .. } => {
                    Fit::all(self.conditions.iter().map(|c| c.fit(value, &call.caller, side)))
                }
                Found::Absent | Found::OnlyInOtherCase if has_defaults && needs_number(&self.conditions) => Fit::Maybe,
                Found::Absent => self.conditions.iter().all(|c| matches!(c, Condition::Exists(false))).into(),
                Found::OnlyInOtherCase | Found::Nothing => Fit::No,
                Found::Blocked => Fit::Maybe,
            };
            total = if side == Side::Strict { total.max(fit) } else { total.min(fit) };
        });
        total
    }

    pub fn is_absent(&self, arguments: &Arguments) -> bool {
        let mut is_absent = false;
        self.path.visit(arguments, &mut |found| is_absent |= matches!(found, Found::Absent | Found::OnlyInOtherCase));
        is_absent
    }

    /// Returns the texts that a matching value must hold.
    pub fn required_texts(&self) -> Vec<RequiredText> {
        self.conditions.iter().flat_map(Condition::required_texts).collect()
    }
}

impl Condition {
    /// A context can hold only text, so there text stands for the number or the flag that a condition compares.
    fn reading_of(&self, text: &str) -> Value {
        let takes = |is_kind: fn(&Value) -> bool| matches!(self, Self::OneOf(choices) if choices.iter().any(is_kind) && !choices.contains(&text.into()));
        let number = strict_decimal(text).filter(|_| matches!(self, Self::Compare(..)) || takes(Value::is_number));
        let flag = text.parse().ok().filter(|_| takes(Value::is_boolean));
        number.map(Value::Number).or(flag.map(Value::Bool)).unwrap_or_else(|| text.into())
    }

    fn required_texts(&self) -> Vec<RequiredText> {
        let folded = |text: &str| (!text.is_empty()).then(|| fold(text).into_owned());
        let one_of = match self {
            Self::Regex(patterns) => return of_any(patterns.iter().map(|regex| regex.required.clone()).collect()),
            Self::Glob(globs) => return of_any(globs.iter().map(Glob::required_texts).collect()),
            Self::Contains(parts) => parts.iter().map(|part| folded(part)).collect(),
            Self::OneOf(choices) => choices.iter().map(|choice| folded(choice.as_str()?)).collect(),
            _ => None,
        };
        one_of.into_iter().collect()
    }

    fn fit(&self, value: &Value, caller: &Caller, side: Side) -> Fit {
        // Many tools read `"20000"` as a number. Others do not, so such text only ever helps a strict rule to match.
        let compares_numbers = match self {
            Self::Compare(..) => true,
            Self::OneOf(choices) => choices.iter().any(Value::is_number),
            _ => false,
        };
        if side == Side::Strict
            && compares_numbers
            && let Some(number) = value.as_str().and_then(plain_decimal)
            && self.fit(&Value::Number(number), caller, side) == Fit::Yes
        {
            return Fit::Yes;
        }
        match (self, value) {
            (_, Value::Null) => Fit::Maybe,
            (Self::Exists(wanted), _) => (*wanted).into(),
            (Self::OneOf(choices), _) => Fit::any(choices.iter().map(|choice| equals(choice, value, choices))),
            (Self::Contains(parts), Value::String(text)) => parts.iter().any(|part| text.contains(part)).into(),
            (Self::Glob(globs), Value::String(text)) => globs.iter().any(|glob| glob.matches(text)).into(),
            (Self::Regex(patterns), Value::String(text)) => Fit::any(patterns.iter().map(|regex| regex.fit(text))),
            (Self::Compare(bound, holds), Value::Number(number)) => holds(compare_numbers(number, bound)).into(),
            (Self::EmailDomain(domains), Value::String(text)) => email::fit(text, domains, side),
            (Self::EmailDomain(_), Value::Array(items)) => {
                let fits = items.iter().map(|item| self.fit(item, caller, side));
                if side == Side::Strict || items.is_empty() { Fit::any(fits) } else { Fit::all(fits) }
            }
            (Self::SameAs(reference), Value::String(text)) => match reference.in_caller(caller) {
                None | Some("") => Fit::Maybe,
                Some(known) => (known == text).into(),
            },
            _ => Fit::Maybe,
        }
    }
}

fn equals(choice: &Value, value: &Value, choices: &[Value]) -> Fit {
    match (choice, value) {
        (Value::Number(choice), Value::Number(number)) => compare_numbers(choice, number).is_eq().into(),
        _ if discriminant(choice) == discriminant(value) => (choice == value).into(),
        // In a list of mixed types, `"5"` may still be taken for `5`.
        (Value::String(text), other) | (other, Value::String(text))
            if text.trim().parse().is_ok_and(|read: Value| read == *other) =>
        {
            Fit::Maybe
        }
        _ if choices.iter().any(|other| discriminant(other) == discriminant(value)) => Fit::No,
        _ => Fit::Maybe,
    }
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match (text, text.strip_prefix("context.")) {
            ("user", _) => Ok(Self::User),
            ("agent", _) => Ok(Self::Agent),
            (_, Some(key)) if !key.is_empty() => Ok(Self::Context(key.to_owned())),
            _ => Err("`same_as` takes `user`, `agent` or `context.KEY`"),
        }
    }

    fn in_caller<'a>(&self, caller: &'a Caller) -> Option<&'a str> {
        match self {
            Self::User => Some(&caller.user),
            Self::Agent => Some(&caller.agent),
            Self::Context(key) => caller.context.get(key).map(String::as_str),
        }
    }
}
