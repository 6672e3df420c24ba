//! `audit verify`, `tail` and `stats`.

use std::fs;

use crate::support::*;

fn audit(sandbox: &Sandbox, words: &str) -> Finished {
    sandbox.run(&["audit", "--state-dir", "state"].into_iter().chain(words.split(' ')).collect::<Vec<_>>())
}

fn rotating(calls: usize) -> Daemon {
    let daemon = Daemon::start_with(POLICY, &["--audit-file-size", "4KiB", "--audit-files", "100"]);
    (0..calls).for_each(|n| drop(daemon.check(&call("lookup").args(json!({"n": n})))));
    daemon
}

#[test]
fn verify_names_the_first_fault() {
    assert_mentions(&audit(&Sandbox::new(), "verify").assert_exit(1).stderr, &["no audit log"]);
    let daemon = rotating(40);
    let files = daemon.audit_files();
    let intact = audit(&daemon.sandbox, "verify").assert_exit(0).stdout;
    let with_head = format!("verify --head {}", intact.split_whitespace().last().unwrap());
    daemon.check(&call("lookup"));
    let sandbox = daemon.kill9();
    audit(&sandbox, &with_head).assert_exit(0);

    let text = fs::read_to_string(&files[1]).unwrap();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let changed = lines[1].replace("lookup", "lookUp");
    for (middle, word) in [
        (vec![changed.as_str(), lines[2]], "changed"),
        (vec![lines[2]], "removed"),
        (vec![lines[0], lines[1], lines[2]], "inserted"),
        (vec![lines[2], lines[1]], " moved"),
    ] {
        fs::write(&files[1], [&lines[..1], &middle, &lines[3..]].concat().concat()).unwrap();
        assert_mentions(&audit(&sandbox, "verify").assert_exit(1).stderr, &["000002.jsonl line 2", word]);
    }
    fs::remove_file(&files[1]).unwrap();
    assert_mentions(&audit(&sandbox, "verify").assert_exit(1).stderr, &["000002.jsonl is missing"]);
    fs::remove_file(&files[0]).unwrap();
    assert_mentions(&audit(&sandbox, "verify").assert_exit(0).stdout, &["rotated away"]);

    for file in fs::read_dir(sandbox.path("state/audit")).unwrap() {
        fs::remove_file(file.unwrap().path()).unwrap();
    }
    fs::write(&files[1], format!("{text}{{\"v\":1,")).unwrap();
    assert_mentions(&audit(&sandbox, "verify").assert_exit(0).stdout, &["unfinished"]);
    assert_mentions(&audit(&sandbox, &with_head).assert_exit(1).stderr, &["cut short"]);
    fs::write(&files[1], "").unwrap();
    assert_mentions(&audit(&sandbox, "verify").assert_exit(1).stderr, &["empty"]);
}

#[test]
fn tail_picks_outcomes_and_questions_for_the_host() {
    let daemon = Daemon::start("approval.in_host = true\ntools = { lookup = 'low', ship = 'high' }");
    let allowed = daemon.check(&call("lookup"));
    daemon.report(&call("lookup"), &allowed.decision_id, pb::RunResult::Failed).unwrap();
    daemon.check(&call("ship").but(|it| it.can_ask_in_host = true));
    let outcomes = audit(&daemon.sandbox, "tail --event outcome").assert_exit(0).stdout;
    assert_mentions(&outcomes, &["result=failed", &allowed.decision_id]);
    let questions = audit(&daemon.sandbox, "tail --verdict ask_in_host").assert_exit(0).stdout;
    assert_mentions(&questions, &["tool=ship"]);
    assert_eq!((outcomes.lines().count(), questions.lines().count()), (1, 1));
}

#[test]
fn tail_finds_a_tool_with_its_server_or_without() {
    let daemon = Daemon::start("autonomy = 'full'");
    daemon.race(["crm", "old-crm", ""].map(|server| call("lookup").but(|it| it.server = server.into())));
    let found = |name: &str| audit(&daemon.sandbox, &format!("tail --tool {name}")).assert_exit(0).stdout;
    assert_eq!(["lookup", "crm/lookup", "up"].map(|name| found(name).lines().count()), [3, 1, 0]);
    assert_mentions(&found("crm/lookup"), &["server=crm tool=lookup"]);
}

