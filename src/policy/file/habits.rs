//! Catches spellings from other tools that would compile here, and then mean something else.
//!
//! These checks are for what people write in a file. Stored grants and overrides are compiled without them.

use std::net::IpAddr;

use super::{keys::OperationMatcherKeys, node::Node, problem::Problems};
use crate::{
    policy::matcher::{Glob, HostPattern, Side, TablePattern, ToolPattern},
    text::quoted,
};

pub fn glob(text: &str) -> Result<Glob, String> {
    check_braces(text)?;
    Glob::new(text)
}

pub fn tool_pattern(text: &str) -> Result<ToolPattern, String> {
    check_braces(text)?;
    let is_regex = text.starts_with('^') || text.starts_with(".*") || has_sign(text, '$') || text.contains("_.*");
    let whole_server = text.strip_suffix('/').or_else(|| {
        text.strip_prefix("mcp__").filter(|rest| !rest.contains("__") && !rest.contains(['*', '?', '[', '{']))
    });
    // A name such as `Search (web)` is a real one.
    if has_sign(text, '(') && !text.contains(" (") {
        Err("this takes only a tool's name; for a command or a path, write a `[[rule]]` with `run`, `read` or `write`"
            .into())
    } else if has_sign(text, '|') || has_sign(text, ',') {
        Err("this is taken as one name; give each tool its own entry, or write `{a,b}`".into())
    } else if is_regex {
        Err("this is a glob, not a regex; write `*` for any text, with no `.`, `^` or `$`".into())
    } else if let Some(server) = whole_server {
        Err(format!("this names no tool; for all the tools of a server, write {}", quoted(&format!("{server}/*"))))
    } else {
        ToolPattern::new(text)
    }
}

pub fn table_pattern(text: &str, side: Side) -> Result<TablePattern, String> {
    check_braces(text)?;
    if has_sign(text, '%') {
        Err("this is a glob, so write `*` for `%`".into())
    } else if has_sign(text, ',') {
        Err("this is taken as one name; give each table its own entry".into())
    } else if text.split('.').any(is_in_brackets) {
        Err("brackets stand for one of their letters; write the name without them".into())
    } else {
        TablePattern::parse(text, side)
    }
}

/// A URL may leave out parts of an address, so `192.168.1` is `192.168.0.1`, and not the network that it looks like.
pub fn host_pattern(text: &str) -> Result<HostPattern, &'static str> {
    let is_numeric = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if is_numeric && text.parse::<IpAddr>().is_err() {
        return Err("write an address with all four numbers and no leading zeros, or a range such as `192.0.2.0/24`");
    }
    HostPattern::parse(text)
}

pub fn check_braces(glob: &str) -> Result<(), String> {
    let has_space = signs(glob).any(|sign| sign.in_braces && sign.character == ',' && sign.rest.starts_with(' '));
    if has_space { Err("a space after a comma is part of the next choice; write `{a,b}`".into()) } else { Ok(()) }
}

/// These matchers may be meant as they are written, so they get only warnings.
pub fn warn_of_operations(keys: OperationMatcherKeys<&Node>, side: Side, problems: &mut Problems) {
    if side == Side::Strict {
        keys.run.items().iter().for_each(|pattern| warn_of_claude_code_prefix(pattern, problems));
        for path in keys.read.items().iter().chain(keys.write.items()) {
            if let Some(folder @ ("/" | "~/" | "./")) = path.text() {
                let help = format!("for all that it holds, write `{folder}**`");
                problems.warning(&path.location, "this names only the folder itself").help(help);
            }
        }
    } else if keys.run.is_present() {
        for other in [keys.hosts, keys.read, keys.write, keys.delete].into_iter().filter_map(Node::present) {
            let help = "narrow the command with `within` or another rule; if both are meant, write two rules";
            problems.warning(&other.location, "this does not narrow `run`, since either one is enough").help(help);
        }
    }
}

/// Claude Code writes `git push:*` for `git push` with any further words. After `run`, it is a script's or an image's name.
fn warn_of_claude_code_prefix(pattern: &Node, problems: &mut Problems) {
    let Some(start) = pattern.text().and_then(|text| text.strip_suffix(":*")) else { return };
    if start.ends_with(char::is_alphanumeric) && start.split_whitespace().rev().nth(1) != Some("run") {
        let message = format!("this does not match {}, since the colon is part of the word", quoted(start));
        let help = "further words always match, so write it without `:*`; for words with a colon, write `:?*`";
        problems.warning(&pattern.location, message).help(help);
    }
}

/// A rule's matchers have `args.` before an argument's path, and other keys do not.
pub fn warn_of_args_prefix(path: &str, node: &Node, problems: &mut Problems) {
    if let Some(rest) = path.strip_prefix("args.").filter(|rest| rest.starts_with(char::is_alphabetic)) {
        let message = "this names a member of an argument that is called `args`";
        problems.warning(&node.location, message).help(format!("for a top-level argument, write {}", quoted(rest)));
    }
}

fn is_in_brackets(name: &str) -> bool {
    name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).is_some_and(|name| !name.contains(']'))
}

fn has_sign(glob: &str, wanted: char) -> bool {
    signs(glob).any(|sign| sign.character == wanted && !(sign.in_braces && wanted == ','))
}

/// A character of a glob that no backslash escapes.
struct Sign<'a> {
    character: char,
    in_braces: bool,
    rest: &'a str,
}

fn signs(glob: &str) -> impl Iterator<Item = Sign<'_>> {
    let (mut characters, mut depth) = (glob.chars(), 0_usize);
    std::iter::from_fn(move || {
        let mut character = characters.next()?;
        while character == '\\' {
            character = characters.nth(1)?;
        }
        depth = (depth + usize::from(character == '{')).saturating_sub(usize::from(character == '}'));
        Some(Sign { character, in_braces: depth > 0, rest: characters.as_str() })
    })
}
