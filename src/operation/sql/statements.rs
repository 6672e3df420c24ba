//! Gives each statement its kind, nested ones too. Whatever is not known to be harmless adds an `other`.
//!
//! - With a stand-in such as `WHERE 1 = 1`, it cannot be told whether a statement is `unbounded`.
//! - An upsert is also an `update`, and `REPLACE` also a `delete`. `EXPLAIN` takes the kind of its statement.
//! - `grant` includes `REVOKE`, and creating or altering a user or a role. Dropping a column is an `alter`.
//! - A query is `other` if it selects `INTO`, takes locks, reads a file or calls an unlisted function.

use std::{collections::HashSet, convert::Infallible, ops::ControlFlow, rc::Rc, sync::LazyLock};

use sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr, FromTable, Ident, Insert, MergeAction, ObjectName, OnConflictAction, OnInsert,
    PipeOperator, Query, Select, SelectItem, SetExpr, SqliteOnConflict, Statement, TableFactor, Visit, Visitor,
    visit_expressions,
};

use super::{
    SqlKind, Tables,
    inspections::{inspected_tables, is_inspection},
};
use crate::operation::{Action, Certainty, Operations};

static HARMLESS_FUNCTIONS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let lines = include_str!("../../../config/sql-functions.txt").lines();
    lines.filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect()
});

/// One statement, or one thing that a statement does besides.
#[derive(PartialEq)]
pub struct Classified {
    kind: SqlKind,
    /// How certain it is that the statement changes every row, if it may.
    unbounded: Option<Certainty>,
    detail: String,
    tables: Rc<Tables>,
}

impl Classified {
    pub fn add_to(self, operations: &mut Operations) {
        let Self { kind, unbounded, detail, tables } = self;
        let action = |unbounded| Action::Sql { kind, unbounded, detail: detail.clone(), tables: tables.clone() };
        operations.add(action(unbounded == Some(Certainty::Own)), Certainty::Own);
        if unbounded == Some(Certainty::Suspected) {
            operations.add(action(true), Certainty::Suspected);
        }
    }
}

/// A visitor that collects what statements do.
#[derive(Default)]
pub struct Classifier(Vec<Classified>);

type Walk = ControlFlow<Infallible>;

impl Classifier {
    pub fn take(&mut self, statement: &Statement) {
        use SqlKind::{Delete, Insert, Select, Update};
        let first = self.0.len();
        let ControlFlow::Continue(()) = statement.visit(self);
        let parts = self.0.get_mut(first..).unwrap_or_default();
        let is_plain = parts.iter().all(|part| matches!(part.kind, Select | Insert | Update | Delete));
        let mut tables = Tables::of(statement, is_plain);
        if is_plain && is_inspection(statement, is_file) {
            let inspected = inspected_tables(statement);
            tables.named.extend(inspected.named);
            tables.other_words = tables.other_words.or(inspected.other_words);
        }
        let tables = Rc::new(tables);
        for part in parts {
            part.tables = tables.clone();
        }
    }

    /// `verb` is the text's first word that starts a change.
    pub fn finish(mut self, verb: Option<String>) -> Vec<Classified> {
        if let Some(verb) = verb
            && self.0.iter().all(|statement| statement.kind == SqlKind::Select)
        {
            self.add(SqlKind::Other, verb.to_uppercase());
        }
        self.0
    }

    fn add(&mut self, kind: SqlKind, detail: String) {
        self.0.push(Classified { kind, unbounded: None, detail, tables: Rc::default() });
    }

    fn change(&mut self, kind: SqlKind, table: String, condition: Option<&Expr>) {
        let unbounded = match condition {
            None => Some(Certainty::Own),
            Some(condition) => may_always_hold(condition).then_some(Certainty::Suspected),
        };
        self.0.push(Classified { kind, unbounded, detail: table, tables: Rc::default() });
    }

    fn insert(&mut self, insert: &Insert) {
        let table = insert.table.to_string();
        let updates = match &insert.on {
            Some(OnInsert::OnConflict(conflict)) => !matches!(conflict.action, OnConflictAction::DoNothing),
            other => other.is_some(),
        };
        if insert.overwrite {
            self.change(SqlKind::Delete, table.clone(), None);
        } else if insert.replace_into || insert.or == Some(SqliteOnConflict::Replace) {
            self.add(SqlKind::Delete, table.clone());
        } else if updates {
            self.add(SqlKind::Update, table.clone());
        }
        self.add(SqlKind::Insert, table);
    }

