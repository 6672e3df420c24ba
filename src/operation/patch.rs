//! Finds the files that a patch changes, by every reading that tools give it. A patch that is unclear is an error.

use super::{Access, Certainty};

/// What a patch does to one file.
pub struct Change<'a> {
    pub access: Access,
    pub name: &'a str,
    pub certainty: Certainty,
}

/// Python's `splitlines` ends a line at these too.
const OTHER_LINE_ENDS: [char; 9] = ['\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

/// Tools that apply a model's patch forgive wrong hunk counts, so a header beside its partner or a hunk counts anywhere.
/// `patch` trusts the counts, and between hunks it takes even a lone or an indented header.
pub fn changes(patch: &str) -> Result<Vec<Change<'_>>, &'static str> {
    let mut changes = Changes(Vec::new());
    let lines: Vec<_> = patch.trim_start_matches('\u{feff}').lines().collect();
    let (mut updated, mut git_names) = (None, None);
    let is_enveloped = lines.first().is_some_and(|line| line.trim() == "*** Begin Patch")
        && !lines.iter().any(|line| unindented(line).starts_with("@@ -"));
    let mut hunk = Hunk::default();
    for (number, whole) in lines.iter().enumerate() {
        let is_header = |rest: &str| ["***", "--- ", "+++ ", "diff "].iter().any(|it| rest.trim().starts_with(it));
        if whole.split(OTHER_LINE_ENDS).skip(1).any(is_header) {
            return Err("tools would not agree on where its lines end");
        }
        let is_between_hunks = !hunk.takes(whole) && !is_enveloped;
        let whole = if is_between_hunks { unindented(whole) } else { whole };
        let line = whole.trim_matches(|character: char| character.is_whitespace() || character.is_control());
        let neighbour =
            |step| number.checked_add_signed(step).and_then(|at| lines.get(at)).map_or("", |line| line.trim());
        if let Some((verb, name)) = line.strip_prefix("***").and_then(|rest| rest.split_once(':')) {
            let name = name.trim();
            let verb = verb.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_lowercase();
            // An indented line may be text that the patch leaves as it is, such as `*** Note: …`.
            let is_header = whole.starts_with("***") || [" file", " to", " from"].iter().any(|end| verb.ends_with(end));
            match verb.as_str() {
                "add file" => changes.add(Access::Write, name),
                "update file" => changes.add(Access::Write, updated.insert(name)),
                "delete file" => changes.add(Access::Delete, name),
                "move to" => {
                    changes.add(Access::Write, name);
                    changes.move_away(updated.ok_or("it moves a file that it does not name")?);
                }
                _ if is_header => return Err("it has a `***` header of an unknown kind"),
                _ => {}
            }
        } else if is_between_hunks && line.starts_with("*** ") && !is_envelope(line) {
            return Err("it is a context diff; send a unified one");
        } else if let Some(new) = header(line, "+++") {
            let old = header(neighbour(-1), "---");
            if old.is_some() || neighbour(1).starts_with("@@") || is_between_hunks {
                if let Some(old) = old {
                    changes.add_prefixed(if new == "/dev/null" { Access::Delete } else { Access::Write }, old);
                }
                changes.add_prefixed(Access::Write, new);
                // Git moves the file when the names differ, and `patch` removes a file that ends up empty.
                if old.is_some_and(|old| unprefixed(old) != unprefixed(new)) {
                    changes.suspect(Access::Read, old);
                    changes.suspect(Access::Delete, old);
                }
                if neighbour(1).contains(" +0,0 ") {
                    changes.suspect(Access::Delete, Some(new));
                }
            }
        } else if let Some(old) = header(line, "---") {
            if neighbour(-1).starts_with("*** ") && neighbour(1).starts_with("*****") {
                return Err("it is a context diff; send a unified one");
            }
            if neighbour(1).starts_with("@@") || (is_between_hunks && header(neighbour(1), "+++").is_none()) {
                changes.add_prefixed(Access::Write, old);
            }
        } else if let Some(names) = line.strip_prefix("diff --git ") {
            let (old, new) = git_names.insert(split_names(names).ok_or("a `diff --git` line is ambiguous")?);
            changes.add_prefixed(Access::Write, if neighbour(1).starts_with("deleted file") { old } else { new });
        } else if whole.starts_with("new ") && line.ends_with(" mode 120000") {
            return Err("it makes a symbolic link, which may lead anywhere");
        } else if whole.starts_with("deleted file mode") {
            if let Some((old, _)) = git_names {
                changes.add_prefixed(Access::Delete, old);
            }
        } else if let Some(name) = ["rename from ", "rename old "].iter().find_map(|start| whole.strip_prefix(start)) {
            changes.move_away(name.trim());
        } else if let Some(name) = whole.strip_prefix("copy from ") {
            changes.0.push(Change { access: Access::Read, name: unquoted(name.trim()), certainty: Certainty::Implied });
        } else if let Some(name) =
            ["rename to ", "rename new ", "copy to ", "Index:"].iter().find_map(|start| whole.strip_prefix(start))
        {
            changes.add(Access::Write, name.trim());
        }
    }
    changes.0.dedup_by_key(|change| (change.access, change.name, change.certainty));
    if changes.0.is_empty() { Err("it names no file") } else { Ok(changes.0) }
}

/// The old and new lines that a hunk's header has promised, and that are still to come.
#[derive(Default)]
struct Hunk(usize, usize);

impl Hunk {
    fn takes(&mut self, line: &str) -> bool {
        let rest = match line.chars().next() {
            None | Some(' ') => self.0.checked_sub(1).zip(self.1.checked_sub(1)),
            Some('-') => self.0.checked_sub(1).zip(Some(self.1)),
            Some('+') => Some(self.0).zip(self.1.checked_sub(1)),
            Some('\\') => Some((self.0, self.1)),
            Some(_) => None,
        };
        let (old, new) = rest.or_else(|| Self::counts(line)).unwrap_or_default();
        *self = Self(old, new);
        rest.is_some()
    }

    fn counts(line: &str) -> Option<(usize, usize)> {
        let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
        let count = |range: &str| range.split_once(',').map_or(Some(1), |(_, count)| count.parse().ok());
        count(old).zip(count(new))
    }
}

struct Changes<'a>(Vec<Change<'a>>);

