//! Finds the tables that a statement touches, in joins, subqueries and common table expressions.

use std::{collections::BTreeSet, convert::Infallible, ops::ControlFlow};

use sqlparser::ast::{Ident, ObjectName, Query, SetExpr, Statement, TableFactor, Visit, Visitor};

/// The tables of one statement.
#[derive(Default, PartialEq)]
pub struct Tables {
    /// Each name is split into its parts, such as a schema and a table.
    pub named: BTreeSet<Vec<String>>,
    /// The words of a statement that may touch more tables than it names as such, as a call of a function may.
    pub other_words: Option<BTreeSet<String>>,
    /// The statement returns or copies rows of some table, whatever its kind, as `INSERT … SELECT` does.
    pub may_be_read: bool,
}

impl Tables {
    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && self.other_words.is_none()
    }

    /// Returns the words of a statement that is about a whole schema or database.
    pub fn schemas(&self) -> impl Iterator<Item = &String> {
        self.other_words.iter().filter(|words| words.contains("SCHEMA") || words.contains("DATABASE")).flatten()
    }

    /// `is_plain` says that the statement only reads or changes rows, and calls only harmless functions.
    pub fn of(statement: &Statement, is_plain: bool) -> Self {
        let mut finder = Finder { is_complete: is_plain, ..Finder::default() };
        let ControlFlow::Continue(()) = statement.visit(&mut finder);
        let words = || {
            let text = statement.to_string();
            let words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
            words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
        };
        let may_be_read = finder.reads || (is_plain && finder.named.len() > 1);
        Self { named: finder.named, other_words: (!finder.is_complete).then(words), may_be_read }
    }
}

#[derive(Default)]
struct Finder {
    named: BTreeSet<Vec<String>>,
    is_complete: bool,
    /// There is a scope for each query that is being visited, from the outermost.
    scopes: Vec<Scope>,
    /// The statement changes rows. Its target is a real table even if a common table expression has the same name.
    has_target: bool,
    reads: bool,
}

/// The common table expressions of one query. Each is visible from the end of its own text on.
struct Scope {
    names: Vec<Ident>,
    visible: usize,
}

impl Finder {
    fn add(&mut self, name: &ObjectName) {
        let parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
        self.is_complete &= parts.len() == name.0.len();
        // BigQuery quotes a whole dotted name.
        self.named.insert(parts.iter().flat_map(|part| part.value.split('.')).map(str::to_owned).collect());
    }

    fn is_in_scope(&self, name: &ObjectName) -> bool {
        let [only] = name.0.as_slice() else { return false };
        let mut visible = self.scopes.iter().flat_map(|scope| scope.names.iter().take(scope.visible));
        let Some(only) = only.as_ident() else { return false };
        visible.any(|it| (&it.value, it.quote_style) == (&only.value, only.quote_style))
    }

    /// `TABLE name` is a query with no `FROM`.
    fn add_bare_tables(&mut self, body: &SetExpr) {
        let mut open = vec![body];
        while let Some(body) = open.pop() {
            match body {
                SetExpr::SetOperation { left, right, .. } => open.extend([&**left, &**right]),
                SetExpr::Table(table) => {
                    let name = table.to_string().trim_start_matches("TABLE ").split('.').map(unquoted).collect();
                    self.named.insert(name);
                }
                _ => {}
            }
        }
    }
}

fn unquoted(name: &str) -> String {
    name.trim_matches(['"', '`']).to_owned()
}

impl Visitor for Finder {
    type Break = Infallible;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Infallible> {
        self.has_target |= !matches!(statement, Statement::Query(_) | Statement::Explain { .. });
        self.reads |= match statement {
            Statement::Copy { to, .. } => *to,
            Statement::Update(update) => update.returning.is_some() || update.output.is_some(),
            Statement::Delete(delete) => delete.returning.is_some() || delete.output.is_some(),
            _ => false,
        };
        if let Statement::Drop { names, .. } = statement {
            names.iter().for_each(|name| self.add(name));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        let expressions = query.with.iter().flat_map(|with| &with.cte_tables);
        let names: Vec<_> = expressions.map(|expression| expression.alias.name.clone()).collect();
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        self.scopes.push(Scope { visible: usize::from(is_recursive), names });
        self.add_bare_tables(&query.body);
        self.reads |= !matches!(*query.body, SetExpr::Values(_));
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Infallible> {
        self.scopes.pop();
        // A query's common table expressions are the first queries that end inside it.
        if let Some(outer) = self.scopes.last_mut() {
            outer.visible += 1;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Infallible> {
        self.is_complete &= !matches!(table, TableFactor::TableFunction { .. });
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<Infallible> {
        if self.has_target || !self.is_in_scope(name) {
            self.add(name);
        }
        ControlFlow::Continue(())
    }
}
