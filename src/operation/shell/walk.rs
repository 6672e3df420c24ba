//! Follows a script's flow, keeping track of its folder and its input. Every branch counts, even one that cannot run.

use super::{
    Command,
    possible_folders::{Flow, PossibleFolders},
    programs::TABLE,
    run::possible_commands,
    syntax::{self, Budget},
    tree::{Assignment, Node, Redirect, Status, Word},
    variables::{self, Influence, Numbers},
};
use crate::{
    detect::Care,
    operation::{
        Access, Action, Certainty, Folders, Host, Operations, Path,
        search::Search,
        wild::{self, HOME, NUMBER, ONE, STAR, UNKNOWN},
    },
    text::quoted,
};

/// What the script does that makes its own text a poorer guide.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Doubts {
    /// It changes what `~`, a glob or `cd` means.
    pub expansion: bool,
    /// It changes folder where the text does not give the order: in a loop, or around a function.
    pub folder: bool,
    /// It copies a secret into a variable whose name does not show that, so any variable may hold one.
    pub copies_secret: bool,
}

/// A command's standard input.
pub enum Input<'a> {
    None,
    File,
    Text(&'a Word),
    /// A pipe, or whatever else the text does not show.
    Hidden,
}

/// Where a command runs: its possible folders, its input, and how deeply it is nested.
#[derive(Clone)]
pub struct ShellState<'a> {
    pub at: PossibleFolders,
    pub input: &'a Input<'a>,
    pub depth: usize,
}

impl<'a> ShellState<'a> {
    pub fn at(&self, at: PossibleFolders) -> Self {
        // Code that cannot be reached is judged all the same.
        Self { at: if at.folders().is_empty() { self.at.clone() } else { at }, input: self.input, depth: self.depth }
    }

    pub fn with_input(&self, input: &'a Input<'a>) -> Self {
        Self { input, ..self.clone() }
    }

    /// Returns the state for one of several commands, any of which may have consumed some of the input.
    fn shared(&self) -> Self {
        self.with_input(if matches!(self.input, Input::Text(_)) { &Input::Hidden } else { self.input })
    }
}

/// One walk over a script, which adds its operations.
pub struct Walker<'a> {
    pub operations: &'a mut Operations,
    pub folders: &'a Folders,
    pub budget: Budget,
    pub doubts: Doubts,
    pub seen: Seen,
}

/// What a walk has come across so far.
#[derive(Default)]
pub struct Seen {
    numbers: Numbers,
    pub changes_folder: bool,
    /// Some code runs later than it is written: a function, a trap or an alias.
    pub defers: bool,
    /// `exec <…` has replaced the shell's own input.
    pub input_is_replaced: bool,
}

