//! `serve` starts with no set-up, or says in one sentence why it cannot.

use std::{net::TcpListener, process::Command};

use crate::support::*;

#[track_caller]
fn assert_one_sentence(serve: &mut Command, expected: &[&str]) {
    let stderr = Process::spawn(serve).finish().assert_exit(1).stderr;
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert_mentions(&stderr, expected);
}

#[test]
fn it_needs_no_policy_file_and_no_state_folder() {
    let sandbox = Sandbox::new();
    let mut serve = sandbox.command(&["serve", "--listen", "127.0.0.1:0", "--review-listen", "127.0.0.1:0"]);
    let daemon = Daemon::adopt(Process::spawn(&mut serve), sandbox);

    let answer = daemon.check(&call("unheard_of")).assert(Verdict::Pending, Cause::RiskTier);
    assert_eq!(answer.risk(), Risk::High);
    let command = daemon.check(&call("execute_command").args(json!({"command": "make"})));
    assert_eq!((command.verdict(), command.risk()), (Verdict::Pending, Risk::Critical));

    assert!(daemon.sandbox.path(".local/state/askfirst/askfirst.db").exists());
    daemon.sandbox.run(&["approvals", "approve", &answer.approval_id]).assert_exit(0);
    assert_eq!(daemon.verdict(&call("unheard_of")), Verdict::Allow);
}

#[test]
fn settings_can_come_from_the_environment() {
    let sandbox = Sandbox::new().file("chosen.toml", POLICY);
    let mut serve = sandbox.command(&["serve"]);
    serve.envs([
        ("ASKFIRST_LISTEN", "127.0.0.1:0"),
        ("ASKFIRST_REVIEW_LISTEN", "127.0.0.1:0"),
        ("ASKFIRST_POLICY", "chosen.toml"),
        ("ASKFIRST_STATE_DIR", "kept"),
    ]);
    let daemon = Daemon::adopt(Process::spawn(&mut serve), sandbox);
    assert_eq!(daemon.verdict(&call("shred")), Verdict::Deny);
    assert!(daemon.sandbox.path("kept/askfirst.db").exists());

    let help = daemon.sandbox.run(&["serve", "--help"]).assert_exit(0).stdout;
    let flags = regex::Regex::new(r"(?m)^ {2,6}(?:-\w, )?--([a-z-]+)").unwrap();
    let names: Vec<_> = flags.captures_iter(&help).map(|flag| flag[1].to_uppercase().replace('-', "_")).collect();
    assert!(names.len() > 4, "{help}");
    for name in names.iter().filter(|name| *name != "HELP") {
        assert_mentions(&help, &[&format!("ASKFIRST_{name}")]);
    }
}

#[test]
fn a_port_in_use() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--listen", "--review-listen"] {
        assert_one_sentence(&mut Sandbox::with_policy(POLICY).serve(&[flag, &address]), &[&address, "in use"]);
    }
}

#[test]
fn a_socket_path_that_is_taken_is_left_alone() {
    let sandbox = Sandbox::with_policy(POLICY).file("notes.txt", "Keep this.");
    let [socket, file] = ["gate.sock", "notes.txt"].map(|name| format!("unix:{}", sandbox.path(name).display()));
    let first = Daemon::start_with(sandbox, &["--listen", &socket]);

    let second = Sandbox::with_policy(POLICY);
    assert_one_sentence(&mut second.serve(&["--listen", &socket]), &["gate.sock"]);
    assert_one_sentence(&mut second.serve(&["--listen", &file]), &["notes.txt"]);
    first.spawn_check(&["lookup"]).finish().assert_exit(0);
    assert_eq!(first.sandbox.read("notes.txt"), "Keep this.");
}

#[test]
fn a_state_folder_that_cannot_be_written() {
    // Below a file, because permissions do not stop root.
    let sandbox = Sandbox::with_policy(POLICY).file("plain-file", "");
    assert_one_sentence(&mut sandbox.serve(&["--state-dir", "plain-file/state"]), &["plain-file/state"]);
}

#[test]
fn a_second_daemon_on_the_same_database() {
    let first = Daemon::start(POLICY);
    let id = first.ask(&call("ship"));
    assert_one_sentence(&mut first.sandbox.serve(&[]), &["another", "state"]);

    first.run(&["approvals", "approve", &id]).assert_exit(0);
    assert_eq!(first.verdict(&call("ship")), Verdict::Allow);
}

#[test]
fn a_database_from_a_newer_version() {
    let sandbox = Daemon::start(POLICY).kill9();
    let open = || rusqlite::Connection::open(sandbox.path("state/askfirst.db")).unwrap();
    open().pragma_update(None, "user_version", 9999).unwrap();

    assert_one_sentence(&mut sandbox.serve(&[]), &["newer"]);
    assert_eq!(open().pragma_query_value(None, "user_version", |row| row.get(0)), Ok(9999));
}

#[test]
fn a_file_that_is_no_database() {
    let sandbox = Sandbox::with_policy(POLICY).file("state/askfirst.db", "Not a database. ".repeat(64));
    assert_one_sentence(&mut sandbox.serve(&[]), &["askfirst.db"]);
}

#[test]
fn a_review_token_that_is_easy_to_guess() {
    let sandbox = Sandbox::with_policy(POLICY);
    assert_one_sentence(sandbox.serve(&[]).env("ASKFIRST_REVIEW_TOKEN", "short"), &["ASKFIRST_REVIEW_TOKEN", "16"]);
}

#[test]
fn a_policy_that_does_not_load_stops_the_start() {
    for (sandbox, flags, expected) in [
        (Sandbox::with_policy("version = 1\nblocked_tols = ['shred']"), &[][..], "policy.toml:2"),
        (
            Sandbox::with_policy("[[test]]\nname = 'shipping works'\ntool = 'ship'\nexpect = 'allow'"),
            &[],
            "shipping works",
        ),
        (
            Sandbox::with_policy(&format!("{POLICY}#{}", "x".repeat(2000))),
            &["--max-policy-size", "1KiB"],
            "policy.toml",
        ),
        (Sandbox::new(), &["--policy", "absent.toml"], "absent.toml"),
    ] {
        let stderr = Process::spawn(&mut sandbox.serve(flags)).finish().assert_exit(1).stderr;
        assert_mentions(&stderr, &[expected]);
        assert_omits(&stderr, &["connect at"]);
    }
}

#[test]
fn a_missing_secret_for_single_sign_on_is_named_before_anyone_tries_to_sign_in() {
    let policy = "oidc = { issuer = 'http://127.0.0.1:1', client_id = 'gate', client_secret_env = 'UNSET_SECRET' }";
    let daemon = Daemon::start(policy);
    wait_until("the warning", || daemon.log().contains("`UNSET_SECRET` is not set"));
}
