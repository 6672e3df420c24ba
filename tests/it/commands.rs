//! `check`, `approvals`, `eval`, `init` and `schema`, as a script uses them.

use std::fs::File;

use crate::support::*;

#[test]
fn check_exits_zero_only_on_an_allow() {
    let daemon = Daemon::start(POLICY);
    for (arguments, code, word) in [
        (&["lookup"][..], 0, "allow"),
        (&["shred", "{}"], 1, "deny"),
        (&["lookup", "{broken"], 2, "json"),
        (&["ship", "--wait", "0s"], 3, "pending"),
    ] {
        let output = daemon.spawn_check(arguments).finish().assert_exit(code).output();
        assert_mentions(&output.to_lowercase(), &[word]);
    }
    let nobody = format!("unix:{}", daemon.sandbox.path("nobody.sock").display());
    assert_mentions(
        &daemon.sandbox.run(&["check", "lookup", "--addr", &nobody]).assert_exit(2).stderr,
        &["nobody.sock"],
    );
}

#[test]
fn check_sends_every_field_and_waits_for_the_person() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let arguments = r#"lookup {"id":9007199254740993} --agent scout --session s1 --user support --server dock --cwd /srv/app
        --workspace /srv --home /home/scout --note urgent --call-id c7 --context site=north=1 --min-risk critical
        --require-approval --json"#;
    let mut check = daemon.spawn_check(&arguments.split_whitespace().collect::<Vec<_>>());
    let approval = owner.approve(&owner.next_pending());

    let sent = call("lookup").args(r#"{"id":9007199254740993}"#).agent("scout").session("s1").but(|call| {
        (call.user, call.server, call.note, call.call_id) =
            ("support".into(), "dock".into(), "urgent".into(), "c7".into());
        (call.cwd, call.workspace, call.home) = ("/srv/app".into(), "/srv".into(), "/home/scout".into());
        (call.min_risk, call.require_approval, call.wait) = (Risk::Critical.into(), true, None);
        call.context.insert("site".into(), "north=1".into());
    });
    assert_eq!(approval.subject, Some(pb::approval::Subject::Call(sent)));
    let answer: Value = check.finish().assert_exit(0).stdout.parse().unwrap();
    assert_eq!([&answer["verdict"], &answer["cause"], &answer["approval_id"]], ["allow", "approved", &approval.id]);
}

