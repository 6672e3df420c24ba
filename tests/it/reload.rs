//! Editing the policy is the update.

use std::{
    fs,
    io::{IoSlice, Write},
    mem::MaybeUninit,
    os::{
        fd::AsFd,
        unix::{fs::symlink, net::UnixStream},
    },
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use crate::support::*;

const OPEN: &str = "allowed_tools = ['ship']\n";
const SHUT: &str = "blocked_tools = ['ship']\n";

/// Asserts that `edit` alone takes `ship` from allowed to denied.
#[track_caller]
fn assert_edit_shuts(daemon: &Daemon, edit: impl FnOnce(&Sandbox)) {
    let before = daemon.check(&call("ship")).assert(Verdict::Allow, Cause::AllowedTool);
    daemon.expect_log("policy reloaded", || edit(&daemon.sandbox));
    let after = daemon.check(&call("ship")).assert(Verdict::Deny, Cause::BlockedTool);
    assert_ne!(after.policy_version, before.policy_version);
}

#[test]
fn an_overwrite_is_seen_though_size_and_time_stay_the_same() {
    assert_edit_shuts(&Daemon::start(OPEN), |sandbox| {
        let mut file = fs::File::options().write(true).open(sandbox.path("policy.toml")).unwrap();
        let modified = file.metadata().unwrap().modified().unwrap();
        file.write_all(SHUT.as_bytes()).unwrap();
        file.set_modified(modified).unwrap();
    });
}

#[test]
fn a_save_by_rename_is_seen() {
    assert_edit_shuts(&Daemon::start(OPEN), |sandbox| {
        sandbox.write(".policy.toml.tmp", SHUT);
        fs::rename(sandbox.path(".policy.toml.tmp"), sandbox.path("policy.toml")).unwrap();
    });
}

#[test]
fn a_config_maps_symlink_swap_is_seen() {
    let top = "include = ['tools.toml']";
    let sandbox = Sandbox::new().file("..v1/policy.toml", top).file("..v1/tools.toml", OPEN);
    symlink("..v1", sandbox.path("..data")).unwrap();
    for name in ["policy.toml", "tools.toml"] {
        symlink(format!("..data/{name}"), sandbox.path(name)).unwrap();
    }
    // The old folder stays, so that a daemon which remembered where the links led would miss the change.
    assert_edit_shuts(&Daemon::start(sandbox), |sandbox| {
        sandbox.write("..v2/policy.toml", top);
        sandbox.write("..v2/tools.toml", SHUT);
        symlink("..v2", sandbox.path("..data_tmp")).unwrap();
        fs::rename(sandbox.path("..data_tmp"), sandbox.path("..data")).unwrap();
    });
}

#[test]
fn an_edit_to_an_included_file_is_seen() {
    let sandbox = Sandbox::with_policy("include = ['tools.toml']").file("tools.toml", OPEN);
    assert_edit_shuts(&Daemon::start(sandbox), |sandbox| sandbox.write("tools.toml", SHUT));
}

#[test]
fn a_new_file_that_an_include_glob_matches_is_seen() {
    let sandbox = Sandbox::with_policy("include = ['teams/*.toml']").file("teams/dock.toml", OPEN);
    assert_edit_shuts(&Daemon::start(sandbox), |sandbox| sandbox.write("teams/yard.toml", SHUT));
}

#[test]
fn a_missing_include_is_picked_up_when_it_appears() {
    let daemon = Daemon::start(OPEN);
    daemon.expect_log("policy reload failed", || daemon.sandbox.write("policy.toml", "include = ['late.toml']"));
    assert_edit_shuts(&daemon, |sandbox| sandbox.write("late.toml", SHUT));
}

#[test]
fn sighup_reloads_without_waiting_for_an_edit() {
    let daemon = Daemon::start(OPEN);
    // Polling has no reason to load an unchanged file, so this line is the signal's doing.
    daemon.expect_log("policy reloaded", || daemon.sighup());
    assert_edit_shuts(&daemon, |sandbox| {
        sandbox.write("policy.toml", SHUT);
        daemon.sighup();
    });
}

#[test]
fn a_policy_that_fails_to_load_leaves_the_last_good_one() {
    let daemon = Daemon::start(OPEN);
    let good = daemon.check(&call("ship")).policy_version;
    let failing_test = format!("{SHUT}[[test]]\nname = 'shipping works'\ntool = 'ship'\nexpect = 'allow'");
    for broken in [Some("blocked_tols = ['ship']"), Some(&failing_test), Some("# Soon.\n"), None] {
        daemon.expect_log("policy reload failed", || {
            match broken {
                Some(text) => daemon.sandbox.write("policy.toml", text),
                None => fs::remove_file(daemon.sandbox.path("policy.toml")).unwrap(),
            }
            daemon.sighup();
        });
        assert_eq!(daemon.check(&call("ship")).assert(Verdict::Allow, Cause::AllowedTool).policy_version, good);
    }
    assert_mentions(&daemon.log(), &["blocked_tols", "shipping works"]);
    assert_edit_shuts(&daemon, |_| daemon.reload(SHUT));
}

/// Alone, this is a valid policy that allows `ship`.
const FIRST_HALF: &[u8] = b"autonomy = 'full'\n";

#[test]
fn a_file_that_is_still_open_for_writing_is_not_loaded() {
    let daemon = Daemon::start(SHUT);
    let mut file = fs::File::options().append(true).open(daemon.sandbox.path("policy.toml")).unwrap();
    daemon.expect_log("still open for writing", || {
        file.set_len(0).unwrap();
        file.write_all(FIRST_HALF).unwrap();
        daemon.sighup();
    });
    assert_eq!(daemon.verdict(&call("ship")), Verdict::Deny);
    daemon.expect_log("policy reloaded", move || file.write_all(SHUT.as_bytes()).unwrap());
    assert_eq!([daemon.verdict(&call("ship")), daemon.verdict(&call("sort"))], [Verdict::Deny, Verdict::Allow]);
}

#[test]
fn a_writer_that_proc_does_not_show_is_seen_too() {
    let daemon = Daemon::start(SHUT);
    let mut file = fs::File::options().append(true).open(daemon.sandbox.path("policy.toml")).unwrap();
    // A descriptor on its way through a socket is open, and belongs to no process. Another user's is as hidden.
    let (sender, receiver) = UnixStream::pair().unwrap();
    daemon.expect_log("still open for writing", || {
        file.set_len(0).unwrap();
        file.write_all(FIRST_HALF).unwrap();
        let (mut space, descriptors) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [file.as_fd()]);
        let mut message = SendAncillaryBuffer::new(&mut space);
        assert!(message.push(SendAncillaryMessage::ScmRights(&descriptors)));
        sendmsg(&sender, &[IoSlice::new(b".")], &mut message, SendFlags::empty()).unwrap();
        drop(file);
    });
    assert_eq!(daemon.verdict(&call("ship")), Verdict::Deny);
    daemon.expect_log("policy reloaded", || drop((sender, receiver)));
}

