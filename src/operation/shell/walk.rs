//! Follows a script's flow, keeping track of its folder and its input.

use super::{
    Command,
    possible_folders::{Flow, PossibleFolders},
    programs::TABLE,
    run::phrases,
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

#[derive(Clone)]
pub struct Scene<'a> {
    pub at: PossibleFolders,
    pub input: &'a Input<'a>,
    pub depth: usize,
}

impl<'a> Scene<'a> {
    pub fn at(&self, at: PossibleFolders) -> Self {
        // Code that cannot be reached is judged all the same.
        Self { at: if at.folders().is_empty() { self.at.clone() } else { at }, input: self.input, depth: self.depth }
    }

    pub fn with_input(&self, input: &'a Input<'a>) -> Self {
        Self { input, ..self.clone() }
    }

    /// For one of several commands, any of which may have consumed some of the input.
    fn shared(&self) -> Self {
        self.with_input(if matches!(self.input, Input::Text(_)) { &Input::Hidden } else { self.input })
    }
}

pub struct Walker<'a> {
    pub operations: &'a mut Operations,
    pub folders: &'a Folders,
    pub budget: Budget,
    pub doubts: Doubts,
    pub numbers: Numbers,
    pub changes_folder: bool,
    /// Some code runs later than it is written: a function, a trap or an alias.
    pub defers: bool,
    /// `exec <…` has replaced the shell's own input.
    pub input_is_replaced: bool,
}

impl<'a> Walker<'a> {
    pub fn new(operations: &'a mut Operations, folders: &'a Folders, budget: Budget, doubts: Doubts) -> Self {
        let numbers = Numbers::default();
        Self {
            operations,
            folders,
            budget,
            doubts,
            numbers,
            changes_folder: false,
            defers: false,
            input_is_replaced: false,
        }
    }

    /// Returns the doubts that it started with, and those that it raised.
    pub fn walk(mut self, environment: &[Assignment], tree: &Node, scene: &Scene) -> Doubts {
        self.assign_all(environment, true);
        self.node(tree, scene);
        if let Some(name) = self.numbers.doubtful() {
            self.operations.unreadable(format!("bash evaluates {}, which may not be a number", quoted(name)));
        }
        Doubts { folder: self.doubts.folder || (self.defers && self.changes_folder), ..self.doubts }
    }

    /// A word that some program runs as a script.
    pub fn script(&mut self, script: &Word, scene: &Scene) -> Flow {
        if script.text.contains(|c| wild::is_hole(c) && c != NUMBER) {
            self.operations.unreadable("it runs text that is not known yet as a command");
        }
        let scene = Scene { depth: scene.depth + 1, ..scene.clone() };
        let tree = syntax::parse(&script.text, scene.depth, &mut self.budget);
        self.node(&tree, &scene)
    }

    fn node(&mut self, node: &Node, scene: &Scene) -> Flow {
        match node {
            _ if self.operations.is_full() => {}
            Node::Simple { assignments, words } if words.is_empty() => self.assign_all(assignments, false),
            Node::Simple { assignments, words } => return self.run(assignments, words.clone(), scene),
            Node::Redirected(redirects, body) => return self.redirected(redirects, body, scene),
            Node::Sequence(nodes) => {
                let (shared, start) = (scene.shared(), Flow::at(&scene.at));
                return nodes.iter().fold(start, |flow, node| self.node(node, &shared.at(flow.either())));
            }
            Node::Chain(first, rest) => return self.chain(first, rest, &scene.shared()),
            Node::Pipeline(nodes) => {
                let mut last = scene.at.clone();
                for (position, node) in nodes.iter().enumerate() {
                    last = self
                        .node(node, &scene.with_input(if position == 0 { scene.input } else { &Input::Hidden }))
                        .either();
                }
                // Some shells run the last command in the shell itself.
                return Flow::at(&scene.at.or(&last));
            }
            Node::Branches(nodes) => return Flow::at(&self.branches(nodes, scene)),
            Node::Loop(nodes) => {
                let end = self.branches(nodes, scene);
                self.doubts.folder |= end.folders().iter().any(|folder| !scene.at.folders().contains(folder));
                return Flow::at(&end);
            }
            Node::Subshell(body) => _ = self.node(body, scene),
            Node::Substitution(body) => _ = self.node(body, &scene.with_input(&Input::Hidden)),
            Node::Function(name, body) => {
                if TABLE.has(name) || name.is_empty() || name.contains("command_not_found") {
                    self.operations.unreadable(format!("it gives {} a new meaning", quoted(name)));
                }
                self.defers = true;
                self.node(body, &scene.with_input(&Input::Hidden));
            }
            Node::Evaluate(name) => self.numbers.evaluate(name),
            Node::Unreadable(why) => self.operations.unreadable(why),
        }
        Flow::at(&scene.at)
    }