impl Walker<'_> {
    /// Returns the doubts that it started with, and the ones that it raised.
    pub fn walk(mut self, environment: &[Assignment], tree: &Node, state: &ShellState) -> Doubts {
        self.assign_all(environment, true);
        self.node(tree, state);
        if let Some(name) = self.seen.numbers.doubtful() {
            self.operations.unreadable(format!("bash evaluates {}, which may not be a number", quoted(name)));
        }
        Doubts { folder: self.doubts.folder || (self.seen.defers && self.seen.changes_folder), ..self.doubts }
    }

    /// Walks a word that some program runs as a script.
    pub fn script(&mut self, script: &Word, state: &ShellState) -> Flow {
        if script.text.contains(|c| wild::is_hole(c) && c != NUMBER) {
            self.operations.unreadable("it runs text that is not known yet as a command");
        }
        let state = ShellState { depth: state.depth + 1, ..state.clone() };
        let tree = syntax::parse(&script.text, state.depth, &mut self.budget);
        self.node(&tree, &state)
    }

    fn node(&mut self, node: &Node, state: &ShellState) -> Flow {
        match node {
            _ if self.operations.is_full() => {}
            Node::Simple { assignments, words } if words.is_empty() => self.assign_all(assignments, false),
            Node::Simple { assignments, words } => return self.run(assignments, words.clone(), state),
            Node::Redirected(redirects, body) => return self.redirected(redirects, body, state),
            Node::Sequence(nodes) => {
                let (shared, start) = (state.shared(), Flow::at(&state.at));
                return nodes.iter().fold(start, |flow, node| self.node(node, &shared.at(flow.either())));
            }
            Node::Chain(first, rest) => return self.chain(first, rest, &state.shared()),
            Node::Pipeline(nodes) => {
                let mut last = state.at.clone();
                for (position, node) in nodes.iter().enumerate() {
                    let input = if position == 0 { state.input } else { &Input::Hidden };
                    last = self.node(node, &state.with_input(input)).either();
                }
                // Some shells run the last command in the shell itself.
                return Flow::at(&state.at.or(&last));
            }
            Node::Branches(nodes) => return Flow::at(&self.branches(nodes, state)),
            Node::Loop(nodes) => {
                let end = self.branches(nodes, state);
                self.doubts.folder |= end.folders().iter().any(|folder| !state.at.folders().contains(folder));
                return Flow::at(&end);
            }
            Node::Subshell(body) => _ = self.node(body, state),
            Node::Substitution(body) => _ = self.node(body, &state.with_input(&Input::Hidden)),
            Node::Function(name, body) => {
                if TABLE.has(name) || name.is_empty() || name.contains("command_not_found") {
                    self.operations.unreadable(format!("it gives {} a new meaning", quoted(name)));
                }
                self.seen.defers = true;
                self.node(body, &state.with_input(&Input::Hidden));
            }
            Node::Evaluate(name) => self.seen.numbers.evaluate(name),
            Node::Unreadable(why) => self.operations.unreadable(why),
        }
        Flow::at(&state.at)
    }

    fn chain(&mut self, first: &Node, rest: &[(Status, Node)], state: &ShellState) -> Flow {
        rest.iter().fold(self.node(first, state), |flow, (status, node)| match status {
            Status::Success => {
                let next = self.node(node, &state.at(flow.success));
                Flow { failure: next.failure.or(&flow.failure), ..next }
            }
            Status::Failure => {
                let next = self.node(node, &state.at(flow.failure));
                Flow { success: flow.success.or(&next.success), ..next }
            }
        })
    }

    fn branches(&mut self, nodes: &[Node], state: &ShellState) -> PossibleFolders {
        let shared = state.shared();
        nodes.iter().fold(state.at.clone(), |at, node| self.node(node, &shared.at(at.clone())).either().or(&at))
    }

    fn redirected(&mut self, redirects: &[Redirect], body: &Node, state: &ShellState) -> Flow {
        let mut input = None;
        for redirect in redirects {
            match redirect {
                Redirect::Write(path) => self.redirect(Access::Write, path, state),
                Redirect::Read { path, is_input } => {
                    self.redirect(Access::Read, path, state);
                    let source = if self.is_plain_file(path, state) { Input::File } else { Input::Hidden };
                    input = is_input.then_some(source).or(input);
                }
                Redirect::Text { text, is_input: true } => input = Some(Input::Text(text)),
                Redirect::Text { .. } => {}
                Redirect::OtherInput => input = Some(Input::Hidden),
            }
        }
        self.seen.input_is_replaced |= input.is_some()
            && matches!(body, Node::Simple { words, .. } if words.last().is_some_and(|word| word.text == "exec"));
        let flow = self.node(body, &state.with_input(input.as_ref().unwrap_or(state.input)));
        // If a redirect fails, the command does not run.
        Flow { failure: flow.failure.or(&state.at), ..flow }
    }

    fn redirect(&mut self, access: Access, word: &Word, state: &ShellState) {
        const SOCKETS: [&str; 2] = ["/dev/tcp/", "/dev/udp/"];
        if let Some(address) = SOCKETS.iter().find_map(|start| word.text.strip_prefix(start)) {
            let host = address.split_once('/').map_or(Host::Unknown, |(host, _)| Host::parse(host));
            return self.operations.add(Action::Contact(host), Certainty::Own);
        }
        let known_start = word.text.split_once(UNKNOWN).map(|(start, _)| start);
        let may_be_socket = known_start.is_some_and(|start| SOCKETS.iter().any(|socket| socket.starts_with(start)));
        let certainty = if access == Access::Write || may_be_socket { Certainty::Own } else { Certainty::Implied };
        self.file(access, word, &state.at, certainty);
    }

    /// Returns true if the word names a file on disk, and is not another way to name a pipe.
    pub fn is_plain_file(&self, word: &Word, state: &ShellState) -> bool {
        let is_special = |path: &Path| {
            path.text() != "/dev/null" && ["/dev/", "/proc/"].iter().any(|start| path.text().starts_with(start))
        };
        !word.text.contains(UNKNOWN)
            && !word.text.ends_with("stdin")
            && !self.paths(word, &state.at, false).iter().any(is_special)
    }

    pub fn file(&mut self, access: Access, word: &Word, at: &PossibleFolders, certainty: Certainty) {
        let expands_tilde = certainty != Certainty::Own && word.text.starts_with("~/");
        for path in self.paths(word, at, expands_tilde) {
            if !path.is_stream() || access == Access::Delete {
                self.operations.add(Action::File(access, path), certainty);
            }
        }
    }

    /// Adds the reads below a path, which may be a folder.
    pub fn search(&mut self, search: &Search, word: &Word, at: &PossibleFolders, certainty: Certainty) {
        if word.text == "-" || word.text.is_empty() {
            return;
        }
        // An unknown path already meets every rule.
        for path in self.paths(word, at, word.text.starts_with("~/")) {
            if !path.is_stream() && !path.is_unknown() {
                search.add_below(&path, self.folders, certainty, self.operations);
            }
        }
    }

    /// Returns each path that the word may name.
    pub fn paths(&self, word: &Word, at: &PossibleFolders, expands_tilde: bool) -> Vec<Path> {
        if word.splits || (self.doubts.expansion && word.text.contains([HOME, STAR, ONE])) {
            return vec![Path::unknown()];
        }
        let elsewhere = self.doubts.folder.then(Path::unknown);
        let resolve = |folder| self.folders.resolve(folder, &word.text, expands_tilde);
        let mut paths: Vec<_> = at.folders().iter().chain(&elsewhere).map(resolve).collect();
        paths.dedup();
        paths
    }

    /// Records assignments that have no command. One that can change what runs later is an operation itself.
    fn assign_all(&mut self, assignments: &[Assignment], is_exported: bool) {
        for Assignment { name, value } in assignments {
            self.doubts.copies_secret |= value.is_secret && !Care::Guard.is_secret_variable(name);
            if !self.assign(name, value.is_number(), is_exported) {
                let mut command = Command::opaque(value.with_text(format!("{name}={}", value.text)));
                command.possible_commands = possible_commands(value);
                self.operations.add(Action::Run(command.into()), Certainty::Own);
            }
        }
    }

    /// Records an assignment, and returns true if it is harmless.
    pub fn assign(&mut self, name: &str, is_number: bool, is_exported: bool) -> bool {
        self.seen.numbers.set(name, is_number);
        let influence = variables::influence(name, is_exported);
        self.doubts.expansion |= influence == Influence::Expansion;
        if influence == Influence::Code && !is_number {
            self.operations.unreadable(format!("the shell runs what {} holds", quoted(name)));
        }
        influence == Influence::None
    }
}
