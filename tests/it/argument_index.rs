//! Many rules on one argument, on paths or on hosts give the answers that each gives alone.

use crate::support::*;

const CONDITIONS: [&str; 12] = [
    "glob = 'DROP*t'",
    "glob = ['su?o*', '{x,y} rm*']",
    "glob = '[sS]top'",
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
    assert_same_as_alone("", &CONDITIONS.map(|condition| format!("args.x.'*'.{condition}")), &calls);
}

#[test]
fn nor_does_that_of_paths_and_hosts() {
    let paths =
        ["/srv/Data/**", "./src/*.rs", "~/notes/**", "**/id_[a-z]*", "/srv/{a,data}/é*", "/**", "/srv/data/x/key"];
    let hosts = ["example.com", "*.example.com", "localhost", "10.0.0.0/8", "*.b.test", "*"];
    let rules = paths.iter().map(|path| format!("read = ['{path}']\nwrite = ['{path}']"));
    let rules: Vec<_> = rules.chain(hosts.map(|host| format!("hosts = ['{host}']"))).collect();
    let files =
        ["/srv/data/x", "/SRV/Data/é", "src/a.rs", "~/notes/a", "/home/me/notes/ID_RSA", "/srv", "/srv/data/x/key"];
    let names = ["example.com", "A.Example.com.", "notexample.com", "x.localhost", "10.1.2.3", "a.b.test"];
    let arguments = files.iter().flat_map(|file| ["read", "write", "delete"].map(|kind| json!({kind: file})));
    let arguments = arguments.chain(names.map(|name| json!({"url": format!("https://{name}/")})));
    let in_folders = |arguments: Value| {
        [
            json!({"tool": "t", "arguments": arguments}),
            json!({"tool": "t", "arguments": arguments, "cwd": "/app", "home": "/home/me"}),
        ]
    };
    let typed = "args = { read = 'read', write = 'write', delete = 'delete', url = 'url' }";
    assert_same_as_alone(typed, &rules, &Vec::from_iter(arguments.flat_map(in_folders)));
}

fn assert_same_as_alone(typed: &str, matchers: &[String], calls: &[Value]) {
    for (effect, risk) in [("ask", "low"), ("allow", "high")] {
        let deciding = |numbers: &[usize]| -> Vec<Vec<String>> {
            let rule = |n: &usize| format!("[[rule]]\nid = '{n:02}'\neffect = '{effect}'\n{}\n", matchers[*n]);
            let rules: String = numbers.iter().map(rule).collect();
            let sandbox = Sandbox::with_policy(&format!("[tools.t]\nrisk = '{risk}'\n{typed}\n{rules}"));
            let ids = |answer: Value| serde_json::from_value(answer["rule_ids"].clone()).unwrap_or_default();
            eval(&sandbox, calls).into_iter().map(ids).collect()
        };
        let numbers: Vec<_> = (0..matchers.len()).collect();
        let alone: Vec<_> = numbers.iter().map(|number| deciding(&[*number])).collect();
        for (position, mut together) in deciding(&numbers).into_iter().enumerate() {
            together.sort();
            let expected: Vec<_> = alone.iter().flat_map(|answers| answers[position].clone()).collect();
            assert_eq!(together, expected, "{effect} {}", calls[position]);
        }
        assert!(alone.iter().flatten().filter(|ids| !ids.is_empty()).count() > 5);
    }
}