    fn chain(&mut self, first: &Node, rest: &[(Status, Node)], scene: &Scene) -> Flow {
        rest.iter().fold(self.node(first, scene), |flow, (status, node)| match status {
            Status::Success => {
                let next = self.node(node, &scene.at(flow.success));
                Flow { failure: next.failure.or(&flow.failure), ..next }
            }
            Status::Failure => {
                let next = self.node(node, &scene.at(flow.failure));
                Flow { success: flow.success.or(&next.success), ..next }
            }
        })
    }

    fn branches(&mut self, nodes: &[Node], scene: &Scene) -> PossibleFolders {
        let shared = scene.shared();
        nodes.iter().fold(scene.at.clone(), |at, node| self.node(node, &shared.at(at.clone())).either().or(&at))
    }

    fn redirected(&mut self, redirects: &[Redirect], body: &Node, scene: &Scene) -> Flow {
        let mut input = None;
        for redirect in redirects {
            match redirect {
                Redirect::Write(path) => self.redirect(Access::Write, path, scene),
                Redirect::Read { path, is_input } => {
                    self.redirect(Access::Read, path, scene);
                    let source = if self.is_plain_file(path, scene) { Input::File } else { Input::Hidden };
                    input = is_input.then_some(source).or(input);
                }
                Redirect::Text { text, is_input: true } => input = Some(Input::Text(text)),
                Redirect::Text { .. } => {}
                Redirect::OtherInput => input = Some(Input::Hidden),
            }
        }
        self.input_is_replaced |= input.is_some()
            && matches!(body, Node::Simple { words, .. } if words.last().is_some_and(|word| word.text == "exec"));
        let flow = self.node(body, &scene.with_input(input.as_ref().unwrap_or(scene.input)));
        // If a redirect fails, the command does not run.
        Flow { failure: flow.failure.or(&scene.at), ..flow }
    }

    fn redirect(&mut self, access: Access, word: &Word, scene: &Scene) {
        let socket = ["/dev/tcp/", "/dev/udp/"].iter().find_map(|start| word.text.strip_prefix(start));
        if let Some(address) = socket {
            let host = address.split_once('/').map_or(Host::Unknown, |(host, _)| Host::parse(host));
            return self.operations.add(Action::Contact(host), Certainty::Own);
        }
        let may_be_socket = word
            .text
            .split_once(UNKNOWN)
            .is_some_and(|(start, _)| "/dev/tcp/".starts_with(start) || "/dev/udp/".starts_with(start));
        let certainty = if access == Access::Write || may_be_socket { Certainty::Own } else { Certainty::Implied };
        self.file(access, word, &scene.at, certainty);
    }

    /// Whether it is a file on disk, and not another way to name a pipe.
    pub fn is_plain_file(&self, word: &Word, scene: &Scene) -> bool {
        let is_special = |path: &Path| {
            path.text() != "/dev/null" && ["/dev/", "/proc/"].iter().any(|start| path.text().starts_with(start))
        };
        !word.text.contains(UNKNOWN)
            && !word.text.ends_with("stdin")
            && !self.paths(word, &scene.at, false).iter().any(is_special)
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

    /// Each place that the word may name.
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

    /// Assignments with no command. One that can change what runs later is an operation itself.
    fn assign_all(&mut self, assignments: &[Assignment], is_exported: bool) {
        for Assignment { name, value } in assignments {
            self.doubts.copies_secret |= value.is_secret && !Care::Guard.is_secret_variable(name);
            if !self.assign(name, value.is_number(), is_exported) {
                let mut command = Command::opaque(value.with_text(format!("{name}={}", value.text)));
                command.phrases = phrases(value);
                self.operations.add(Action::Run(command.into()), Certainty::Own);
            }
        }
    }

    /// Says whether it is harmless.
    pub fn assign(&mut self, name: &str, is_number: bool, is_exported: bool) -> bool {
        self.numbers.set(name, is_number);
        let influence = variables::influence(name, is_exported);
        self.doubts.expansion |= influence == Influence::Expansion;
        if influence == Influence::Code && !is_number {
            self.operations.unreadable(format!("the shell runs what {} holds", quoted(name)));
        }
        influence == Influence::None
    }
}
