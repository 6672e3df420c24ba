//! The table of programs. `config/programs.toml` holds it, and explains its keys.

use std::{collections::BTreeMap, sync::LazyLock};

use foldhash::{HashMap, HashMapExt};

use serde::Deserialize;
use strum::EnumString;

use super::tree::Word;

#[expect(clippy::expect_used, reason = "the table is a constant that the tests load")]
pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    Table::read(include_str!("../../../config/programs.toml")).expect("the table of programs is valid")
});

/// Folders whose programs are the ones that their names promise.
const SYSTEM_FOLDERS: [&str; 6] = ["/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];

pub struct Table {
    /// By name, and by `name subcommand`.
    positions: HashMap<String, usize>,
    programs: Vec<Program>,
    pub variables: Variables,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variables {
    pub harmless: Names,
    pub lower_case: Names,
    pub expansion: Names,
    pub code: Names,
}

/// Words with spaces between them. One may start or end with `*`.
#[derive(Deserialize)]
pub struct Names(String);

impl Names {
    pub fn has(&self, name: &str) -> bool {
        self.0.split_ascii_whitespace().any(|entry| match (entry.strip_prefix('*'), entry.strip_suffix('*')) {
            (Some(end), _) => name.ends_with(end),
            (_, Some(start)) => name.starts_with(start),
            _ => entry == name,
        })
    }
}

/// What a flag's value or an operand is to its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Switch,
    Attached,
    Risky,
    RiskyAttached,
    Opaque,
    Text,
    Pair,
    Setting,
    Config,
    Definition,
    Format,
    ShellOption,
    Printf,
    Ps,
    Pattern,
    PatternFile,
    Code,
    Module,
    Program,
    Sed,
    Awk,
    Jq,
    List,
    Read,
    NamedRead,
    Index,
    Revision,
    Filter,
    Archive,
    Write,
    Edit,
    Delete,
    Move,
    Into,
    Folder,
    AlsoFolder,
    Copy,
    Patch,
    Url,
    Host,
    Upload,
    Remote,
    RemoteInto,
    Repository,
    Package,
    Reroute,
    SshOption,
    ContainerPath,
    ContainerInto,
    Volume,
    Variable,
    Export,
    Placeholder,
    AttachedPlaceholder,
    Shell,
    Later,
    Script,
    Command,
    Line,
    Exec,
}

impl Role {
    /// How many of the following words a flag with this role takes.
    pub fn arity(self) -> usize {
        use Role::*;
        match self {
            Switch | Attached | Risky | RiskyAttached | Opaque | AttachedPlaceholder => 0,
            Pair | NamedRead => 2,
            _ => 1,
        }
    }

    /// Whether it takes the rest of a cluster such as `-i.bak`.
    pub fn takes_rest(self) -> bool {
        self.arity() > 0 || matches!(self, Self::Attached | Self::RiskyAttached | Self::AttachedPlaceholder)
    }

    /// Whether a command can have it and be read-only. The commands that it runs are judged by themselves.
    pub fn is_harmless(self) -> bool {
        use Role::*;
        matches!(
            self,
            Switch
                | Attached
                | Text
                | Pair
                | Format
                | ShellOption
                | Printf
                | Ps
                | Pattern
                | PatternFile
                | Sed
                | Awk
                | Jq
                | List
                | Read
                | NamedRead
                | Revision
                | Filter
                | Archive
                | Folder
                | AlsoFolder
                | Variable
                | Export
                | Placeholder
                | AttachedPlaceholder
                | Shell
                | Command
                | Line
                | Exec
        )
    }

    /// Whether it is the script or pattern that a program takes from a flag, or else from its first operand.
    pub fn is_script(self) -> bool {
        use Role::*;
        matches!(self, Pattern | PatternFile | Code | Module | Program | Sed | Awk | Jq)
    }

    /// Whether it takes all the remaining words.
    pub fn is_payload(self) -> bool {
        matches!(self, Self::Command | Self::Line)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadOnly {
    #[default]
    Never,
    /// With the listed flags.
    Flags,
    /// The same, and it has no flag that does harm, so a word that cannot be told does not matter.
    Always,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trait {
    WholeFlags,
    OptionsFirst,
    NoFlags,
    PlusFlags,
    PlusCommands,
    BundledFlags,
    SharedFlags,
    SeparateValues,
    Transparent,
    SameShell,
    Elsewhere,
    MayWrap,
    RunsInput,
    PatchesFromInput,
    AppendsInput,
    Finds,
    ChangesFolder,
    Exits,
    ChangesExpansion,
    Opaque,
}

/// One way to use a program.
#[derive(Clone, Default)]
pub struct Form {
    /// The flags that select it.
    pub when: Vec<String>,
    pub read_only: ReadOnly,
    /// At most one repeats.
    pub operands: Vec<(Role, bool)>,
    /// Roles that differ from the program's.
    pub flags: HashMap<String, Role>,
    /// What it does to its folder when it is given no path.
    pub here: Option<Role>,
}

#[derive(Default)]
pub struct Program {
    pub usual: Form,
    /// The first whose flags are present applies.
    pub forms: Vec<Form>,
    pub subcommands: HashMap<String, usize>,
    /// What it amounts to with no command to run.
    pub alone: Option<String>,
    traits: Vec<Trait>,
    numeric_words: Option<Names>,
}

impl Program {
    pub fn is(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    pub fn subcommand(&self, name: &str) -> Option<&'static Self> {
        TABLE.programs.get(*self.subcommands.get(name)?)
    }
}

impl Table {
    pub fn has(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    /// `python3.12` is `python`.
    pub fn get(&self, name: &str) -> Option<&Program> {
        let unversioned = || self.positions.get(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
        let versioned =
            || unversioned().filter(|_| ["python", "pip", "perl", "ruby", "php"].iter().any(|it| name.starts_with(it)));
        self.programs.get(*self.positions.get(name).or_else(versioned)?)
    }
}

/// Whether the word names the system's program, and not a file that happens to be called the same.
pub fn is_system_program(word: &str) -> bool {
    word.rsplit_once('/').is_none_or(|(folder, _)| SYSTEM_FOLDERS.contains(&folder))
}

pub fn prints_number(words: &[Word]) -> bool {
    let Some((program, rest)) = words.split_first() else { return false };
    let allowed = TABLE.get(&program.text).and_then(|program| program.numeric_words.as_ref());
    let is_count = |word: &Word| program.text == "seq" && word.is_number() && !word.text.starts_with('-');
    allowed.is_some_and(|allowed| {
        (!rest.is_empty() || allowed.0.is_empty()) && rest.iter().all(|word| allowed.has(&word.text) || is_count(word))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    variables: Variables,
    programs: BTreeMap<String, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    like: Option<String>,
    read_only: Option<ReadOnly>,
    operands: Option<String>,
    flags: BTreeMap<String, String>,
    here: Option<String>,
    alone: Option<String>,
    is: Vec<Trait>,
    numeric_with: Option<Names>,
    when: String,
    forms: Vec<Entry>,
}

impl Table {
    fn read(text: &str) -> Result<Self, String> {
        let File { variables, programs: entries } = toml::from_str(text).map_err(|error| error.to_string())?;
        let mut table = Self { positions: HashMap::new(), programs: Vec::new(), variables };
        for (key, entry) in &entries {
            let model =
                entry.like.as_ref().map(|like| entries.get(like).ok_or(format!("{key}: no `{like}`"))).transpose()?;
            let mut program = Program::default();
            for entry in model.into_iter().chain([entry]) {
                entry.apply(&mut program).map_err(|error| format!("{key}: {error}"))?;
            }
            let names = key.split(' ').fold(vec![String::new()], |starts, part| {
                let with = |start: &String| {
                    part.split('|').map(|name| format!("{start} {name}").trim().to_owned()).collect::<Vec<_>>()
                };
                starts.iter().flat_map(with).collect()
            });
            for name in names {
                if table.positions.insert(name.clone(), table.programs.len()).is_some() {
                    return Err(format!("`{name}` is listed twice"));
                }
            }
            table.programs.push(program);
        }
        for (name, position) in &table.positions {
            if let Some((parent, subcommand)) = name.rsplit_once(' ') {
                let parent = table.positions.get(parent).and_then(|parent| table.programs.get_mut(*parent));
                parent.ok_or(format!("`{name}` has no parent"))?.subcommands.insert(subcommand.into(), *position);
            }
        }
        Ok(table)
    }
}

impl Entry {
    fn apply(&self, program: &mut Program) -> Result<(), String> {
        program.traits.extend(&self.is);
        program.alone.clone_from(&self.alone);
        program.numeric_words = self.numeric_with.as_ref().map(|names| Names(names.0.clone()));
        let whole = program.is(Trait::WholeFlags);
        self.apply_to_form(&mut program.usual, whole)?;
        for entry in &self.forms {
            let mut form =
                Form { when: flag_names(&entry.when, whole).collect(), flags: HashMap::new(), ..program.usual.clone() };
            entry.apply_to_form(&mut form, whole)?;
            if let Some(unlisted) = form.when.iter().find(|flag| !program.usual.flags.contains_key(*flag)) {
                return Err(format!("`{unlisted}` selects a form and is not listed"));
            }
            program.forms.push(form);
        }
        Ok(())
    }

    fn apply_to_form(&self, form: &mut Form, whole: bool) -> Result<(), String> {
        let role = |name: &str| name.parse::<Role>().map_err(|_| format!("no role `{name}`"));
        form.read_only = self.read_only.unwrap_or(form.read_only);
        form.here = self.here.as_deref().map(role).transpose()?.or(form.here);
        if let Some(operands) = &self.operands {
            let operand = |name: &str| {
                role(name.trim_end_matches('*')).map(|role| (role, name.ends_with('*') || role.is_payload()))
            };
            form.operands = operands.split_whitespace().map(operand).collect::<Result<_, _>>()?;
        }
        for (name, flags) in &self.flags {
            let role = role(name)?;
            form.flags.extend(flag_names(flags, whole).map(|flag| (flag, role)));
        }
        Ok(())
    }
}

/// `-ab --all` is three flags, and `-#` is the ten digits.
fn flag_names(list: &str, whole: bool) -> impl Iterator<Item = String> {
    list.split_whitespace().flat_map(move |word| match word.strip_prefix('-') {
        Some(letters) if !whole && !letters.starts_with('-') => {
            letters.replace('#', "0123456789").chars().map(|letter| format!("-{letter}")).collect()
        }
        _ => vec![word.to_owned()],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_loads_and_each_form_repeats_at_most_one_operand() {
        for (name, position) in &TABLE.positions {
            let program = &TABLE.programs[*position];
            for form in program.forms.iter().chain([&program.usual]) {
                assert!(form.operands.iter().filter(|(_, repeats)| *repeats).count() <= 1, "{name}");
            }
        }
    }
}
