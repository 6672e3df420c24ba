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