#[test]
fn approvals_lists_and_shows() {
    let daemon = Daemon::start(POLICY);
    let ship = daemon.ask(&call("ship").args(r#"{"id": 9007199254740993}"#).agent("scout"));
    let sort = daemon.ask(&call("sort").session("s2"));
    let pack = daemon.owner().refuse(&daemon.ask(&call("pack")), "").id;

    assert_mentions(&daemon.run(&["approvals", "list"]).assert_exit(0).stdout, &[&ship, "ship", "scout", &sort]);
    for (filter, expected) in [
        (&[][..], vec![&ship, &sort]),
        (&["--agent", "scout"], vec![&ship]),
        (&["--session", "s2"], vec![&sort]),
        (&["--state", "refused"], vec![&pack]),
    ] {
        let listed =
            json_lines(&daemon.run(&[&["approvals", "list", "--json"], filter].concat()).assert_exit(0).stdout);
        assert_eq!(listed.iter().map(|approval| approval["id"].as_str().unwrap()).collect::<Vec<_>>(), expected);
    }
    for show in [&["approvals", "show", &ship][..], &["approvals", "show", &ship, "--json"]] {
        assert_mentions(&daemon.run(show).assert_exit(0).stdout, &["ship", "scout", "9007199254740993"]);
    }
}

#[test]
fn approvals_approves_and_denies() {
    let daemon = Daemon::start(POLICY);
    let [ship, sort, pack] = ["ship", "sort", "pack"].map(|tool| daemon.ask(&call(tool)));
    daemon.run(&["approvals", "approve", &ship, &sort]).assert_exit(0);
    daemon.run(&["approvals", "deny", &pack, "--reason", "No boxes left."]).assert_exit(0);

    assert_eq!(["ship", "sort"].map(|tool| daemon.verdict(&call(tool))), [Verdict::Allow; 2]);
    assert_mentions(&daemon.check(&call("pack")).assert(Verdict::Deny, Cause::Refused).reason, &["No boxes left."]);
    for id in [&pack, "no-such-approval"] {
        assert_mentions(&daemon.run(&["approvals", "approve", id]).assert_exit(1).stderr, &[id]);
    }
}

#[test]
fn approvals_works_from_elsewhere_with_an_address_and_the_token() {
    let daemon = Daemon::start(POLICY);
    let id = daemon.ask(&call("ship"));
    let elsewhere = Sandbox::new();
    let mut approve = elsewhere.command(&["approvals", "approve", &id, "--addr", &daemon.review_address]);

    assert_mentions(&Process::spawn(&mut approve).finish().assert_exit(1).stderr, &["ASKFIRST_REVIEW_TOKEN"]);
    Process::spawn(approve.env("ASKFIRST_REVIEW_TOKEN", "not-the-owners-token")).finish().assert_exit(1);
    assert_eq!(daemon.ask(&call("ship")), id);
    Process::spawn(approve.env("ASKFIRST_REVIEW_TOKEN", daemon.owner_token())).finish().assert_exit(0);
    assert_eq!(daemon.verdict(&call("ship")), Verdict::Allow);
}

#[test]
fn approvals_prints_no_control_character_from_an_agent() {
    let daemon = Daemon::start(POLICY);
    let hostile = "a\x1b[2Jb\rc\u{9b}d\u{202e}e";
    let id = daemon.ask(&call(hostile).agent(hostile).session(hostile).args(json!({hostile: hostile})));
    for command in [&["approvals", "list"][..], &["approvals", "show", &id], &["approvals", "deny", &id]] {
        assert_omits(&daemon.run(command).assert_exit(0).output(), &["\x1b", "\r", "\u{9b}", "\u{202e}"]);
    }
    assert_omits(&daemon.log(), &["\x1b", "\r", "\u{9b}", "\u{202e}"]);
}

#[test]
fn eval_reads_standard_input_and_goes_on_after_a_bad_line() {
    let bad_lines: [&[u8]; 7] = [
        b"not json",
        b"\xFF\xFE",
        br#"{"arguments": {}}"#,
        br#"{"tool": ""}"#,
        br#"{"tool": "lookup", "arguments": [1]}"#,
        br#"{"tool": "lookup", "arguments": {"a": 1, "a": 2}}"#,
        br#"{"tool": "lookup", "min_risk": "severe"}"#,
    ];
    let input = [&b"{\"tool\": \"lookup\"}\r\n"[..], &bad_lines.join(&b'\n'), b"\n{\"tool\": \"shred\"}"].concat();
    let sandbox = Sandbox::with_policy(POLICY).file("input", input);
    let mut eval = sandbox.command(&["eval", "--policy", "policy.toml"]);
    eval.stdin(File::open(sandbox.path("input")).unwrap());

    let answers = json_lines(&Process::spawn(&mut eval).finish().assert_exit(1).stdout);
    let [first, errors @ .., last] = answers.as_slice() else { panic!("{answers:?}") };
    assert_eq!([&first["effect"], &last["effect"]], ["allow", "deny"]);
    assert_eq!(errors.len(), bad_lines.len());
    for answer in errors {
        assert!(answer["error"].is_string() && answer.get("effect").is_none(), "{answer}");
    }
}

#[test]
fn eval_judges_nothing_under_a_broken_policy() {
    let sandbox = Sandbox::with_policy("autonomie = 'full'").file("calls", r#"{"tool": "lookup"}"#);
    let run = sandbox.run(&["eval", "--policy", "policy.toml", "calls"]).assert_exit(1);
    assert_eq!(run.stdout, "");
    assert_mentions(&run.stderr, &["policy.toml:1"]);
}

#[test]
fn eval_and_the_daemon_agree() {
    let daemon = Daemon::start(format!("max_actions = 2\nblocked_patterns = ['vault']\n{POLICY}"));
    let calls = [("lookup", "a"), ("shred", "b"), ("ship", "c"), ("lookup", "vault"), ("lookup", "d"), ("lookup", "e")];
    let lines = calls.map(|(tool, text)| json!({"tool": tool, "arguments": {"text": text}}));
    for (line, offline) in lines.iter().zip(eval(&daemon.sandbox, &lines)) {
        let live = daemon.check(&call(line["tool"].as_str().unwrap()).args(&line["arguments"]));
        let name = |field: &str| format!("{field}_{}", offline[field].as_str().unwrap()).to_uppercase();
        assert_eq!(live.verdict().as_str_name().replace("VERDICT", "EFFECT").replace("PENDING", "ASK"), name("effect"));
        assert_eq!([live.cause().as_str_name(), live.risk().as_str_name()], [name("cause"), name("risk")]);
        assert_eq!(json!(live.rule_ids), offline["rule_ids"]);
    }
}

#[test]
fn init_writes_a_valid_commented_policy_and_never_overwrites() {
    let sandbox = Sandbox::new().file("mine.toml", POLICY);
    sandbox.run(&["init"]).assert_exit(0);
    assert!(sandbox.read("askfirst.toml").lines().any(|line| line.starts_with("# ")));
    assert_eq!(sandbox.run(&["validate", "askfirst.toml"]).assert_exit(0).stderr, "");

    assert_mentions(&sandbox.run(&["init", "mine.toml"]).assert_exit(1).stderr, &["mine.toml"]);
    assert_eq!(sandbox.read("mine.toml"), POLICY);
}

#[test]
fn schema_prints_the_kept_file_and_names_only_keys_that_load() {
    let sandbox = Sandbox::new();
    let schema: Value = sandbox.run(&["schema"]).assert_exit(0).stdout.parse().unwrap();
    let kept = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/config/policy.schema.json")).unwrap();
    assert_eq!(schema, kept.parse::<Value>().unwrap());
    assert_eq!(schema["additionalProperties"], false);

    let keys = schema["properties"].as_object().unwrap().keys().map(String::as_str).chain(["no_such_key"]);
    sandbox.write("policy.toml", keys.map(|key| format!("{key} = 1979-05-27\n")).collect::<String>());
    let report = sandbox.validate().assert_exit(1).stderr;
    assert_eq!(report.matches("unknown key").count(), 1, "{report}");
}

#[test]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::new();
    sandbox.write("complete.bash", sandbox.run(&["completions", "bash"]).assert_exit(0).stdout);
    let complete = r#"source complete.bash; COMP_WORDS=(askfirst serve --pol); COMP_CWORD=2
                      _askfirst askfirst --pol serve; echo "${COMPREPLY[@]}""#;
    let mut bash = std::process::Command::new("bash");
    assert_eq!(Process::spawn(bash.args(["-c", complete]).current_dir(sandbox.path(""))).finish().stdout, "--policy\n");
}
