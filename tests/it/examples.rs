//! The policies that ship as examples.

use std::{fs, path::Path};

use crate::support::*;

#[test]
fn each_example_has_tests_and_passes_them_with_no_warning() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/examples");
    let examples: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let policy = fs::read_to_string(&example).unwrap();
        assert_mentions(&policy, &["[[test]]"]);
        assert_eq!(Sandbox::with_policy(&policy).validate().assert_exit(0).stderr, "", "{example:?}");
    }
}

#[test]
fn the_starter_policy_builds_on_the_recommended_one() {
    assert_judged(
        include_str!("../../config/starter.toml"),
        r#"
        allow Bash {"command": "git status"}
        ask   Read {"file_path": ".env"}
        deny  deploy {"script": "rm -rf /"}
        allow get_order
        ask   get_secret
        allow Bash {"command": "grep -n 'DROP TABLE' schema.sql"}
        deny  run_sql {"query": "drop/**/table orders"}
        "#,
    );
}
