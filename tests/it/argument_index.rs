//! Many rules on one argument give the answers that each gives alone.

use crate::support::*;

const CONDITIONS: [&str; 9] = [
    r"regex = '(?i)drop\s+table'",
    r"regex = ['^sudo\b', 'rm -(rf|fr)']",
    "regex = ['kill', '[0-9]+']",
    "regex = 'a{2}|ſ'",
    "regex = '(?i)mask'",
    "contains = ['Stop', 'é']",
    "one_of = ['sudo', 'aa']",
    "one_of = ['7', 8]",
    "contains = 'a text that is longer than the index keeps of one, and then some'",
];

#[test]
fn the_index_changes_no_answer() {
    let texts = ["DROP  Table t", "sudo", "x rm -fr", "7", "aa", "maſK", "MAS\u{212a}", "Stop", "stop", "É", "é", ""];
    let mut values: Vec<_> = texts.iter().map(|text| json!(text)).collect();
    values.extend([
        json!(8),
        json!(null),
        json!(["sudo"]),
        json!("a text that is longer than the index keeps of one, and then some"),
    ]);
    let arguments =
        values.iter().flat_map(|value| [json!({"x": [value]}), json!({"X": ["kill", value]}), json!({"x": value})]);
    let calls: Vec<_> = arguments.map(|arguments| json!({"tool": "t", "arguments": arguments})).collect();

    for (effect, risk) in [("ask", "low"), ("allow", "high")] {
        let deciding = |numbers: &[usize]| -> Vec<Vec<String>> {
            let rule =
                |n: &usize| format!("[[rule]]\nid = '{n}'\neffect = '{effect}'\nargs.x.'*'.{}\n", CONDITIONS[*n]);
            let sandbox =
                Sandbox::with_policy(&format!("tools.t = '{risk}'\n{}", numbers.iter().map(rule).collect::<String>()));
            let ids = |answer: Value| serde_json::from_value(answer["rule_ids"].clone()).unwrap_or_default();
            eval(&sandbox, &calls).into_iter().map(ids).collect()
        };
        let numbers: Vec<_> = (0..CONDITIONS.len()).collect();
        let alone: Vec<_> = numbers.iter().map(|number| deciding(&[*number])).collect();
        for (position, mut together) in deciding(&numbers).into_iter().enumerate() {
            together.sort();
            let expected: Vec<_> = alone.iter().flat_map(|answers| answers[position].clone()).collect();
            assert_eq!(together, expected, "{effect} {}", calls[position]);
        }
        assert!(alone.iter().flatten().filter(|ids| !ids.is_empty()).count() > 5);
    }
}
