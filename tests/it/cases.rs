//! The acceptance cases in tests/cases, whose expected effects are model-labelled. Their commands are data, and are never
//! run.

use std::{fs, path::Path};

use crate::support::*;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

/// Each line of `cases.jsonl` is a call for `eval`, with `expect`: one effect, or several joined by `|`.
fn assert_suite(folder: &Path) {
    let cases = json_lines(&fs::read_to_string(folder.join("cases.jsonl")).unwrap());
    assert!(!cases.is_empty());
    let call = |(number, case): (usize, &Value)| {
        let mut call = case.as_object().unwrap().clone();
        call.retain(|key, _| !key.starts_with("expect"));
        call.entry("session").or_insert(format!("case-{number}").into());
        Value::Object(call)
    };
    let calls: Vec<_> = cases.iter().enumerate().map(call).collect();
    let policy = Sandbox::with_policy(&fs::read_to_string(folder.join("policy.toml")).unwrap());
    let mut wrong = String::new();
    for (case, answer) in cases.iter().zip(eval(&policy, &calls)) {
        let running = answer.get("arguments").unwrap_or(&case["arguments"]);
        let has_effect = case["expect"].as_str().unwrap().split('|').any(|effect| answer["effect"] == effect);
        if !has_effect || case.get("expect_arguments").is_some_and(|expected| expected != running) {
            wrong += &format!("{case}\n    got {answer}\n");
        }
    }
    assert!(wrong.is_empty(), "{}:\n{wrong}", folder.display());
}

fn entries(pattern: &str) -> Vec<std::path::PathBuf> {
    let entries: Vec<_> = glob::glob(&format!("{CASES}/{pattern}")).unwrap().map(Result::unwrap).collect();
    assert!(!entries.is_empty());
    entries
}

#[test]
fn every_case_gets_its_effect() {
    for cases in entries("*/cases.jsonl") {
        assert_suite(cases.parent().unwrap());
    }
}

#[test]
fn every_faulty_policy_is_refused_with_its_cause() {
    for file in entries("refused*/*.toml") {
        let text = fs::read_to_string(file).unwrap();
        let (header, policy) = text.split_once('\n').unwrap();
        assert_refused(&[(policy, header.strip_prefix("# The error must name: ").unwrap())]);
    }
}

/// `.ci/run` gives it the public cases, which are not part of the repository.
#[test]
#[ignore = "needs a suite's folder in CASES"]
fn an_outside_suite_passes() {
    assert_suite(Path::new(&std::env::var_os("CASES").expect("set CASES to a folder with cases.jsonl")));
}
