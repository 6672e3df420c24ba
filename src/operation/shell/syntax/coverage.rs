//! Checks shuck's tree against the source. shuck can drop text, or end a word elsewhere than bash does, with no error.

use std::ops::Range;

use shuck_ast as ast;

#[rustfmt::skip]
const KEYWORDS: [&str; 41] = [
    "if", "then", "elif", "else", "fi", "for", "select", "in", "do", "done", "while", "until", "case", "esac",
    "function", "time", "coproc", "{", "}", "!", "[[", "]]", "=", "==", "!=", "=~", "-eq", "-ne", "-lt", "-le", "-gt",
    "-ge", "-nt", "-ot", "-ef", "break", "continue", "return", "exit", "declare", "export",
];

pub fn range(span: ast::Span) -> Range<usize> {
    span.start.offset()..span.end.offset()
}

/// Returns the first text that is neither in a piece that was read nor plain grammar, or two pieces that are one word
/// to bash.
pub fn unaccounted(source: &str, mut pieces: Vec<Range<usize>>) -> Option<&str> {
    pieces.retain(|piece| !piece.is_empty());
    pieces.sort_unstable_by_key(|piece| (piece.start, usize::MAX - piece.end));
    let mut last = 0..0;
    for piece in pieces {
        if piece.end <= last.end {
            continue;
        }
        let is_apart = |gap: &str| last.is_empty() || !is_joint(gap) || ends_line(source, piece.start);
        if !source.get(last.end..piece.start).is_some_and(|gap| is_apart(gap) && is_grammar(source, last.end, gap)) {
            return Some(source.get(last.start..piece.end).unwrap_or(source));
        }
        last = piece;
    }
    let rest = source.get(last.end..).unwrap_or(source);
    (!is_grammar(source, last.end, rest)).then_some(rest)
}

fn ends_line(source: &str, end: usize) -> bool {
    source.get(..end).is_some_and(|text| text.ends_with('\n') && !text.ends_with("\\\n"))
}

/// Returns true if the text on both sides of the gap is one word.
fn is_joint(gap: &str) -> bool {
    gap.trim_start_matches("\\\n").is_empty()
}

fn is_separator(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

/// Returns true if the gap, which begins at `start`, holds only operators, keywords, descriptors and whole comments.
fn is_grammar(source: &str, start: usize, gap: &str) -> bool {
    let is_last = start + gap.len() == source.len();
    let (mut rest, mut starts_word) = (gap, start == 0 || ends_line(source, start));
    while let Some(first) = rest.chars().next() {
        let length = if rest.starts_with("\\\n") {
            2
        } else if rest.starts_with("<<-") {
            starts_word = true;
            3
        } else if is_separator(first) {
            starts_word = true;
            1
        } else if first == '#' && starts_word {
            let Some(end) = rest.find('\n') else { return is_last };
            end
        } else {
            let token = rest.split(|c| is_separator(c) || c == '\\').next().unwrap_or_default();
            let is_test = matches!(token.as_bytes(), [b'-', letter] if letter.is_ascii_alphabetic());
            let is_descriptor = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_digit());
            let is_declaration = matches!(token, "local" | "readonly" | "typeset");
            if !starts_word || !(is_descriptor || is_test || is_declaration || KEYWORDS.contains(&token)) {
                return false;
            }
            starts_word = false;
            token.len()
        };
        rest = rest.get(length..).unwrap_or_default();
    }
    true
}

/// Returns true if the parts follow one another, and fill `whole`.
pub fn fills(source: &str, whole: Range<usize>, parts: &[ast::WordPartNode]) -> bool {
    let joins = |from, to| from == to || source.get(from..to).is_some_and(is_joint);
    let mut parts = parts.iter().map(|part| range(part.span));
    let end = parts.try_fold(whole.start, |at, part| joins(at, part.start).then_some(part.end));
    end.is_some_and(|at| joins(at, whole.end))
}

/// Returns true if the brace that opens `${…}` is closed by its last character.
pub fn closes_at_end(parameter: &str) -> bool {
    let has_escaped_quote = parameter.contains("\\'");
    let (mut bytes, mut open) = (parameter.bytes().peekable(), Vec::new());
    while let Some(byte) = bytes.next() {
        match (byte, open.last().copied()) {
            (_, Some(end)) if byte == end => _ = open.pop(),
            (_, Some(b'\'')) => {}
            (b'\\', _) => _ = bytes.next(),
            (_, Some(b'`')) => {}
            (b'$', _) if bytes.next_if_eq(&b'{').is_some() => open.push(b'}'),
            (b'$', _) if bytes.next_if_eq(&b'(').is_some() => open.push(b')'),
            // shuck takes `\'` for the end of such a string.
            (b'$', _) if bytes.peek() == Some(&b'\'') && has_escaped_quote => return false,
            (b'(', Some(b')')) => open.push(b')'),
            (b'\'', Some(b'"')) => {}
            (b'\'' | b'"' | b'`', _) => open.push(byte),
            _ => {}
        }
        if open.is_empty() {
            return bytes.next().is_none();
        }
    }
    false
}

/// Returns the lines of the here-document that begins at `start`, and the end of the line that closes it.
pub fn document(source: &str, start: usize, marker: &str, strips_tabs: bool) -> Option<(Range<usize>, usize)> {
    let mut end = start;
    for line in source.get(start..)?.split_inclusive('\n') {
        let text = line.strip_suffix('\n').unwrap_or(line);
        if marker == if strips_tabs { text.trim_start_matches('\t') } else { text } {
            return Some((start..end, end + line.len()));
        }
        end += line.len();
    }
    Some((start..end, end))
}
