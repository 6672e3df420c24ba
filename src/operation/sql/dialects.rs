//! Parses SQL as several databases would, and reports a doubt wherever they would disagree.

use std::collections::BTreeSet;

use sqlparser::{
    dialect::{
        BigQueryDialect, Dialect, DuckDbDialect, MsSqlDialect, MySqlDialect, OracleDialect, PostgreSqlDialect,
        SQLiteDialect, SnowflakeDialect,
    },
    keywords::Keyword,
    parser::Parser,
    tokenizer::{Location, Token, TokenWithSpan, Tokenizer},
};

use super::{
    inspections::quote_pragma_values,
    statements::{Classified, Classifier},
};
use crate::text::quoted;

/// A chain such as `1+1+…` becomes a tree as deep as it is long.
const MOST_TOKENS: usize = 50_000;
/// The tokenizer cannot be stopped, and takes about 100 bytes for each word, sign and space that is not in a string.
const MOST_PIECES: usize = 500_000;
/// The parser recurses for each join that has no `ON` yet, and its own limit does not count those.
const MOST_JOINS: usize = 256;
/// Without these, all databases see the same strings and comments.
const DIALECT_MARKS: [&str; 12] = ["\\", "#", "$", "--", "/*", "//", "`", "[", "q'", "Q'", "'''", "\"\"\""];
/// These words start a change. SQL Server needs no `;` before them, and a lenient parser takes them for aliases.
#[rustfmt::skip]
const VERBS: [&str; 22] = [
    "alter", "backup", "call", "create", "dbcc", "delete", "deny", "drop", "exec", "execute", "grant", "insert", "into",
    "kill", "merge", "reconfigure", "restore", "revoke", "shutdown", "truncate", "update", "waitfor",
];

/// The different lists of statements that databases see in one text, and why the text is unreadable if it is.
pub struct Readings {
    pub distinct: Vec<Vec<Classified>>,
    pub doubt: Option<String>,
}

pub fn read(text: &str, max_depth: usize) -> Readings {
    let dialects: [&dyn Dialect; 8] = [
        &PostgreSqlDialect {},
        &MySqlDialect {},
        &SQLiteDialect {},
        &MsSqlDialect {},
        &BigQueryDialect,
        &SnowflakeDialect,
        &OracleDialect,
        &DuckDbDialect,
    ];
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let pieces = text.as_bytes().chunk_by(|one, next| is_in_word(one) && is_in_word(next)).count();
    if pieces > MOST_PIECES {
        return Readings { distinct: Vec::new(), doubt: Some("it is too long to read".into()) };
    }
    let depends_on_dialect = DIALECT_MARKS.iter().any(|mark| text.contains(mark));
    let (mut distinct, mut first_error) = (Vec::new(), None);
    let (mut all_marks, mut understood_marks) = (BTreeSet::new(), BTreeSet::new());
    for dialect in dialects {
        let mut tokens = Vec::with_capacity(pieces);
        let lexed = Tokenizer::new(dialect, text).tokenize_with_location_into_buf(&mut tokens);
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        if let Err(why) = check_size(&tokens, max_depth) {
            return Readings { distinct, doubt: Some(why) };
        }
        // A database runs the statements before a syntax error, so even a failed reading counts.
        let marks = if depends_on_dialect { marks(&tokens) } else { BTreeSet::new() };
        all_marks.extend(marks.iter().copied());
        match lexed.map_err(|error| error.to_string()).and_then(|()| parse(dialect, tokens, max_depth)) {
            Ok(reading) if !depends_on_dialect => return Readings { distinct: vec![reading], doubt: None },
            Ok(reading) => {
                if !distinct.contains(&reading) {
                    distinct.push(reading);
                }
                understood_marks.extend(marks);
            }
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    let doubt = if distinct.is_empty() {
        let error = first_error.unwrap_or_default();
        Some(format!("it is not valid SQL: {}", quoted(error.trim_start_matches("sql parser error: "))))
    } else if all_marks != understood_marks || text.contains("/*!") || text.contains("/*M!") {
        Some("databases would not agree on where its strings, comments or statements end".into())
    } else {
        None
    };
    Readings { distinct, doubt }
}

fn check_size(tokens: &[TokenWithSpan], max_depth: usize) -> Result<(), String> {
    if tokens.len() > MOST_TOKENS {
        return Err(format!("it has more than {MOST_TOKENS} words"));
    }
    let is_join = |token: &&TokenWithSpan| match &token.token {
        Token::Word(word) => matches!(word.keyword, Keyword::JOIN | Keyword::STRAIGHT_JOIN),
        _ => false,
    };
    let mut statements = tokens.split(|token| token.token == Token::SemiColon);
    if statements.any(|statement| statement.iter().filter(is_join).count() > MOST_JOINS) {
        return Err(format!("it has more than {MOST_JOINS} joins"));
    }
    let mut depth = 0_usize;
    for token in tokens {
        match token.token {
            Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
            Token::RParen | Token::RBracket | Token::RBrace => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > max_depth {
            return Err(format!("it is nested past the limit of {max_depth} (--max-nesting)"));
        }
    }
    Ok(())
}

/// Returns each location where something could start to act: a new statement, a function's arguments, or a verb.
fn marks(tokens: &[TokenWithSpan]) -> BTreeSet<Location> {
    let acts =
        |token: &&TokenWithSpan| matches!(token.token, Token::SemiColon | Token::LParen) || verb(token).is_some();
    let last = tokens.len().saturating_sub(1);
    tokens.iter().take(last).filter(acts).map(|token| token.span.start).collect()
}

fn verb(token: &TokenWithSpan) -> Option<&str> {
    match &token.token {
        Token::Word(word) if word.quote_style.is_none() => {
            VERBS.iter().find(|verb| word.value.eq_ignore_ascii_case(verb)).copied()
        }
        _ => None,
    }
}

fn parse(dialect: &dyn Dialect, mut tokens: Vec<TokenWithSpan>, max_depth: usize) -> Result<Vec<Classified>, String> {
    if tokens.iter().all(|token| token.token == Token::SemiColon) {
        return Err("it holds no statement".into());
    }
    let verb = tokens.iter().enumerate().find_map(|(at, token)| {
        let beside = |step| at.checked_add_signed(step).and_then(|at| tokens.get(at)).map(|token| &token.token);
        let is_function = |verb: &&str| matches!(*verb, "insert" | "truncate") && beside(1) == Some(&Token::LParen);
        let is_column = beside(-1) == Some(&Token::Period) || beside(1) == Some(&Token::Period);
        let follows_show = matches!(beside(-1), Some(Token::Word(word)) if word.keyword == Keyword::SHOW);
        let is_shown =
            |verb: &&str| *verb == "create" && follows_show && beside(-2).is_none_or(|it| *it == Token::SemiColon);
        verb(token).filter(|verb| !is_function(verb) && !is_column && !is_shown(verb)).map(str::to_owned)
    });
    quote_pragma_values(&mut tokens);
    let mut parser = Parser::new(dialect).with_recursion_limit(max_depth * 4).with_tokens_with_locations(tokens);
    let mut classifier = Classifier::default();
    // `parse_statements` would keep 16 KB for each, and stop quietly at a stray `END` where PostgreSQL goes on.
    loop {
        while parser.consume_token(&Token::SemiColon) {}
        if parser.peek_token_ref().token == Token::EOF {
            return Ok(classifier.finish(verb));
        }
        classifier.take(&parser.parse_statement().map_err(|error| error.to_string())?);
        match &parser.peek_token_ref().token {
            Token::SemiColon | Token::EOF => {}
            token => return Err(format!("unexpected {token}")),
        }
    }
}
