//! Commands, queries and patches that are huge or deep. Each gets an answer that says why, and none ends the process.

use crate::support::*;

const POLICY: &str = "include = ['preset:recommended']
[tools]
run = { risk = 'high', args = { shell = 'shell', sql = 'sql', patch = 'patch' } }";

const MIB: usize = 1 << 20;
const COSTLY: &str = "too many brackets, substitutions or keywords";
const WORDY: &str = "too many words and signs";
const TOO_DEEP: &str = "nested past the limit of 32";
const INVALID: &str = "not valid bash";

/// A shape, how often each `«part»` of it is repeated, the effect, and some of the reason.
type Row<'a> = (&'a str, usize, &'a str, &'a str);

#[track_caller]
fn assert_answers(argument: &str, rows: &[Row]) {
    let sandbox = Sandbox::with_policy(POLICY);
    let mut wrong = String::new();
    for (shape, count, effect, reason) in rows {
        let text = repeated(shape, *count);
        let answer = &eval(&sandbox, &[json!({"tool": "run", "arguments": {argument: text}})])[0];
        let given = answer["reason"].as_str().unwrap();
        if answer["effect"] != *effect || !given.contains(reason) || given.len() > 2000 {
            wrong += &format!("{shape:?} × {count}\n    got {} {given}\n", answer["effect"]);
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}");
}

#[test]
fn a_long_command_is_read_to_its_end() {
    assert_answers(
        "shell",
        &[
            ("echo «a»", MIB - 5, "allow", "read-only"),
            ("echo «a»", MIB, "ask", "--max-command-size"),
            ("echo '«a b »'; rm -rf /", MIB / 4 - 9, "deny", "`/`"),
            ("cat <<'E'\n«if (a[0]) { b(\"it's\"); }\n»E\nrm -rf /", 40_000, "deny", "`/`"),
            ("«# a comment\n»rm -rf /", 80_000, "deny", "`/`"),
            ("«ls && »rm -rf /", 900, "deny", "`/`"),
            ("«ls;»rm -rf /", 5_000, "deny", "`/`"),
            ("«a=1 »rm -rf /", 10_000, "deny", "`/`"),
            ("«cd a;»rm -rf /", 10_000, "deny", "`/`"),
            ("«cd a;»«cat b;»rm -rf /", 300, "deny", "`/`"),
            ("rm «-f »-r /", 50_000, "deny", "`/`"),
            ("rm -«f»r /", 100_000, "deny", "`/`"),
            ("git «-C a »reset --hard", 20_000, "ask", "discard"),
            ("«nohup »rm -rf /", 30, "deny", "`/`"),
        ],
    );
}

#[test]
fn a_command_with_too_many_parts_asks() {
    assert_answers(
        "shell",
        &[
            ("«ls && »ls", 20_000, "ask", "command list too long"),
            ("echo «a »", 140_000, "ask", WORDY),
            ("echo \"'\" «a »\"'\"", 140_000, "ask", WORDY),
            ("echo a#« a»\n", 140_000, "ask", WORDY),
            ("cat <<'E' \"\n\" «a »\nE", 140_000, "ask", WORDY),
            ("cat <<'E'\nE\necho «a »\nE", 140_000, "ask", WORDY),
            ("«ls|»ls", 80_000, "ask", "pipeline too long"),
            ("«ls;»", 30_000, "ask", "more than 20000 operations"),
            ("cat «a »", 30_000, "ask", "more than 20000 operations"),
            ("unknown «git »", 20_000, "ask", "too many of its words may be commands"),
            ("echo $((«1+»1))", 80_000, "ask", INVALID),
            ("echo \"«$(ls) »\"", 20_000, "ask", COSTLY),
            ("echo «{»", 80_000, "ask", COSTLY),
            ("echo «{'}'»", 20_000, "ask", COSTLY),
            ("«((ls);»", 20_000, "ask", COSTLY),
            ("cat «<<E »\n«E\n»", 20_000, "ask", COSTLY),
            ("cat «{a,b}»", 10_000, "ask", "not known yet"),
        ],
    );
}

#[test]
fn a_word_that_may_be_a_variable_or_a_program_asks() {
    let shapes = ["nohup ./a=b ls", "timeout 5 LC_a/../b=c ls", "env «a!=b »ls"];
    assert_answers("shell", &shapes.map(|shape| (shape, 1_000, "ask", "a variable or a program")));
}

#[test]
fn a_deep_command_asks() {
    let deep = |reason| move |shape| (shape, 10_000, "ask", reason);
    let brackets = [
        "«( »ls« )»",
        "«{ »ls«; }»",
        "echo «$(»ls«)»",
        "echo «\"$(»ls«)\"»",
        "cat «<(»ls«)»",
        "echo «${a:-»b«}»",
        "echo «${a[»1«]}»",
        "echo «$((»1«))»",
        "echo «$[»1«]»",
        "echo «{a,»b«}»",
        "[[ «( »a« )» ]]",
        "[[ a == «@(»a«)» ]]",
        "«a[»1«]»=1",
        "«f() { »ls«; }»",
        "«time »ls",
        "«ti\\\nme -p »ls",
        "«coproc »ls",
    ];
    let keywords = [
        "«if ls; then »ls«; fi»",
        "«while ls; do »ls«; done»",
        "«for a in b; do »ls«; done»",
        "«case a in a) »ls«;; esac»",
        "[[ «! »a ]]",
        "echo $((«1?1:»1))",
    ];
    assert_answers("shell", &brackets.map(deep(COSTLY)));
    assert_answers("shell", &keywords.map(deep(INVALID)));
    assert_answers("shell", &["«env »ls", "«xargs »ls", "«timeout 5 »ls"].map(deep(TOO_DEEP)));
    assert_answers("shell", &[("echo «$(echo »a«)»", 40, "ask", "nest"), ("«time »ls", 500, "ask", TOO_DEEP)]);
    assert_answers("shell", &[("«eval »ls", 1_000, "ask", TOO_DEEP), ("«eval »ls", 10_000, "ask", WORDY)]);
}

#[test]
fn a_huge_or_deep_query_is_answered() {
    assert_answers(
        "sql",
        &[
            ("select '«a»'", MIB - 9, "allow", "select"),
            ("select '«a»'", MIB, "ask", "--max-command-size"),
            ("«select 1;»drop table a", 10_000, "ask", "`drop`"),
            ("select «1+»1", 24_000, "allow", "select"),
            ("select 1«::int»", 24_000, "allow", "select"),
            ("select 1« union select 1»", 16_000, "allow", "select"),
            ("select «1,»1", 100_000, "ask", "more than 50000 words"),
            ("select * from a« join a»", 256, "allow", "select"),
            ("select * from a« join a»", 10_000, "ask", "more than 256 joins"),
            ("select «(»1«)»", 10_000, "ask", TOO_DEEP),
            ("select «(select »1«)»", 10_000, "ask", TOO_DEEP),
            ("select «array[»1«]»", 10_000, "ask", TOO_DEEP),
            ("select «case when »1« then 1 end»", 5_000, "ask", "not valid SQL"),
            ("select «interval »1", 10_000, "ask", "not valid SQL"),
            ("«explain »select 1", 10_000, "ask", "not valid SQL"),
            ("select «/*»1", 100_000, "ask", "not valid SQL"),
        ],
    );
}

/// Each level can be read in two ways, and the error at the centre fails both.
#[test]
fn a_query_that_makes_the_parser_go_back_is_answered() {
    let shapes = [
        "select «(»1 1",
        "select «case »1 1",
        "select «cast(»1 1",
        "select «array[»1 1",
        "select «position(»1 1",
        "select «a(not »1 1",
        "select «1 in (»1 1",
        "select * from «(»a 1",
        "select * from «(select * from »a 1",
        "select * from «(a join »a 1",
    ];
    assert_answers("sql", &shapes.map(|shape| (shape, 31, "ask", "not valid SQL")));
}

#[test]
fn a_huge_patch_is_read_to_its_end() {
    let file = "«--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n»";
    assert_answers(
        "patch",
        &[
            ("*** Begin Patch\n*** Add File: a\n«+a\n»*** Add File: .env\n+a\n*** End Patch", 200_000, "ask", ".env"),
            (&format!("{file}--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-a\n+b\n"), 2_000, "ask", ".env"),
            (file, 25_000, "ask", "more than 20000 operations"),
        ],
    );
}

#[test]
fn a_command_that_breaks_the_parser_is_unreadable_and_stays_out_of_the_log() {
    let daemon = Daemon::start("include = ['preset:recommended']");
    let command = "echo $((1))\\\na\\\n`é;rm` hunter2 \u{1b}[2J";
    let call = call("Bash").args(json!({"command": command}));
    daemon.expect_log("internal error at", || {
        let approval = daemon.owner().get(&daemon.ask(&call)).unwrap();
        assert_mentions(&format!("{approval:?}"), &["the parser failed on it"]);
    });
    assert_omits(&daemon.log(), &["hunter2", "\u{1b}[2J"]);
}