#[test]
fn a_daemon_waits_for_its_first_policy_to_be_whole() {
    let sandbox = Sandbox::new();
    let mut file = fs::File::create(sandbox.path("policy.toml")).unwrap();
    file.write_all(FIRST_HALF).unwrap();
    let process = Process::spawn(&mut sandbox.serve(&[]));
    wait_until("it says that it waits", || process.stderr().contains("still open for writing"));
    file.write_all(SHUT.as_bytes()).unwrap();
    drop(file);
    assert_eq!(Daemon::adopt(process, sandbox).verdict(&call("ship")), Verdict::Deny);
}

#[test]
fn a_file_that_is_replaced_again_and_again_is_loaded() {
    let daemon = Daemon::start(OPEN);
    let mut version = 0;
    wait_until("a version is in force", || {
        version += 1;
        daemon.sandbox.write("next.toml", format!("{SHUT}# {version}\n"));
        fs::rename(daemon.sandbox.path("next.toml"), daemon.sandbox.path("policy.toml")).unwrap();
        thread::sleep(Duration::from_millis(100));
        daemon.verdict(&call("ship")) == Verdict::Deny
    });
}

#[test]
fn a_reload_names_the_denies_and_asks_that_it_removed() {
    let rules = |effects: [&str; 3]| {
        let rule = |(id, effect)| format!("[[rule]]\nid = '{id}'\neffect = '{effect}'\ntools = ['{id}']\n");
        ["kept", "weakened", "opened"].into_iter().zip(effects).map(rule).collect::<String>()
    };
    let daemon = Daemon::start(format!("{SHUT}{}", rules(["ask", "deny", "ask"])));
    daemon.reload(&rules(["deny", "ask", "allow"]));
    let removed = ["blocked tool `ship` (deny)", "rule `opened` (ask)", "rule `weakened` (deny)"];
    assert_mentions(&daemon.log(), &[&format!("it removes {}", removed.join(", "))]);
    assert_eq!(daemon.audit("policy")[1]["removed"], json!(removed));
}

#[test]
fn no_check_is_dropped_and_each_is_judged_by_one_whole_policy() {
    let daemon = Daemon::start(OPEN);
    let open_version = daemon.check(&call("ship")).policy_version;
    let done = AtomicBool::new(false);
    let keep_checking = || {
        while !done.load(Ordering::Relaxed) {
            let answer = daemon.check(&call("ship"));
            let expected = if answer.policy_version == open_version { Verdict::Allow } else { Verdict::Deny };
            assert_eq!(answer.verdict(), expected);
        }
    };
    let keep_reloading = || {
        for (policy, verdict) in [(SHUT, Verdict::Deny), (OPEN, Verdict::Allow)].repeat(3) {
            daemon.reload(policy);
            wait_until("the policy is in force", || daemon.verdict(&call("ship")) == verdict);
        }
    };
    thread::scope(|scope| {
        scope.spawn(keep_checking);
        scope.spawn(keep_checking);
        let reloads = scope.spawn(keep_reloading).join();
        done.store(true, Ordering::Relaxed);
        reloads.unwrap();
    });
}

#[test]
fn counts_approvals_and_waiting_calls_outlast_a_reload() {
    let daemon = Daemon::start(format!("max_actions = 2\n{OPEN}"));
    let owner = daemon.owner();
    let waiting = daemon.hold(&call("sort").session("other"));
    let id = owner.next_pending();
    assert_eq!([daemon.verdict(&call("ship")), daemon.verdict(&call("ship"))], [Verdict::Allow; 2]);

    daemon.reload(&format!("max_actions = 3\n{OPEN}"));
    assert_eq!([daemon.verdict(&call("ship")), daemon.verdict(&call("ship"))], [Verdict::Allow, Verdict::Pending]);
    owner.approve(&id);
    waiting.answer().assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn a_reload_wakes_a_waiting_call() {
    let daemon = Daemon::start(POLICY);
    let waiting = daemon.hold(&call("ship"));
    let id = daemon.owner().next_pending();
    daemon.reload(SHUT);
    // Left alone, a waiting call looks at the policy again only after as long as `PATIENCE`.
    let give_up = Instant::now() + PATIENCE / 2;
    wait_until("the call is answered", || waiting.is_answered() || Instant::now() > give_up);
    assert!(waiting.is_answered());
    assert_eq!(waiting.answer().verdict(), Verdict::Deny);
    assert_eq!(daemon.owner().state(&id), ApprovalState::Cancelled);
}