    /// SQL Server needs no `;` before these, and the parser takes them for aliases.
    fn alias(&mut self, alias: &Ident) {
        let word = alias.to_string().to_ascii_uppercase();
        if matches!(&*word, "SHUTDOWN" | "RECONFIGURE") {
            self.add(SqlKind::Other, word);
        }
    }

    fn table(&mut self, name: &ObjectName, hints: &[Expr]) {
        if is_file(name) || name.0.last().and_then(|part| part.as_ident()).is_some_and(is_acting_table) {
            self.add(SqlKind::Other, name.to_string());
        }
        if let Some(hint) = hints.iter().find(|hint| !hint.to_string().eq_ignore_ascii_case("nolock")) {
            self.add(SqlKind::Other, format!("WITH ({hint})"));
        }
    }

    fn function(&mut self, name: &impl ToString) {
        let name = name.to_string().to_ascii_lowercase();
        if !HARMLESS_FUNCTIONS.contains(name.strip_prefix("pg_catalog.").unwrap_or(&name)) {
            self.add(SqlKind::Other, format!("{name}(…)"));
        }
    }
}

impl Visitor for Classifier {
    type Break = Infallible;

    fn pre_visit_statement(&mut self, statement: &Statement) -> Walk {
        match statement {
            // What these hold is visited next.
            Statement::Explain { .. } => {}
            _ if is_inspection(statement, is_file) => self.add(SqlKind::Select, statement.to_string()),
            Statement::Query(query) => match *query.body {
                SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {}
                _ => self.add(SqlKind::Select, String::new()),
            },
            Statement::Insert(insert) => self.insert(insert),
            Statement::Update(update) => {
                self.change(SqlKind::Update, update.table.relation.to_string(), update.selection.as_ref());
            }
            Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) = &delete.from;
                let table = tables.first().map(|table| table.relation.to_string()).unwrap_or_default();
                self.change(SqlKind::Delete, table, delete.selection.as_ref());
            }
            Statement::Merge(merge) => {
                for clause in &merge.clauses {
                    let table = merge.table.to_string();
                    match clause.action {
                        MergeAction::Insert(_) => self.add(SqlKind::Insert, table),
                        MergeAction::Update(_) => self.change(SqlKind::Update, table, Some(&merge.on)),
                        MergeAction::Delete { .. } => self.change(SqlKind::Delete, table, Some(&merge.on)),
                        MergeAction::DoNothing { .. } => self.add(SqlKind::Other, table),
                    }
                }
            }
            Statement::AlterDefaultPrivileges(_) => self.add(SqlKind::Grant, statement.to_string()),
            _ => {
                let text = statement.to_string();
                let kind = match text.split(' ').next().unwrap_or_default() {
                    "CREATE" => SqlKind::Create,
                    "ALTER" | "RENAME" => SqlKind::Alter,
                    "DROP" => SqlKind::Drop,
                    "TRUNCATE" => SqlKind::Truncate,
                    "GRANT" | "REVOKE" | "DENY" => SqlKind::Grant,
                    _ => SqlKind::Other,
                };
                if let Some(further) = further_kind(statement) {
                    self.add(further, text.clone());
                }
                self.add(kind, text);
            }
        }
        Walk::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> Walk {
        for operator in &query.pipe_operators {
            if let PipeOperator::Call { function, .. } = operator {
                self.function(&function.name);
            }
        }
        if let Some(lock) = query.locks.first() {
            self.add(SqlKind::Other, lock.to_string());
        }
        Walk::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> Walk {
        if let Some(SelectItem::ExprWithAlias { alias, .. }) = select.projection.last() {
            self.alias(alias);
        }
        if let Some(into) = &select.into {
            self.add(SqlKind::Other, format!("SELECT … {into}"));
        }
        Walk::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> Walk {
        if let TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } = table {
            self.function(name);
            // As a table, `glob` is DuckDB's function, which lists files.
            if name.to_string().eq_ignore_ascii_case("glob") {
                self.add(SqlKind::Other, "glob(…)".into());
            }
        }
        if let TableFactor::Table { name, with_hints, .. } = table {
            self.table(name, with_hints);
        }
        if let TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } = table {
            self.alias(&alias.name);
        }
        Walk::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> Walk {
        match expression {
            Expr::Function(function) => self.function(&function.name),
            Expr::CompoundIdentifier(names) if names.last().is_some_and(is_acting_function) => {
                self.add(SqlKind::Other, expression.to_string());
            }
            // PostgreSQL reads `(x).f` as `f(x)`.
            Expr::CompoundFieldAccess { access_chain, .. } => {
                for access in access_chain {
                    if let AccessExpr::Dot(field @ (Expr::Identifier(_) | Expr::CompoundIdentifier(_))) = access {
                        self.function(field);
                    }
                }
            }
            _ => {}
        }
        Walk::Continue(())
    }
}

