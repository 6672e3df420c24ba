//! The audit log: what it holds, what it hides, and its chain of hashes.

use std::{fs, io::Write};

use crate::support::*;

/// Checks each line's hash and its link to the line before, and returns the lines.
#[track_caller]
fn verified_chain(daemon: &Daemon) -> Vec<Value> {
    let text = daemon.audit_text();
    let lines = json_lines(&text);
    for (raw, line) in text.lines().zip(&lines) {
        assert_eq!(line["hash"], sha256_hex(raw.rsplit_once(r#","hash":""#).unwrap().0), "{raw}");
    }
    for pair in lines.windows(2) {
        assert_eq!(pair[1]["prev"], pair[0]["hash"], "{}", pair[1]);
        assert_eq!(pair[1]["seq"], pair[0]["seq"].as_u64().unwrap() + 1);
    }
    lines
}

fn bulky_lookup() -> Call {
    call("lookup").args(json!({"text": "x".repeat(500)}))
}

#[test]
fn a_decision_is_on_record_when_it_is_answered() {
    let daemon = Daemon::start("rule = [{ id = 'heavy', effect = 'deny', args.kg = { gt = 10 } }]\ntools.ship = 'low'");
    for (arguments, verdict, cause) in
        [(r#"{"kg":9007199254740993}"#, "deny", "rule"), (r#"{"kg":1,"label":"a\nb"}"#, "allow", "risk_tier")]
    {
        let sent = call("ship").args(arguments).agent("scout").session("s1").but(|call| call.call_id = "c7".into());
        let answer = daemon.check(&sent);
        let line = daemon.audit("decision").pop().unwrap();
        for (pointer, expected) in [
            ("/v", json!(1)),
            ("/decision_id", json!(answer.decision_id)),
            ("/policy_version", json!(answer.policy_version)),
            ("/reason", json!(answer.reason)),
            ("/rule_ids", json!(answer.rule_ids)),
            ("/verdict", json!(verdict)),
            ("/cause", json!(cause)),
            ("/risk", json!("low")),
            ("/call/tool", json!("ship")),
            ("/call/agent", json!("scout")),
            ("/call/session", json!("s1")),
            ("/call/call_id", json!("c7")),
            ("/call/arguments", arguments.parse().unwrap()),
        ] {
            assert_eq!(line.pointer(pointer), Some(&expected), "{pointer} in {line}");
        }
        humantime::parse_rfc3339(line["time"].as_str().unwrap()).unwrap();
    }
    let decisions = daemon.audit("decision");
    assert_ne!(decisions[0]["decision_id"], decisions[1]["decision_id"]);
}

#[test]
fn votes_and_reloads_are_on_record() {
    let daemon = Daemon::start(POLICY);
    let id = daemon.ask(&call("ship"));
    daemon.owner().refuse(&id, "Use the train.");
    assert_mentions(&daemon.audit("vote")[0].to_string(), &[&id, "owner", "Use the train."]);
    daemon.check(&call("ship"));
    let refusal = daemon.audit("decision").pop().unwrap();
    assert_eq!((&refusal["approval_id"], &refusal["cause"]), (&json!(id), &json!("refused")));

    daemon.reload("blocked_tools = ['ship']");
    let version = daemon.check(&call("ship")).policy_version;
    let on_record = |text: &str| daemon.audit("policy").iter().any(|line| line.to_string().contains(text));
    wait_until("the reload is on record", || on_record(&version));
    daemon.sandbox.write("policy.toml", "blocked_tols = []");
    daemon.sighup();
    wait_until("the failed reload is on record", || on_record("blocked_tols"));
}

#[test]
fn secrets_are_masked_in_the_audit_log_and_the_daemons_log() {
    let daemon = Daemon::start_with(POLICY, &["--log-level", "debug"]);
    let arguments = json!({
        "password": "hidden-1",
        "token": "Bearer hidden-2",
        "API_KEY": "hidden-3",
        "accounts": [{"db_password": "hidden-4", "port": "north"}],
        "headers": {"Authorization": "hidden-5", "x-api-key": "hidden-6"},
        "accessToken": {"value": ["hidden-7"]},
    });
    for tool in ["lookup", "shred"] {
        daemon.check(&call(tool).args(&arguments));
    }
    let ship = call("ship").args(&arguments);
    daemon.owner().approve(&daemon.ask(&ship));
    assert_eq!(daemon.verdict(&ship), Verdict::Allow);
    daemon.try_check(&call("ship").args(r#"{"password": "hidden-8""#)).unwrap_err();

    assert_omits(&(daemon.audit_text() + &daemon.log()), &["hidden-"]);
    let logged = &daemon.audit("decision")[0]["call"]["arguments"];
    assert_eq!(logged["accounts"], json!([{"db_password": "[SECRET]", "port": "north"}]));
}

#[test]
fn the_chain_runs_through_concurrent_checks_rotations_and_restarts() {
    let mut daemon = Daemon::start_with(POLICY, &["--audit-file-size", "8KiB", "--audit-files", "100"]);
    for _ in 0..3 {
        let in_flight: Vec<_> = (0..20).map(|_| daemon.send(tonic::Request::new(bulky_lookup()))).collect();
        for call in in_flight {
            assert_eq!(call.answer().verdict(), Verdict::Allow);
        }
        daemon = daemon.restart();
    }
    assert_eq!(verified_chain(&daemon)[0]["prev"], "0".repeat(64));
    assert_eq!(daemon.audit("decision").len(), 60);
    assert!(daemon.audit_files().len() > 2);
}

#[test]
fn a_line_cut_short_by_a_crash_does_not_break_the_chain() {
    let daemon = Daemon::start(POLICY);
    daemon.check(&call("lookup"));
    let current = daemon.audit_files().pop().unwrap();
    let sandbox = daemon.kill9();
    fs::File::options().append(true).open(current).unwrap().write_all(br#"{"v":1,"seq":3,"ti"#).unwrap();

    let daemon = Daemon::start(sandbox);
    daemon.check(&call("shred"));
    assert_eq!(verified_chain(&daemon).iter().filter(|line| line["event"] == "decision").count(), 2);
}

#[test]
fn only_the_newest_files_are_kept() {
    let daemon = Daemon::start_with(POLICY, &["--audit-file-size", "4KiB", "--audit-files", "3"]);
    let ids: Vec<_> = (0..40).map(|_| daemon.check(&bulky_lookup()).decision_id).collect();

    assert_eq!(daemon.audit_files().len(), 3);
    for file in daemon.audit_files() {
        assert!(file.metadata().unwrap().len() < 6 << 10, "{file:?} is more than a line past the limit");
    }
    assert_eq!(verified_chain(&daemon).pop().unwrap()["decision_id"], ids[39]);
    assert_omits(&daemon.audit_text(), &[&ids[0]]);
}

#[test]
fn a_check_that_cannot_be_recorded_is_not_allowed() {
    let daemon = Daemon::start_with(POLICY, &["--audit-file-size", "4KiB"]);
    let (folder, aside) = (daemon.sandbox.path("state/audit"), daemon.sandbox.path("state/aside"));
    // A file in the folder's place stops the next rotation, even for root.
    fs::rename(&folder, &aside).unwrap();
    fs::write(&folder, "").unwrap();
    let (allowed, failed): (Vec<_>, Vec<_>) =
        (0..20).map(|_| daemon.try_check(&bulky_lookup())).partition(Result::is_ok);
    assert!(!failed.is_empty());
    for failure in failed {
        assert_eq!(failure.unwrap_err().code(), Code::Unavailable);
    }

    fs::remove_file(&folder).unwrap();
    fs::rename(&aside, &folder).unwrap();
    wait_until("checks work again", || daemon.try_check(&bulky_lookup()).is_ok());
    assert_eq!(verified_chain(&daemon).iter().filter(|line| line["event"] == "decision").count(), allowed.len() + 1);
}

#[test]
fn a_very_large_value_is_logged_once_as_its_start_and_digest() {
    let daemon = Daemon::start(POLICY);
    let text = format!("password=hidden-1 {}", "word ".repeat(200_000));
    let write = call("write").args(json!({"path": "a.txt", "text": text}));
    for _ in 0..5 {
        daemon.ask(&write);
    }
    let masked = text.replace("hidden-1", "[SECRET]");
    let mark = format!("[CUT] {} bytes, sha256:{}", masked.len(), sha256_hex(&masked));
    let opened = json!({"path": "a.txt", "text": format!("{}{mark}", masked.split_at(64 << 10).0)});
    assert_eq!(daemon.audit("approval")[0]["call"]["arguments"], opened);
    assert_eq!(daemon.audit("decision")[4]["call"]["arguments"], json!({"path": "a.txt", "text": mark}));

    let wordy = call("ship").but(|it| (it.note, it.context) = (text.clone(), [("a".into(), text.clone())].into()));
    for _ in 0..5 {
        daemon.ask(&wordy);
    }
    daemon.check(&call("lookup").args(Value::Object((0..100_000).map(|n| (format!("k{n}"), n.into())).collect())));
    assert!(daemon.audit_text().len() < 300_000);
}

#[test]
fn peoples_decisions_outlast_rotation_until_their_retention_ends() {
    let daemon = Daemon::start_with(POLICY, &["--audit-file-size", "4KiB", "--audit-files", "2"]);
    let flood = || (0..30).for_each(|_| _ = daemon.check(&bulky_lookup()));
    let id = daemon.owner().approve(&daemon.ask(&call("ship"))).id;
    daemon.check(&call("ship"));
    flood();

    let lines = json_lines(&daemon.run(&["audit", "tail", "--json", "--approval", &id]).assert_exit(0).stdout);
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["event"])), ["approval", "vote", "decision"]);
    assert_eq!(parsed(&daemon.run(&["audit", "stats", "--json"]).stdout)["total"]["approved"], 1);
    assert_eq!(daemon.log().matches("rotation drops audit lines").count(), 1);
    daemon.run(&["audit", "verify"]).assert_exit(0);

    let kept = daemon.audit_files().remove(0);
    fs::write(&kept, fs::read_to_string(&kept).unwrap().replace("owner", "other")).unwrap();
    assert_mentions(&daemon.run(&["audit", "verify"]).assert_exit(1).stderr, &["kept.jsonl line 2 was changed"]);
    fs::File::options().write(true).open(&kept).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    flood();
    assert!(!kept.exists());
}
