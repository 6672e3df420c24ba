//! Lowers shuck's syntax tree to ours. shuck is a linter's parser and forgives much, so whatever it may have read
//! otherwise than bash does is unreadable.

mod arithmetic;
mod cost;
mod coverage;
mod expand;
mod parameters;
mod redirects;
mod words;

use std::{mem, ops::Range, panic::catch_unwind};

use shuck_ast as ast;
use shuck_parser::parser::Parser;

use super::tree::{Assignment, Node, Redirect, Status, Word};
use crate::{
    effort,
    operation::{
        Limits,
        wild::{self, NUMBER, UNKNOWN},
    },
    text::quoted,
};

/// What is left to spend on one command. Nested scripts are parsed again, and braces multiply words, so this keeps the
/// total linear in the limit.
#[derive(Clone, Copy)]
pub struct Budget {
    bytes: usize,
    rescans: usize,
    /// The syntax trees take some hundred bytes for each token.
    tokens: usize,
    values: usize,
    pub max_depth: usize,
}

impl Budget {
    /// Every bound grows with `--max-command-size`. A token takes about 700 bytes once it is parsed.
    pub fn new(limits: Limits) -> Self {
        let bytes = limits.bytes.saturating_mul(4).max(1 << 16);
        let (rescans, tokens) = (bytes.saturating_mul(16).max(1 << 26), (limits.bytes / 12).max(1 << 16));
        Self { bytes, rescans, tokens, values: bytes, max_depth: limits.depth }
    }

    pub fn spend(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_sub(bytes);
        self.bytes > 0 && effort::spend(bytes, effort::CODE_BYTE)
    }

    /// When this runs out, values stay unknown.
    pub fn spend_on_values(&mut self, bytes: usize) -> bool {
        self.values = self.values.saturating_sub(bytes);
        self.values > 0 && effort::spend(bytes, effort::CODE_BYTE)
    }

    pub fn too_deep(self) -> String {
        format!("it is nested past the limit of {} (--max-nesting)", self.max_depth)
    }
}

pub const TOO_MUCH: &str = "its nested commands are too long in all";

pub fn parse(source: &str, depth: usize, budget: &mut Budget) -> Node {
    if depth > budget.max_depth {
        return Node::Unreadable(budget.too_deep());
    }
    if !budget.spend(source.len()) {
        return Node::Unreadable(TOO_MUCH.into());
    }
    let Some(left) = budget.tokens.checked_sub(cost::tokens(source)) else {
        return Node::Unreadable("it holds too many words and signs (--max-command-size)".into());
    };
    budget.tokens = left;
    let rescans = cost::rescans(source);
    let Some(left) = budget.rescans.checked_sub(rescans).filter(|_| effort::spend(rescans / 8, 1)) else {
        return Node::Unreadable("it holds too many brackets, substitutions or keywords for its length".into());
    };
    budget.rescans = left;
    let Ok(parsed) = catch_unwind(|| Parser::new(source).parse()) else {
        return Node::Unreadable("the parser failed on it".into());
    };
    let mut lowerer =
        Lowerer { source, depth, budget, before: Vec::new(), read: Vec::new(), may_fail: false, has_function: false };
    if !parsed.is_ok() {
        let error = quoted(&wild::shown(&parsed.strict_error().to_string()));
        lowerer.unreadable(format!("it is not valid bash: {error}"));
    } else if source.contains('\r') {
        lowerer.unreadable("it holds a carriage return, which bash takes for part of a word");
    } else if source.contains('\n')
        && ["$\\\n", "<\\\n", ">\\\n", "(\\\n(", "&\\\n&", "|\\\n|"].iter().any(|split| source.contains(split))
    {
        lowerer.unreadable("a line break splits one of its operators");
    }
    // Bash runs the lines before a syntax error, so what could be read still counts.
    let body = lowerer.lines(&parsed.file.body);
    if let Some(text) = coverage::unaccounted(source, mem::take(&mut lowerer.read)).filter(|_| parsed.is_ok()) {
        // It comes last, so that a more exact reason is given first.
        return after(lowerer.before, Node::Sequence(vec![body, Node::Unreadable(not_followed(text))]));
    }
    after(lowerer.before, body)
}

fn not_followed(text: &str) -> String {
    format!("{} is syntax that the gate does not follow", quoted(&wild::shown(text)))
}

