//! Writes the parts of a rule as TOML, for a person to paste into a policy.

use toml_writer::ToTomlValue;

use super::{PROTECTED_FILES, Pattern, PatternKind};

/// A rule has no workspace of its own, so it names the grant's by its path.
pub fn pattern_lines(pattern: &Pattern, workspace: &str) -> Vec<String> {
    let folder = if workspace.is_empty() { ".".into() } else { literal_glob(workspace) };
    let anchored = |glob: &String| glob.strip_prefix("./").map_or(glob.clone(), |rest| format!("{folder}/{rest}"));
    let (text, path) = (pattern.text.clone(), anchored(&pattern.text));
    let mut lines = match pattern.kind {
        PatternKind::Run | PatternKind::RunExact => vec![list("run", [text]), list("within", [format!("{folder}/**")])],
        PatternKind::Host => vec![list("hosts", [text])],
        kind => vec![list(&kind.to_string(), [path])],
    };
    lines.extend((pattern.kind == PatternKind::RunExact).then(|| "exact = true".into()));
    lines.extend(pattern.has_exceptions().then(|| list("unless.write", PROTECTED_FILES.iter().map(anchored))));
    lines
}

pub fn list(key: &str, items: impl IntoIterator<Item = String>) -> String {
    format!("{key} = {}", Vec::from_iter(items).to_toml_value())
}

/// Returns the glob that matches only this text. A policy file refuses the last few signs in a tool's name unless they
/// are escaped.
pub fn literal_glob(text: &str) -> String {
    let escaped = |character| "*?[]{}\\(|,^$".contains(character).then_some('\\').into_iter().chain([character]);
    text.chars().flat_map(escaped).collect()
}
