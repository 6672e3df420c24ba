//! Writes a grant as an allow rule, with a comment on whatever a rule cannot say.

use std::sync::LazyLock;

use anyhow::{anyhow, ensure};
use regex::Regex;
use serde_json::Value;
use toml_writer::{ToTomlKey, ToTomlValue};

use crate::{
    api::proto::Grant,
    call::{Arguments, parse_object},
    pattern::built_in_regex,
    policy::write::{list, literal_glob, pattern_lines},
    text::visible,
};

/// A secret's mask, or a guard's, which is the name of its detector or pattern in upper case.
static MASK: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"\[[\d_-]*[\p{Alphabetic}--\p{Ll}][\w\---\p{Ll}]*\]"));

pub fn as_rule(grant: &Grant) -> anyhow::Result<String> {
    let id = format!("grant-{}", grant.id.split('-').next().unwrap_or_default());
    let mut lines =
        vec!["[[rule]]".to_owned(), format!("id = {}", id.to_toml_value()), "effect = \"allow\"".to_owned()];
    for (key, name) in [("tools", &grant.tool), ("agents", &grant.agent), ("users", &grant.user)] {
        lines.extend((!name.is_empty()).then(|| list(key, [literal_glob(name)])));
    }
    if !grant.pattern.is_empty() {
        lines.extend(pattern_lines(&grant.pattern.parse().map_err(|why: String| anyhow!(why))?, &grant.workspace));
    } else if !grant.arguments_json.is_empty() {
        ensure!(
            !MASK.is_match(&grant.arguments_json),
            "this grant's arguments hold a mask, and the value behind it is not kept"
        );
        lines.push("# Unlike the grant, this also allows further arguments.".into());
        lines.extend(conditions(&parse_object(&grant.arguments_json, usize::MAX)?));
    }
    if !grant.folder.is_empty() {
        lines.push(
            "# The grant holds only in this folder, and a rule in every folder of the workspace that it names.".into(),
        );
        lines.push(list("workspaces", [literal_glob(&grant.folder)]));
    }
    lines.push("# This holds in every session and context, and for every agent or user unless it names one.".into());
    if !grant.rule_ids.is_empty() {
        lines.push(format!(
            "# An ask beats an allow, so these need an `unless`: {}",
            visible(&grant.rule_ids.join(", "))
        ));
    }
    Ok(lines.join("\n") + "\n")
}

/// A condition compares one value, so a list or an object needs an expression, in which JSON is valid as it is.
fn conditions(arguments: &Arguments) -> Vec<String> {
    let (mut lines, mut comparisons) = (Vec::new(), Vec::new());
    for (name, value) in arguments {
        let is_plain_name = !name.is_empty() && !name.contains(['.', '*']);
        let condition = match value {
            Value::Null if is_plain_name => "exists = false".into(),
            Value::String(text) if is_plain_name => format!("equals = {}", text.to_toml_value()),
            Value::Bool(_) | Value::Number(_) if is_plain_name => format!("equals = {value}"),
            _ => {
                comparisons.push(format!("args[{}] == {value}", Value::from(name.as_str())));
                continue;
            }
        };
        lines.push(format!("args.{} = {{ {condition} }}", name.to_toml_key()));
    }
    lines.extend((!comparisons.is_empty()).then(|| format!("when = {}", comparisons.join(" && ").to_toml_value())));
    lines
}
