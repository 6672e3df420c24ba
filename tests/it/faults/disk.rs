//! A disk that is full, read-only or damaged.

use std::{
    fs::{self, File, Permissions},
    os::unix::{
        fs::{FileExt, PermissionsExt, chown},
        process::CommandExt,
    },
    process::Command,
};

use rustix::process::{Resource, Signal, geteuid};

use crate::support::*;

#[test]
fn with_no_room_nothing_is_allowed_and_no_vote_counts_until_there_is_room_again() {
    let daemon = Daemon::start(format!("agents.counted.max_actions = 1\n{POLICY}"));
    let (owner, counted) = (daemon.owner(), call("lookup").agent("counted"));
    let (pending, approved) = (daemon.ask(&call("ship")), owner.approve(&daemon.ask(&call("pack"))).id);

    // The next line is cut in the middle.
    daemon.process.limit(Resource::Fsize, Some(daemon.audit_text().len() as u64 + 20));
    assert_status(daemon.try_check(&call("lookup")), Code::Unavailable, "the audit log cannot be written");
    for call in [&counted, &call("pack"), &call("sort")] {
        assert_status(daemon.try_check(call), Code::Unavailable, "the store is unavailable");
    }
    assert_eq!(owner.vote(&pending, true, "").unwrap_err().code(), Code::Unavailable);

    daemon.process.limit(Resource::Fsize, None);
    assert_eq!(daemon.ask(&call("ship")), pending);
    assert_eq!(daemon.check(&call("pack")).assert(Verdict::Allow, Cause::Approved).approval_id, approved);
    assert_eq!([daemon.verdict(&counted), daemon.verdict(&counted)], [Verdict::Allow, Verdict::Pending]);
    daemon.run(&["audit", "verify"]).assert_exit(0);
}

#[test]
fn while_only_the_log_is_full_nothing_is_spent_and_no_line_is_lost() {
    let policy = format!(
        "agents.counted.max_actions = 1\nroutes.quick.timeout = '3s'\n{POLICY}
        rule = [{{ id = 'quick', effect = 'ask', tools = ['sort'], route = 'quick' }}]"
    );
    let daemon = Daemon::start(policy);
    // The log grows past the database, so that a limit on the size of files stops only the log.
    for _ in 0..64 {
        daemon.check(&call("lookup").args(json!({"text": "x".repeat(60_000)})));
    }
    let (owner, counted) = (daemon.owner(), call("lookup").agent("counted"));
    let (pending, approved) = (daemon.ask(&call("ship")), owner.approve(&daemon.ask(&call("pack"))).id);
    let expiring = daemon.ask(&call("sort"));

    daemon.process.limit(Resource::Fsize, Some(daemon.audit_text().len() as u64));
    for call in [&counted, &call("pack"), &call("wrap")] {
        assert_status(daemon.try_check(call), Code::Unavailable, "the audit log cannot be written");
    }
    assert_eq!(owner.vote(&pending, true, "").unwrap_err().code(), Code::Unavailable);
    wait_until("the expiry is tried", || {
        daemon.log().contains("the audit log cannot be written") || owner.state(&expiring) == ApprovalState::Expired
    });

    daemon.process.limit(Resource::Fsize, None);
    assert_eq!(daemon.check(&call("pack")).assert(Verdict::Allow, Cause::Approved).approval_id, approved);
    assert_eq!([daemon.verdict(&counted), daemon.verdict(&counted)], [Verdict::Allow, Verdict::Pending]);
    wait_until("the expiry's line", || daemon.audit("approval").iter().any(|line| line["state"] == "expired"));
    assert_eq!((daemon.audit("vote").len(), owner.state(&pending)), (1, ApprovalState::Pending));
}

#[test]
fn calls_that_race_for_the_last_room_in_the_log_are_counted_only_if_they_are_allowed() {
    let daemon = Daemon::start(format!("agents.counted.max_actions = 12\n{POLICY}"));
    let large = call("lookup").args(json!({"text": "x".repeat(40_000)}));
    for _ in 0..100 {
        daemon.check(&large);
    }
    daemon.process.limit(Resource::Fsize, Some(daemon.audit_text().len() as u64 + 190_000));
    // While the database is held, the calls queue up for one commit.
    let database = rusqlite::Connection::open(daemon.sandbox.path("state/askfirst.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    let sent: Vec<_> =
        (0..12).map(|_| daemon.send(tonic::Request::new(large.but(|it| it.agent = "counted".into())))).collect();
    let _ = daemon.try_check(&call("lookup"));
    drop(database);
    let allowed = sent.into_iter().filter_map(|call| call.result().ok()).count();

    daemon.process.limit(Resource::Fsize, None);
    assert!(allowed < 12);
    assert_eq!(daemon.race([0; 12].map(|_| call("lookup").agent("counted"))), 12 - allowed);
}

#[test]
fn a_start_with_no_room_advises_making_room_and_not_a_backup() {
    let sandbox = Sandbox::with_policy(POLICY);
    let serve = sandbox.serve(&[]);
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "ulimit -f 8 && exec \"$@\"", "sh"]).arg(serve.get_program()).args(serve.get_args());
    let stderr = Process::spawn(command.current_dir(sandbox.path("")).env_clear()).finish().assert_exit(1).stderr;
    assert_mentions(&stderr, &["free some space"]);
    assert_omits(&stderr, &["backup"]);
}