/// Returns what a `CREATE` or an `ALTER` does besides: it hands out rights, discards a table, or installs unread code.
fn further_kind(statement: &Statement) -> Option<SqlKind> {
    use Statement as S;
    match statement {
        S::CreateRole { .. } | S::AlterRole { .. } | S::CreateUser { .. } | S::AlterUser { .. } => Some(SqlKind::Grant),
        S::CreateTable(table) if table.or_replace => Some(SqlKind::Other),
        S::CreateFunction { .. } | S::CreateProcedure { .. } | S::CreateTrigger { .. } | S::CreateExtension { .. } => {
            Some(SqlKind::Other)
        }
        _ => None,
    }
}

/// DuckDB reads the file or the URL that a table's name spells, with or without quotes. `@` starts a Snowflake stage or
/// an Oracle link to another database.
fn is_file(name: &ObjectName) -> bool {
    const ENDINGS: &str = "arrow arrows avro bz2 csv db ddb duckdb fgb geojson gpkg gz json jsonl lance ndjson orc parquet \
                           pbf shp sqlite sqlite3 tsv txt vortex xls xlsx xml yaml yml zst";
    let parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
    let is_path = |part: &&Ident| {
        part.quote_style == Some('\'')
            || part.value.contains(['/', '\\', '@', '*'])
            || (part.quote_style == Some('"') && part.value.contains('.'))
    };
    let mut later_names = parts.iter().flat_map(|part| part.value.split('.')).skip(1);
    parts.iter().any(is_path) || later_names.any(|name| ENDINGS.split(' ').any(|it| it.eq_ignore_ascii_case(name)))
}

/// SQLite lets a table-valued function stand as a table, and takes its arguments from the `WHERE`.
fn is_acting_table(name: &Ident) -> bool {
    const FUNCTIONS: [&str; 7] =
        ["fsdir", "lsmode", "sqlite_dbdata", "sqlite_dbpage", "sqlite_dbptr", "sqlite_stmt", "zipfile"];
    let name = name.value.to_ascii_lowercase();
    FUNCTIONS.contains(&&*name) || (name.starts_with("pragma_") && !HARMLESS_FUNCTIONS.contains(&*name))
}

/// `x.f` is a column, unless `f` is a function: Oracle's `nextval`, or in PostgreSQL any that takes one argument.
fn is_acting_function(name: &Ident) -> bool {
    let name = name.value.to_ascii_lowercase();
    let starts = ["nextval", "pg_", "dblink", "lo_creat", "lo_get", "lo_import", "lo_unlink", "setseed", "ts_stat"];
    starts.iter().any(|start| name.starts_with(start))
}

/// Sees the usual stand-ins for a missing `WHERE`: `true`, `1 = 1`, `id = id`, and what `AND` and `OR` make of them.
fn may_always_hold(condition: &Expr) -> bool {
    use BinaryOperator::{And, Eq, GtEq, LtEq, Or, Spaceship};
    let varies = |part: &Expr| match part {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    match condition {
        Expr::Nested(inner) => may_always_hold(inner),
        Expr::BinaryOp { left, op: Or, right } => may_always_hold(right) || may_always_hold(left),
        Expr::BinaryOp { left, op: And, right } => may_always_hold(right) && may_always_hold(left),
        Expr::BinaryOp { left, op: Eq | GtEq | LtEq | Spaceship, right } | Expr::IsNotDistinctFrom(left, right)
            if left == right =>
        {
            true
        }
        _ => visit_expressions(condition, varies).is_continue(),
    }
}