fn after(mut before: Vec<Node>, node: Node) -> Node {
    if before.is_empty() {
        return node;
    }
    before.push(node);
    Node::Sequence(before)
}

fn in_order(mut nodes: impl Iterator<Item = Node>) -> Node {
    match (nodes.next(), nodes.next()) {
        (Some(only), None) => only,
        (first, second) => Node::Sequence(first.into_iter().chain(second).chain(nodes).collect()),
    }
}

struct Lowerer<'a> {
    source: &'a str,
    depth: usize,
    budget: &'a mut Budget,
    /// What runs while the current statement's words are expanded.
    before: Vec<Node>,
    /// The pieces of the source that are accounted for.
    read: Vec<Range<usize>>,
    /// The current line has an expansion that can end it with an error, such as `$((1 / n))`.
    may_fail: bool,
    has_function: bool,
}

impl<'a> Lowerer<'a> {
    fn unreadable(&mut self, why: impl Into<String>) {
        self.before.push(Node::Unreadable(why.into()));
    }

    fn unhandled(&mut self, span: ast::Span) {
        self.unreadable(not_followed(self.text(span)));
    }

    fn has_read(&mut self, span: ast::Span) {
        self.read.push(coverage::range(span));
    }

    fn text(&self, span: ast::Span) -> &'a str {
        self.source.get(span.start.offset()..span.end.offset()).unwrap_or_default()
    }

    fn sets(&mut self, name: &str, value: Word) {
        let assignment = Assignment { name: name.into(), value: value.with_text(&value.text), is_followed: false };
        self.before.push(Node::Simple { assignments: vec![assignment], words: vec![] });
    }

    fn lines(&mut self, statements: &ast::StmtSeq) -> Node {
        let source = self.source;
        let share_line = |one: &ast::Stmt, _: &ast::Stmt| {
            let Some(terminator) = one.terminator_span.map(coverage::range) else { return false };
            let after = source.get(terminator.end..).unwrap_or_default();
            let mut next = after.trim_start_matches([' ', '\t']);
            while let Some(rest) = next.strip_prefix("\\\n") {
                next = rest.trim_start_matches([' ', '\t']);
            }
            source.get(terminator).is_some_and(|it| !it.contains('\n')) && !next.starts_with(['\n', '#'])
        };
        let line = |line: &[ast::Stmt]| {
            // Any later line may call a function that fails.
            self.may_fail &= self.has_function;
            let node = in_order(line.iter().map(|statement| self.statement(statement)));
            if self.may_fail { Node::Interruptible(node.into()) } else { node }
        };
        in_order(statements.as_slice().chunk_by(share_line).map(line))
    }

    fn sequence(&mut self, statements: &ast::StmtSeq) -> Node {
        in_order(statements.as_slice().iter().map(|statement| self.statement(statement)))
    }

    fn statement(&mut self, statement: &ast::Stmt) -> Node {
        let outer = mem::take(&mut self.before);
        let mut node = self.command(&statement.command);
        if !statement.redirects.is_empty() {
            // Shells differ on whether the redirects see the new values.
            if let Node::Simple { assignments, words } = &node
                && words.is_empty()
            {
                assignments.iter().for_each(|Assignment { name, value, .. }| self.sets(name, value.clone()));
            }
            node = Node::Redirected(self.redirects(&statement.redirects), node.into());
        }
        node = after(mem::replace(&mut self.before, outer), node);
        match statement.terminator {
            Some(ast::StmtTerminator::Background(_)) => Node::Subshell(node.into()),
            _ if statement.negated => Node::Branches(vec![node]),
            _ => node,
        }
    }

    fn command(&mut self, command: &ast::Command) -> Node {
        use ast::BuiltinCommand::{Break, Continue, Exit, Return};
        match command {
            ast::Command::Simple(simple) => {
                let is_nameless = simple.name.span.start == simple.name.span.end && simple.args.is_empty();
                let name = (!is_nameless).then_some(&simple.name);
                self.simple(&simple.assignments, None, name.into_iter().chain(&simple.args))
            }
            ast::Command::Builtin(builtin) => {
                let (name, assignments, first, rest) = match builtin {
                    Break(it) => ("break", &it.assignments, &it.depth, &it.extra_args),
                    Continue(it) => ("continue", &it.assignments, &it.depth, &it.extra_args),
                    Return(it) => ("return", &it.assignments, &it.code, &it.extra_args),
                    Exit(it) => ("exit", &it.assignments, &it.code, &it.extra_args),
                };
                self.simple(assignments, Some(name), first.iter().chain(rest))
            }
            ast::Command::Decl(declaration) => self.declaration(declaration),
            ast::Command::Binary(binary) => self.chain(binary),
            ast::Command::Compound(compound) => self.nested(|lowerer| lowerer.compound(compound)),
            ast::Command::Function(function) => {
                let name = function.static_names().next().map(ToString::to_string).unwrap_or_default();
                self.has_function = true;
                function.header.entries.iter().for_each(|entry| self.has_read(entry.word.span));
                Node::Function(name, self.statement(&function.body).into())
            }
            ast::Command::AnonymousFunction(_) => Node::Unreadable("it is not bash".into()),
        }
    }

    fn nested(&mut self, lower: impl FnOnce(&mut Self) -> Node) -> Node {
        if self.depth >= self.budget.max_depth {
            return Node::Unreadable(self.budget.too_deep());
        }
        self.depth += 1;
        let node = lower(self);
        self.depth -= 1;
        node
    }

    fn simple<'w>(
        &mut self,
        assignments: &[ast::Assignment],
        name: Option<&str>,
        rest: impl Iterator<Item = &'w ast::Word>,
    ) -> Node {
        let assignments = self.assignments(assignments);
        let mut words = Vec::with_capacity(rest.size_hint().0 + 1);
        words.extend(name.map(Word::from));
        rest.for_each(|word| self.fields(word, &mut words));
        Node::Simple { assignments, words }
    }

    fn assignments(&mut self, written: &[ast::Assignment]) -> Vec<Assignment> {
        let first = self.before.len();
        let mut assignments: Vec<_> = written.iter().map(|assignment| self.assignment(assignment)).collect();
        // In `a=1 b=$(cat $a)`, the substitution sees the new value, though it is walked first.
        if assignments.len() > 1 && self.before.len() > first {
            assignments.iter_mut().for_each(|assignment| assignment.is_followed = false);
            self.before.insert(first, Node::Simple { assignments: assignments.clone(), words: vec![] });
        }
        assignments
    }

    fn assignment(&mut self, assignment: &ast::Assignment) -> Assignment {
        self.has_read(assignment.span);
        self.subscript(assignment.target.subscript.as_deref());
        let value = match &assignment.value {
            ast::AssignmentValue::Scalar(word) => self.assigned_value(word),
            ast::AssignmentValue::Compound(array) => {
                for element in &array.elements {
                    if let ast::ArrayElem::Keyed { key, .. } | ast::ArrayElem::KeyedAppend { key, .. } = element {
                        self.subscript(Some(key));
                    }
                    self.value(&element.value().word);
                }
                UNKNOWN.into()
            }
        };
        let is_followed = !assignment.append && assignment.target.subscript.is_none();
        Assignment { name: assignment.target.name.to_string(), value, is_followed }
    }

    fn declaration(&mut self, declaration: &ast::DeclClause) -> Node {
        let assignments = self.assignments(&declaration.assignments);
        let mut words = vec![Word::from(declaration.variant.as_str())];
        for operand in &declaration.operands {
            match operand {
                ast::DeclOperand::Flag(word) | ast::DeclOperand::Dynamic(word) => self.fields(word, &mut words),
                ast::DeclOperand::Name(reference) => {
                    self.has_read(reference.span);
                    self.subscript(reference.subscript.as_deref());
                    words.push(reference.name.as_str().into());
                }
                ast::DeclOperand::Assignment(assignment) => {
                    let Assignment { name, value, .. } = self.assignment(assignment);
                    words.push(value.with_text(format!("{name}={}", value.text)));
                }
            }
        }
        Node::Simple { assignments, words }
    }

    /// The tree leans left, and is as deep as the chain is long, so it is flattened without recursion.
    fn chain(&mut self, last: &ast::BinaryCommand) -> Node {
        let is_pipe = |link: &ast::BinaryCommand| matches!(link.op, ast::BinaryOp::Pipe | ast::BinaryOp::PipeAll);
        let (mut links, mut first) = (vec![last], &*last.left);
        while let ast::Command::Binary(link) = &first.command
            && is_pipe(link) == is_pipe(last)
            && first.redirects.is_empty()
            && !first.negated
            && first.terminator.is_none()
        {
            links.push(link);
            first = &link.left;
        }
        let first = self.statement(first);
        let joins_errors = links.iter().any(|link| link.op == ast::BinaryOp::PipeAll);
        let rest = links.into_iter().rev().map(|link| {
            let status = if link.op == ast::BinaryOp::Or { Status::Failure } else { Status::Success };
            (status, self.statement(&link.right))
        });
        if is_pipe(last) {
            let part = |node: Node| {
                if joins_errors { Node::Redirected(vec![Redirect::OtherOutput], node.into()) } else { node }
            };
            Node::Pipeline([first].into_iter().chain(rest.map(|(_, node)| node)).map(part).collect())
        } else {
            Node::Chain(first.into(), rest.collect())
        }
    }

    fn compound(&mut self, compound: &ast::CompoundCommand) -> Node {
        use ast::CompoundCommand as Compound;
        match compound {
            Compound::If(it) => {
                let others = it.elif_branches.iter().map(|(condition, branch)| (condition, branch));
                let all = [(&it.condition, &it.then_branch)].into_iter().chain(others);
                let branches =
                    all.map(|(condition, branch)| (self.sequence(condition), self.sequence(branch))).collect();
                Node::If(branches, in_order(it.else_branch.iter().map(|branch| self.sequence(branch))).into())
            }
            Compound::For(it) => {
                it.targets.iter().for_each(|target| self.has_read(target.span));
                let names: Vec<_> =
                    it.targets.iter().map(|target| target.name.as_deref().unwrap_or_default()).collect();
                let (words, body) = (self.loop_words(&names, it.words.as_deref()), self.sequence(&it.body));
                match *names {
                    [name] => Node::Loop(vec![Node::Each(name.into(), words, body.into())]),
                    _ => Node::Loop(vec![body]),
                }
            }
            Compound::Select(it) => {
                self.has_read(it.variable_span);
                self.loop_words(&[&it.variable], Some(&it.words));
                Node::Loop(vec![self.sequence(&it.body)])
            }
            Compound::ArithmeticFor(it) => {
                self.arithmetic(it.init_span.unwrap_or_default(), it.init_ast.as_ref());
                self.arithmetic(it.condition_span.unwrap_or_default(), it.condition_ast.as_ref());
                self.arithmetic(it.step_span.unwrap_or_default(), it.step_ast.as_ref());
                Node::Loop(vec![self.sequence(&it.body)])
            }
            Compound::While(it) => Node::Loop(vec![self.sequence(&it.condition), self.sequence(&it.body)]),
            Compound::Until(it) => Node::Loop(vec![self.sequence(&it.condition), self.sequence(&it.body)]),
            Compound::Case(it) => {
                self.value(&it.word);
                let branch = |case: &ast::CaseItem| {
                    // A later pattern is expanded after an earlier branch has run.
                    let outer = mem::take(&mut self.before);
                    case.patterns.iter().for_each(|pattern| self.pattern(pattern));
                    let body = self.sequence(&case.body);
                    after(mem::replace(&mut self.before, outer), body)
                };
                Node::Branches(it.cases.iter().map(branch).collect())
            }
            Compound::Subshell(body) => Node::Subshell(self.sequence(body).into()),
            Compound::BraceGroup(body) => self.sequence(body),
            Compound::Time(it) => Node::Sequence(it.command.iter().map(|command| self.statement(command)).collect()),
            Compound::Arithmetic(it) => {
                self.arithmetic(it.expr_span.unwrap_or_default(), it.expr_ast.as_ref());
                Node::Sequence(vec![])
            }
            Compound::Conditional(it) => {
                self.condition(&it.expression);
                Node::Sequence(vec![])
            }
            Compound::Coproc(it) => {
                self.unreadable("it starts a coprocess");
                Node::Substitution(self.statement(&it.body).into())
            }
            Compound::Repeat(_) | Compound::Foreach(_) | Compound::Always(_) => {
                Node::Unreadable("it is not bash".into())
            }
        }
    }

    fn loop_words(&mut self, names: &[&str], list: Option<&[ast::Word]>) -> Vec<Word> {
        let mut values = Vec::new();
        for word in list.unwrap_or_default() {
            self.fields(word, &mut values);
        }
        let value = if list.is_some() && values.iter().all(Word::is_number) { NUMBER } else { UNKNOWN };
        let value = Word { is_secret: values.iter().any(|word| word.is_secret), ..value.into() };
        names.iter().for_each(|name| self.sets(name, value.clone()));
        values
    }
}
