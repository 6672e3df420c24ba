//! Writes a grant as an allow rule, with a comment on whatever a rule cannot say.

use anyhow::{anyhow, ensure};
use serde_json::Value;
use toml_writer::{ToTomlKey, ToTomlValue};

use crate::{
    api::proto::Grant,
    call::parse_object,
    detect::MASK,
    policy::write::{list, literal_glob, pattern_lines},
    text::visible,
};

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
        ensure!(!grant.arguments_json.contains(MASK), "this grant's arguments hold a secret, which is not kept");
        lines.push("# Unlike the grant, this also allows further arguments.".into());
        conditions("", &parse_object(&grant.arguments_json, usize::MAX)?.into(), &mut lines)?;
    }
    if !grant.rule_ids.is_empty() {
        lines.push(format!(
            "# An ask beats an allow, so these need an `unless`: {}",
            visible(&grant.rule_ids.join(", "))
        ));
    }
    Ok(lines.join("\n") + "\n")
}

fn conditions(path: &str, value: &Value, lines: &mut Vec<String>) -> anyhow::Result<()> {
    let mut below = |name: &str, inner| {
        ensure!(!name.is_empty() && !name.contains(['.', '*']), "a rule cannot name the argument {name:?}");
        conditions(&if path.is_empty() { name.into() } else { format!("{path}.{name}") }, inner, lines)
    };
    let condition = match value {
        Value::Object(members) => return members.iter().try_for_each(|(name, inner)| below(name, inner)),
        Value::Array(items) => {
            return items.iter().enumerate().try_for_each(|(at, inner)| below(&at.to_string(), inner));
        }
        Value::Null => "exists = false".into(),
        Value::String(text) => format!("equals = {}", text.to_toml_value()),
        other => format!("equals = {other}"),
    };
    lines.push(format!("args.{} = {{ {condition} }}", path.to_toml_key()));
    Ok(())
}
