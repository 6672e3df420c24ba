//! Turns the arguments of an edit or a patch into the lines of a diff. No line of them is left out.

use std::borrow::Cow;

use serde_json::Value;
use similar::{Algorithm, ChangeTag, capture_diff_slices};

use crate::call::{Arguments, canonical};

/// What tools call the text that an edit finds, and the text that replaces it.
const EDIT_NAMES: [[&str; 2]; 5] = [
    ["old_string", "new_string"],
    ["oldString", "newString"],
    ["old_str", "new_str"],
    ["oldText", "newText"],
    ["old_text", "new_text"],
];
const PATH_NAMES: [&str; 4] = ["file_path", "filePath", "path", "file"];
/// In any other argument, such as a file's contents or a query, text that starts like a patch is only text.
const PATCH_NAMES: [&str; 5] = ["patch", "patchText", "patch_text", "diff", "input"];
const BEGIN_PATCH: &str = "*** Begin Patch";
const PATCH_STARTS: [&str; 4] = [BEGIN_PATCH, "diff --git ", "Index: ", "--- "];
const FILE_STARTS: [&str; 5] = ["*** Update File: ", "*** Add File: ", "*** Delete File: ", "diff --git ", "Index: "];
/// Comparing costs the square of the length, so longer texts are shown as removed and added whole.
const MOST_COMPARED_LINES: usize = 2000;
/// This bounds the comparing in one list of edits.
const MOST_COMPARED_IN_ALL: usize = 20_000;
/// A line takes many times its bytes in a diff, so arguments with more of them have none.
const MOST_LINES: usize = 200_000;

/// The diff that stands for some of a call's arguments.
pub struct Diff<'a> {
    /// These need not be shown beside it. A command that holds a patch is not among them.
    pub arguments: Vec<&'a str>,
    pub lines: Lines<'a>,
    /// The file that the call's own arguments name.
    path: Option<&'a str>,
}

pub type Line<'a> = (Mark, Cow<'a, str>);
pub type Lines<'a> = Vec<Line<'a>>;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    /// A heading with which a file starts.
    File,
    Heading,
    Kept,
    Removed,
    Added,
}

impl<'a> Diff<'a> {
    pub fn of(arguments: &'a Arguments) -> Option<Self> {
        if arguments.values().map(line_breaks).sum::<usize>() > MOST_LINES {
            return None;
        }
        let path = path(arguments);
        if let Some((names, [old, new])) = edit(arguments) {
            return Some(Self { arguments: names.into(), lines: compare(old, new), path });
        }
        let whole = arguments.iter().find_map(|(name, value)| {
            let lines = match value {
                Value::String(text) if is_patch_argument(name, text) => patch(text)?,
                Value::Array(edits) if !edits.is_empty() => list_of_edits(edits, path.is_none())?,
                _ => return None,
            };
            Some(Self { arguments: vec![name], lines, path })
        });
        whole.or_else(|| Some(Self { arguments: Vec::new(), lines: arguments.values().find_map(patch_inside)?, path }))
    }

    /// Returns each file's name, which may be empty, and its lines.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[Line<'a>])> {
        let mut is_in_file = self.lines.first().is_some_and(|(mark, _)| *mark == Mark::File);
        // What comes before the first file's heading stays with that file.
        let goes_on =
            move |_: &Line, (mark, _): &Line| *mark != Mark::File || !std::mem::replace(&mut is_in_file, true);
        self.lines.chunk_by(goes_on).map(|lines| (file_name(lines).or(self.path).unwrap_or_default(), lines))
    }
}