impl<'a> Changes<'a> {
    fn add(&mut self, access: Access, name: &'a str) {
        self.0.push(Change { access, name: unquoted(name), certainty: Certainty::Own });
    }

    fn move_away(&mut self, name: &'a str) {
        self.add(Access::Delete, name);
        self.0.push(Change { access: Access::Read, name: unquoted(name), certainty: Certainty::Implied });
    }

    fn suspect(&mut self, access: Access, name: Option<&'a str>) {
        let name = name.filter(|name| *name != "/dev/null").map(unprefixed);
        self.0.extend(name.map(|name| Change { access, name, certainty: Certainty::Suspected }));
    }

    /// The tool may or may not drop the first folder, and may end the name at a space.
    fn add_prefixed(&mut self, access: Access, name: &'a str) {
        if name == "/dev/null" {
            return;
        }
        let below = name.split_once('/').map(|(_, below)| below);
        let (likely, other) = match below {
            Some(below) if name.starts_with("a/") || name.starts_with("b/") => (below, Some(name)),
            _ => (name, below),
        };
        self.add(access, likely);
        let others = other.into_iter().chain(likely.split_once(' ').map(|(start, _)| start));
        for name in others {
            // A reading that may leave the folder needs an allow of its own.
            let may_leave = name.starts_with(['/', '~']) || name.split('/').any(|name| name == "..");
            let certainty = if may_leave { Certainty::Own } else { Certainty::Suspected };
            self.0.push(Change { access, name, certainty });
        }
    }
}

fn is_envelope(line: &str) -> bool {
    matches!(line, "*** Begin Patch" | "*** End Patch" | "*** End of File")
}

/// `patch` skips the margins that mail and shell archives add.
fn unindented(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', 'X']).trim_start_matches("- ")
}

fn unprefixed(name: &str) -> &str {
    name.strip_prefix("a/").or_else(|| name.strip_prefix("b/")).unwrap_or(name)
}

/// Returns the name in a line such as `--- a/x<tab>2020-01-01`.
fn header<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    let rest = line.strip_prefix(marker)?.strip_prefix([' ', '\t'])?.trim_start();
    rest.split('\t').next().map(|name| unquoted(name.trim_end()))
}

fn unquoted(name: &str) -> &str {
    name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(name)
}

fn split_names(names: &str) -> Option<(&str, &str)> {
    let only = |separator: &str| names.find(separator).filter(|at| Some(*at) == names.rfind(separator));
    let middle = Some(names.len() / 2).filter(|at| names.as_bytes().get(*at) == Some(&b' '));
    let (old, new) = names.split_at_checked(only(" ").or_else(|| only(" b/")).or_else(|| only(" \"b/")).or(middle)?)?;
    Some((unquoted(old), unquoted(new.trim_start())))
}