#[test]
fn ended_approvals_are_bounded_and_the_database_shrinks() {
    let daemon = Daemon::start_with(POLICY, &["--max-ended-size", "2MiB"]);
    let (owner, large) = (daemon.owner(), |n| call("ship").args(json!({"n": n, "text": "x".repeat(500_000)})));
    let answered = owner.approve(&daemon.ask(&call("pack"))).id;
    daemon.check(&call("pack"));
    let ids: Vec<_> = (0..40).map(|n| daemon.ask(&large(n))).collect();
    let database = rusqlite::Connection::open(daemon.sandbox.path("state/askfirst.db")).unwrap();
    let bytes = || 4096 * database.pragma_query_value(None, "page_count", |row| row.get::<_, u32>(0)).unwrap();
    assert!(bytes() > 20_000_000);

    // On a busy machine, clearing them all at once could outlast the store's time limit.
    for id in &ids {
        daemon.clear(&call("ship"), id).unwrap();
    }
    let kept = || ids.iter().filter(|id| owner.get(id).is_ok()).count();
    wait_until("the oldest are dropped", || kept() <= 4);
    wait_until("the database shrinks", || bytes() < 5_000_000);
    assert_eq!(kept(), 4);
    assert_eq!(owner.state(&answered), ApprovalState::Approved);
}

#[test]
fn a_read_only_state_folder_stops_the_start() {
    const NOBODY: u32 = 65534;
    let sandbox = Daemon::start(POLICY).kill9();
    // Permissions do not stop root, and another user may not reach the binary where it is.
    // A copy that this process wrote could still be open in another test's child, and could then not be run.
    Process::spawn(Command::new("cp").arg(env!("CARGO_BIN_EXE_askfirst")).arg(sandbox.path("askfirst")))
        .finish()
        .assert_exit(0);
    let files = glob::glob(&format!("{}/**/*", sandbox.path("").display())).unwrap().map(Result::unwrap);
    for path in files.chain([sandbox.path("")]).filter(|_| geteuid().is_root()) {
        chown(path, Some(NOBODY), None).unwrap();
    }
    for name in ["askfirst.lock", "askfirst.db", "audit/audit-000001.jsonl"] {
        let path = sandbox.path("state").join(name);
        fs::set_permissions(&path, Permissions::from_mode(0o400)).unwrap();
        let mut command = Command::new(sandbox.path("askfirst"));
        command.args(sandbox.serve(&[]).get_args()).current_dir(sandbox.path("")).env_clear();
        if geteuid().is_root() {
            command.uid(NOBODY);
        }
        let stderr = Process::spawn(&mut command).finish().assert_exit(1).stderr;
        assert_mentions(&stderr, &["state"]);
        assert_omits(&stderr, &["connect at"]);
        fs::set_permissions(path, Permissions::from_mode(0o600)).unwrap();
    }
}

#[test]
fn a_damaged_count_is_refused_and_never_starts_afresh() {
    let damages: [fn(&rusqlite::Connection, &File); 2] = [
        |database, _| _ = database.execute("UPDATE sessions SET body = 'x'", []).unwrap(),
        |database, file| {
            let sql = "SELECT (rootpage - 1) * 4096 FROM sqlite_schema WHERE name = 'sessions'";
            file.write_all_at(&[0xa5; 4096], database.query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap().into())
                .unwrap();
        },
    ];
    for damage in damages {
        let mut daemon = Daemon::start(format!("agents.counted.max_actions = 1\n{POLICY}"));
        let counted = call("lookup").agent("counted");
        assert_eq!(daemon.verdict(&counted), Verdict::Allow);
        daemon.process.signal(Signal::TERM);
        daemon.process.finish();
        let path = daemon.sandbox.path("state/askfirst.db");
        let database = rusqlite::Connection::open(&path).unwrap();
        database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        damage(&database, &File::options().write(true).open(path).unwrap());
        drop(database);

        let daemon = daemon.restart();
        assert_status(daemon.try_check(&counted), Code::Unavailable, "the store is unavailable");
        assert_eq!([daemon.verdict(&call("lookup")), daemon.verdict(&call("shred"))], [Verdict::Allow, Verdict::Deny]);
    }
}