/// What happens to a file, in a few words.
pub fn summary(lines: &[Line]) -> String {
    let has = |starts: &[&str]| {
        let mut headings = lines.iter().filter(|(mark, _)| matches!(mark, Mark::File | Mark::Heading));
        headings.any(|(_, line)| starts.iter().any(|start| line.starts_with(start)))
    };
    let events = [
        ("deleted", has(&["*** Delete File: ", "deleted file mode ", "+++ /dev/null"])),
        ("new file", has(&["*** Add File: ", "new file mode ", "--- /dev/null"])),
        ("mode changed", has(&["new mode "])),
    ];
    let events = events.into_iter().filter(|(_, happens)| *happens).map(|(event, _)| event.to_owned());
    let headings = lines.iter().filter(|(mark, _)| *mark == Mark::Heading);
    let targets =
        headings.filter_map(|(_, line)| line.strip_prefix("*** Move to: ").or(line.strip_prefix("rename to ")));
    let events = targets.map(|target| format!("moved to {target}")).chain(events);
    let counts =
        [Mark::Removed, Mark::Added].map(|wanted| (lines.iter().filter(|(mark, _)| *mark == wanted).count(), wanted));
    let counts = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, mark)| format!("{count} {mark}"));
    Vec::from_iter(events.chain(counts)).join(", ")
}

fn line_breaks(value: &Value) -> usize {
    match value {
        Value::String(text) => text.bytes().filter(|byte| *byte == b'\n').count(),
        Value::Array(items) => items.iter().map(line_breaks).sum(),
        Value::Object(members) => members.values().map(line_breaks).sum(),
        _ => 0,
    }
}

fn file_name<'a>(lines: &'a [Line]) -> Option<&'a str> {
    let named = |start: &str, side: &str| {
        let mut headings = lines.iter().filter(|(mark, _)| matches!(mark, Mark::File | Mark::Heading));
        let name = headings.find_map(|(_, line)| line.strip_prefix(start))?.split('\t').next()?;
        (name != "/dev/null").then(|| name.strip_prefix(side).unwrap_or(name))
    };
    let (_, heading) = lines.iter().find(|(mark, _)| *mark == Mark::File)?;
    let own = FILE_STARTS.iter().find_map(|start| heading.strip_prefix(start)).unwrap_or(heading);
    Some(if heading.starts_with("***") { own } else { named("+++ ", "b/").or(named("--- ", "a/")).unwrap_or(own) })
}

fn is_patch_argument(name: &str, text: &str) -> bool {
    PATCH_NAMES.contains(&name) || (name == "command" && text.trim_start().starts_with(BEGIN_PATCH))
}

/// Returns nothing for several paths, since only the tool knows which one it takes.
fn path(arguments: &Arguments) -> Option<&str> {
    let mut paths = PATH_NAMES.iter().filter_map(|name| arguments.get(*name)?.as_str());
    paths.next().filter(|first| paths.all(|other| other == *first))
}

fn edit(arguments: &Arguments) -> Option<([&'static str; 2], [&str; 2])> {
    EDIT_NAMES.into_iter().find_map(|names| {
        let [old, new] = names.map(|name| arguments.get(name).and_then(Value::as_str));
        Some((names, [old?, new?]))
    })
}

/// An edit's further members, such as `replace_all`, stand in its heading. Its own path heads it only if the call names none.
fn list_of_edits(edits: &[Value], names_files: bool) -> Option<Lines<'_>> {
    let (mut all, mut file) = (Vec::new(), None);
    for (number, item) in (1..).zip(edits) {
        let members = item.as_object()?;
        let (names, [old, new]) = edit(members)?;
        if names_files && path(members) != file {
            file = path(members);
            all.push((Mark::File, file.unwrap_or_default().into()));
        }
        let further = members.iter().filter(|(name, _)| !names.contains(&name.as_str()));
        let further = further.map(|(name, value)| match (name.as_str(), value) {
            ("replace_all" | "replaceAll", Value::Bool(true)) => ", at every occurrence".into(),
            ("replace_all" | "replaceAll", Value::Bool(false)) => String::new(),
            _ => format!(", {name}: {}", canonical(value)),
        });
        all.push((Mark::Heading, format!("@@ edit {number}{}", further.collect::<String>()).into()));
        let most = if all.len() < MOST_COMPARED_IN_ALL { MOST_COMPARED_LINES } else { 0 };
        all.extend(compare_up_to(old, new, most));
    }
    Some(all)
}

pub fn compare<'a>(old: &'a str, new: &'a str) -> Lines<'a> {
    compare_up_to(old, new, MOST_COMPARED_LINES)
}