#[test]
fn tail_filters_and_follows_across_rotation() {
    let daemon = rotating(30);
    let last = json_lines(&audit(&daemon.sandbox, "tail -n 25 --json --tool lookup").assert_exit(0).stdout);
    assert_eq!(last, daemon.audit("decision")[5..]);
    daemon.check(&call("shred").agent("a\u{1b}[2J\nb\u{202e}"));
    let shown = audit(&daemon.sandbox, "tail --verdict deny").assert_exit(0).stdout;
    assert_eq!(shown.lines().count(), 1);
    assert_omits(&shown, &["\u{1b}", "\u{202e}"]);

    let mut command = daemon.sandbox.command(&["audit", "tail", "-fn1000", "--json", "--state-dir", "state"]);
    let output = fs::File::create(daemon.sandbox.path("followed")).unwrap();
    let _follower = Process::spawn_with(&mut command, |command| _ = command.stdout(output));
    for _ in 0..2 {
        (0..20).for_each(|_| drop(daemon.check(&call("lookup"))));
        wait_until("every line is printed once", || daemon.sandbox.read("followed") == daemon.audit_text());
    }
}

#[test]
fn suggestions_allow_what_was_always_approved_and_no_more() {
    let policy = "tools.sh = { args = { command = 'shell' } }\n\
                  [[rule]]\nid = 'pay'\neffect = 'ask'\ntools = ['pay']\n\
                  [[rule]]\nid = 'trial'\neffect = 'deny'\nshadow = true\ntools = ['pay']\n";
    let daemon = Daemon::start(policy);
    let sh = |command: Value| call("sh").args(json!({"command": command}));
    let trusted = [
        sh(json!("make \"a*\" && make b")),
        sh(json!(["make", "c"])),
        call("g*").args(json!({"n": 1.5, "to": {"a": "\u{1b}"}})),
        call("ping"),
    ];
    let others = [call("pay"), sh(json!("$CMD")), call("login").args(json!({"password": "p"})), sh(json!("make d"))];
    for sent in trusted.iter().chain(&others).flat_map(|sent| [sent, sent]) {
        let id = daemon.ask(sent);
        daemon.ask(sent);
        daemon.owner().approve(&id);
        assert_eq!(daemon.verdict(sent), Verdict::Allow);
    }
    daemon.owner().refuse(&daemon.ask(&others[3]), "No.");

    let stats =
        |flags: &str| audit(&daemon.sandbox, &format!("stats --policy policy.toml {flags}")).assert_exit(0).stdout;
    let counted = parsed(&stats("--json --since 1d"));
    assert_eq!(["asks", "approved", "refused"].map(|name| counted["total"][name].clone()), [17, 16, 1]);
    assert_eq!((&counted["tools"][0]["name"], &counted["suggestions"]), (&json!("sh"), &json!([])));
    assert_eq!(counted["shadow"], json!({"trial": {"deny": 2}}));
    assert_eq!(parsed(&stats("--json --since 2999-01-01"))["total"]["asks"], 0);
    assert_mentions(&stats("--min-approvals 2"), &["rule `pay` asks", "masked", "cannot read"]);

    let rules = stats("--toml --min-approvals 2");
    assert_eq!(rules.matches("[[rule]]").count(), trusted.len(), "{rules}");
    let sandbox = Sandbox::with_policy(&format!("{policy}{rules}"));
    sandbox.validate().assert_exit(0);
    let after = Daemon::start(sandbox);
    for sent in &trusted {
        assert_eq!(after.verdict(sent), Verdict::Allow, "{sent:?} under {rules}");
    }
    let neighbours = [
        sh(json!("make \"ab\" && make b")),
        sh(json!(["make", "c", "d"])),
        trusted[0].but(|call| call.arguments_json = call.arguments_json.replace('}', r#","root":true}"#)),
        trusted[2].but(|call| call.tool = "go".into()),
        call("ping").args(json!({"flood": true})),
    ];
    for sent in neighbours.iter().chain(&others) {
        assert_eq!(after.verdict(sent), Verdict::Pending, "{sent:?} under {rules}");
    }
}
