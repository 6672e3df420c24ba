//! The roles that the table gives to a command's words.

use strum::EnumString;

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
    GitFormat,
    AttachedGitFormat,
    SocketFilter,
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
    Recursive,
    Hidden,
    NamesOnly,
    Directories,
    Filter,
    FileType,
    Exclusion,
    ExclusionFile,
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
    PatchFile,
    Patched,
    Strip,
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
            Switch | Attached | Risky | RiskyAttached | Opaque | AttachedPlaceholder | AttachedGitFormat => 0,
            Recursive | Hidden | NamesOnly => 0,
            Pair | NamedRead => 2,
            _ => 1,
        }
    }

    /// Whether it takes the rest of a cluster such as `-i.bak`.
    pub fn takes_rest(self) -> bool {
        self.arity() > 0
            || matches!(
                self,
                Self::Attached | Self::RiskyAttached | Self::AttachedPlaceholder | Self::AttachedGitFormat
            )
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
                | GitFormat
                | AttachedGitFormat
                | SocketFilter
                | Pattern
                | PatternFile
                | Sed
                | Awk
                | Jq
                | List
                | Read
                | NamedRead
                | Revision
                | Recursive
                | Hidden
                | NamesOnly
                | Directories
                | Filter
                | FileType
                | Exclusion
                | ExclusionFile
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
