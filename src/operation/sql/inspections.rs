//! Tells which `SHOW`, `DESCRIBE` and `PRAGMA` statements only read a database's structure or settings.

use std::collections::BTreeSet;

use sqlparser::{
    ast::{ObjectName, ShowCreateObject, Statement},
    keywords::Keyword,
    tokenizer::{Token, TokenWithSpan},
};

use super::Tables;

/// These read whatever their argument is.
const REPORTS: &str = "collation_list compile_options data_version database_list foreign_key_check foreign_key_list \
    freelist_count function_list index_info index_list index_xinfo integrity_check module_list page_count pragma_list \
    quick_check show_tables table_info table_list table_xinfo version";
/// These read if they have no argument.
const SETTINGS: &str = "application_id auto_vacuum busy_timeout cache_size encoding foreign_keys journal_mode \
    journal_size_limit locking_mode max_page_count mmap_size page_size query_only recursive_triggers schema_version \
    synchronous temp_store user_version wal_autocheckpoint";
/// A `SHOW` with one of these words may print a credential, or call a function that the parser skips.
const UNSAFE_WORDS: &str =
    "all credentials grants hosts primary_conninfo secret secrets select server user users where";

fn names_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["secret", "passw", "token", "_key", "credential"].iter().any(|part| text.contains(part))
}

fn has(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The expressions that the statement holds are judged apart.
pub fn is_inspection(statement: &Statement, is_file: impl Fn(&ObjectName) -> bool) -> bool {
    use Statement as S;
    match statement {
        S::ShowTables { .. } | S::ShowViews { .. } | S::ShowColumns { .. } | S::ShowFunctions { .. } => true,
        S::ShowDatabases { .. } | S::ShowSchemas { .. } | S::ShowCatalogs { .. } | S::ShowProcessList { .. } => true,
        S::ShowVariables { .. } | S::ShowStatus { .. } | S::ShowCollation { .. } | S::ShowCharset(_) => true,
        S::ShowCreate { obj_type, .. } => matches!(obj_type, ShowCreateObject::Table | ShowCreateObject::View),
        S::ShowVariable { variable } => {
            let is_plain = |word: &str| {
                !has(UNSAFE_WORDS, word) && !names_secret(word) && !word.to_ascii_lowercase().ends_with("_command")
            };
            if let [first, from, table] = &**variable
                && has("index indexes keys", &first.value)
                && has("from in", &from.value)
            {
                return table.quote_style != Some('"');
            }
            let is_known = match &**variable {
                [first, _, ..] => has("index indexes keys table triggers time transaction full", &first.value),
                others => !others.is_empty(),
            };
            is_known && variable.iter().all(|word| word.quote_style != Some('"') && is_plain(&word.value))
        }
        S::ExplainTable { table_name, .. } => !is_file(table_name),
        S::Pragma { name, value, .. } => {
            let name = name.0.last().map(ToString::to_string).unwrap_or_default();
            let names_file = value.as_ref().is_some_and(|value| value.to_string().contains(['/', '.']));
            (has(REPORTS, &name) && !names_file) || (has(SETTINGS, &name) && value.is_none())
        }
        _ => false,
    }
}

/// An inspection that names no table may tell of any, so no allow rule matches it by `tables`.
pub fn inspected_tables(statement: &Statement) -> Tables {
    let name = match statement {
        Statement::ExplainTable { table_name: name, .. } | Statement::ShowCreate { obj_name: name, .. } => {
            Some(name.to_string())
        }
        Statement::ShowColumns { show_options, .. } => {
            show_options.show_in.as_ref().and_then(|it| it.parent_name.as_ref()).map(ToString::to_string)
        }
        Statement::ShowVariable { variable } => variable.iter().skip(2).last().map(ToString::to_string),
        Statement::Pragma { value, .. } => value.as_ref().map(ToString::to_string),
        _ => None,
    };
    let parts =
        |name: String| name.split('.').map(|part| part.trim_matches(['\'', '"', '`', '[', ']']).into()).collect();
    Tables {
        other_words: name.is_none().then(BTreeSet::new),
        named: name.into_iter().map(parts).collect(),
        ..Tables::default()
    }
}

/// The parser takes only a string for a pragma's value, where SQLite also takes a bare word.
pub fn quote_pragma_values(tokens: &mut [TokenWithSpan]) {
    for statement in tokens.split_mut(|token| token.token == Token::SemiColon) {
        let Some((first, rest)) = statement.split_first_mut() else { continue };
        if matches!(&first.token, Token::Word(word) if word.keyword == Keyword::PRAGMA)
            && let Some(value) = rest.iter_mut().skip_while(|it| !matches!(it.token, Token::LParen | Token::Eq)).nth(1)
            && let Token::Word(word) = &value.token
        {
            value.token = Token::SingleQuotedString(word.value.clone());
        }
    }
}
