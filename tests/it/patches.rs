//! The files that a `patch` argument changes.

use crate::support::*;

const PATCHES: &str = r#"
tools.apply.args.p = "patch"
rule = [
  { id = "a", effect = "allow", write = ["./**"] },
  { id = "d", effect = "deny", write = ["./locked/**"], delete = ["./keep"], read = ["./secret"] },
]
"#;
const HUNK: &str = "@@ -1 +1 @@\n-a\n+b\n";

#[track_caller]
fn assert_patches(cases: &[(&str, String)]) {
    let rows: Vec<_> =
        cases.iter().map(|(effect, patch)| format!("{effect} apply {} cwd=/w", json!({"p": patch}))).collect();
    assert_judged(PATCHES, &rows.join("\n"));
}

fn diff(old: &str, new: &str) -> String {
    format!("--- {old}\n+++ {new}\n{HUNK}")
}

/// A harmless change, and then `rest`.
fn after_another(rest: &str) -> String {
    diff("a/x", "b/x") + rest
}

#[test]
fn a_unified_diff_writes_each_file_that_it_names() {
    assert_patches(&[
        ("allow", diff("a/keep", "b/keep")),
        ("allow", diff("x\t2024-01-01 10:00", "x\t2024-01-02 10:00")),
        ("allow", diff("/dev/null", "b/x")),
        ("allow", "--- a/q.sql\n+++ b/q.sql\n@@ -1,3 +1,2 @@\n a\n--- /a comment\n b\n".into()),
        ("deny", diff("locked/x", "locked/x")),
        ("deny", diff("a/x", "\"b/locked/x y\"")),
        ("deny", diff("a/keep", "/dev/null")),
        ("deny", after_another(&diff("a/locked/x", "b/locked/x")).replace('\n', "\r\n")),
        ("deny", format!("--- a/x\n+++ b/x\n@@ -1,9 +1,9 @@\n{}", diff("a/locked/x", "b/locked/x"))),
        ("ask", diff("a/../x", "b/../x")),
        ("ask", diff("/x", "/x")),
        // The tool may drop the first folder, whatever its name.
        ("ask", diff("old/locked/x", "new/locked/x")),
        ("ask", diff("old/../x", "new/../x")),
        // These may move or remove the file.
        ("ask", diff("a/secret", "b/x")),
        ("ask", "--- a/keep\n+++ b/keep\n@@ -1 +0,0 @@\n-a\n".into()),
    ]);
}

#[test]
fn gits_own_headers_count() {
    assert_patches(&[
        ("allow", "diff --git a/x b/y\nrename from x\nrename to y\n".into()),
        ("deny", "diff --git a/keep b/y\nrename from keep\nrename to y\n".into()),
        ("deny", "diff --git a/secret b/y\ncopy from secret\ncopy to y\n".into()),
        ("deny", "diff --git a/keep b/keep\ndeleted file mode 100644\n".into()),
        ("deny", "diff --git a/locked/x b/locked/x\nold mode 100644\nnew mode 100755\n".into()),
        ("ask:unreadable", format!("diff --git a/x b/x\nnew file mode 120000\n{}", diff("/dev/null", "b/x"))),
    ]);
}

#[test]
fn a_header_between_hunks_counts_however_it_stands() {
    assert_patches(&[
        ("deny", after_another(&format!("--- a/locked/x\nwords\n{HUNK}"))),
        ("deny", after_another(&format!("+++ b/locked/x\n\n{HUNK}"))),
        ("deny", after_another("X--- a/locked/x\nX+++ b/locked/x\nX@@ -1 +1 @@\nX-a\nX+b\n")),
        ("deny", after_another("Index:locked/x\n1c1\n< a\n---\n> b\n")),
        ("ask:unreadable", after_another(&format!("*** locked/x\n{HUNK}"))),
    ]);
}

#[test]
fn the_begin_patch_form_is_read() {
    let patch = |body: &str| format!("*** Begin Patch\n{body}\n*** End Patch");
    assert_patches(&[
        ("allow", patch("*** Update File: keep\n@@\n a\n--- /a comment\n+b\n*** End of File")),
        ("allow", patch("*** Add File: x\n+*** Delete File: keep")),
        ("deny", patch("*** Add File: x\n+a\n  *** Delete File: keep")),
        ("deny", patch("*** Update File: x\n*** Move to: locked/x")),
        ("deny", patch("*** Update File: keep\n*** Move to: x")),
        ("ask", patch("*** Add File: ../x\n+a")),
        ("ask:unreadable", patch("*** Add File: x\n+a\n*** Rename File: keep")),
        ("ask:unreadable", patch("*** Add File: x\n+a\r*** Delete File: keep")),
        ("ask:unreadable", patch("")),
    ]);
}

#[test]
fn a_patch_with_no_clear_file_asks() {
    assert_patches(&[
        ("ask:unreadable", String::new()),
        ("ask:unreadable", HUNK.into()),
        ("ask:unreadable", diff("a/x", r#""b/\154ocked/x""#)),
        ("ask:unreadable", "*** x\n--- x\n***************\n*** 1 ****\n! a\n--- 1 ----\n! b\n".into()),
    ]);
}
