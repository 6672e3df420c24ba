//! Reads a shell command into the commands that it runs, and the paths and hosts that they touch.
//!
//! `syntax` parses it, `walk` follows its flow and folder, `command` splits each command by the table in `programs`,
//! and `effects` turns the parts into operations.

mod command;
mod effects;
mod find;
mod programs;
mod run;
mod scripts;
mod syntax;
mod tree;
mod variables;
mod walk;
mod whereabouts;

pub use command::{Command, Flag, program_name};
pub use tree::Word;

use self::{
    tree::Node,
    walk::{Doubts, Input, Scene, Walker},
    whereabouts::Whereabouts,
};
use super::{Folders, Limits, Operations, Path, wild};

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Script(&'a str),
    Argv(&'a [&'a str]),
}

pub fn read(source: Source, cwd: &Path, folders: &Folders, limits: Limits, operations: &mut Operations) {
    let mut budget = syntax::Budget::new(limits);
    let tree = match source {
        Source::Script(script) if !wild::is_reserved(script) => syntax::parse(script, 0, &mut budget),
        Source::Argv(words) if !words.iter().any(|word| wild::is_reserved(word)) => argv(words, &mut budget),
        _ => return operations.unreadable("it holds a NUL or a noncharacter"),
    };
    let scene = Scene { at: Whereabouts::of(cwd.clone()), input: &Input::None, depth: 0 };
    let (start, mut doubts) = (operations.all.len(), Doubts::default());
    // What comes late in a script can change what comes early, through a loop or a function. So a walk that raises a
    // doubt is done again with it. Doubts only grow, and there are two.
    loop {
        let raised = Walker::new(operations, folders, budget, doubts).walk(&tree, &scene);
        if raised == doubts {
            return;
        }
        operations.all.truncate(start);
        doubts = raised;
    }
}

fn argv(words: &[&str], budget: &mut syntax::Budget) -> Node {
    match words {
        // Some tools hand such a list to a shell, and the others would find no such program.
        [line] if line.contains(|c: char| !c.is_alphanumeric() && !"/._-+".contains(c)) => {
            syntax::parse(line, 0, budget)
        }
        _ => Node::Simple { assignments: vec![], words: words.iter().copied().map(Word::from).collect() },
    }
}