fn compare_up_to<'a>(old: &'a str, new: &'a str, most_lines: usize) -> Lines<'a> {
    // A last line break that only one side has shows as an empty line.
    let shortened =
        old.strip_suffix('\n').zip(new.strip_suffix('\n')).filter(|(old, new)| !old.is_empty() && !new.is_empty());
    let (old, new) = shortened.unwrap_or((old, new));
    let [old, new] = [old, new].map(|text| text.split('\n').filter(|_| !text.is_empty()).collect::<Vec<_>>());
    if old.len() + new.len() > most_lines {
        let removed = old.into_iter().map(|line| (Mark::Removed, line.into()));
        return removed.chain(new.into_iter().map(|line| (Mark::Added, line.into()))).collect();
    }
    let mark = |tag| match tag {
        ChangeTag::Equal => Mark::Kept,
        ChangeTag::Delete => Mark::Removed,
        ChangeTag::Insert => Mark::Added,
    };
    let steps = capture_diff_slices(Algorithm::Myers, &old, &new);
    let changes = steps.iter().flat_map(|step| step.iter_changes(&old, &new));
    old_before_new(changes.map(|it| (mark(it.tag()), it.value().into())).collect())
}

/// Returns true for two lines of one stretch of changes.
pub fn are_both_changed((one, _): &Line, (other, _): &Line) -> bool {
    [one, other].iter().all(|mark| matches!(mark, Mark::Removed | Mark::Added))
}

fn old_before_new(mut lines: Lines) -> Lines {
    for changes in lines.chunk_by_mut(are_both_changed) {
        changes.sort_by_key(|(mark, _)| *mark == Mark::Added);
    }
    lines
}

/// Finds the patch in a command that hands one to `apply_patch`.
fn patch_inside(value: &Value) -> Option<Lines<'_>> {
    const END_PATCH: &str = "\n*** End Patch";
    match value {
        Value::Array(words) => words.iter().filter(|word| word.is_string()).find_map(patch_inside),
        Value::String(text) => patch(text.get(text.find(BEGIN_PATCH)?..text.rfind(END_PATCH)? + END_PATCH.len())?),
        _ => None,
    }
}

fn patch(text: &str) -> Option<Lines<'_>> {
    if !text.contains('\n') || !PATCH_STARTS.iter().any(|start| text.trim_start().starts_with(start)) {
        return None;
    }
    let written: Vec<_> = text.strip_suffix('\n').unwrap_or(text).split('\n').collect();
    let has_names = !text.trim_start().starts_with(BEGIN_PATCH);
    // A removed `-- comment` starts like a file's name too.
    let names_files_at = |at: usize| {
        let starts = |at: usize, start| written.get(at).is_some_and(|it| it.starts_with(start));
        let has_hunk = || written.iter().skip(at + 2).find(|it| !it.is_empty()).is_some_and(|it| it.starts_with("@@"));
        has_names && starts(at, "--- ") && starts(at + 1, "+++ ") && has_hunk()
    };
    let (mut lines, mut is_in_heading) = (Vec::new(), false);
    for (at, &line) in written.iter().enumerate() {
        let (mark, shown) = match line.split_at_checked(1) {
            _ if FILE_STARTS.iter().any(|start| line.starts_with(start)) => (Mark::File, line),
            // `apply_patch` takes an indented heading for a heading.
            _ if !has_names && FILE_STARTS[..3].iter().any(|start| line.trim_start().starts_with(start)) => {
                (Mark::File, line.trim_start())
            }
            _ if names_files_at(at) => (if is_in_heading { Mark::Heading } else { Mark::File }, line),
            _ if at.checked_sub(1).is_some_and(names_files_at) => (Mark::Heading, line),
            Some(("+", rest)) => (Mark::Added, rest),
            Some(("-", rest)) => (Mark::Removed, rest),
            Some((" ", rest)) => (Mark::Kept, rest),
            _ if line.is_empty() => (Mark::Kept, line),
            _ => (Mark::Heading, line),
        };
        is_in_heading = mark == Mark::File || (is_in_heading && !line.starts_with("@@"));
        lines.push((mark, shown.into()));
    }
    Some(old_before_new(lines))
}
