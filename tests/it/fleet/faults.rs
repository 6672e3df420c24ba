//! A fleet that loses a daemon or its database.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

use super::{Database, budget, fleet, start};
use crate::{
    slack::{self, mock::Slack},
    support::*,
    webhooks::receiver::Receiver,
};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_request_outlives_the_daemon_that_was_killed_in_mid_wait() {
    let database = Database::start();
    let [inbox, first, second] = fleet(&database.url(), POLICY);
    let cut_off = first.hold(&call("ship"));
    let id = inbox.owner().next_pending();
    drop(first);
    cut_off.result().unwrap_err();

    let resumed = second.hold(&call("ship"));
    inbox.owner().approve(&id);
    assert_eq!(resumed.answer().assert(Verdict::Allow, Cause::Approved).approval_id, id);
    assert_ne!(inbox.ask(&call("ship")), id);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_crashes_under_load_allows_nothing_extra_and_all_recovers() {
    const MOST: usize = 400;
    const CALLERS: usize = 6;
    let mut database = Database::start();
    let daemons = fleet(&database.url(), &budget(MOST));
    let waiting = daemons[1].hold(&call("ship"));
    let id = daemons[0].owner().next_pending();
    let [allowed, unavailable] = [0, 0].map(AtomicUsize::new);
    thread::scope(|scope| {
        for (number, daemon) in daemons.iter().cycle().take(CALLERS).enumerate() {
            let (allowed, unavailable, refund) = (&allowed, &unavailable, call("refund").session(&number.to_string()));
            scope.spawn(move || {
                for _ in 0..4000 {
                    match daemon.try_check(&refund) {
                        Ok(answer) if answer.verdict() == Verdict::Allow => _ = allowed.fetch_add(1, Relaxed),
                        Ok(_) => return,
                        failed => {
                            assert_status(failed, Code::Unavailable, "store");
                            unavailable.fetch_add(1, Relaxed);
                            thread::sleep(Duration::from_millis(10));
                        }
                    }
                }
                panic!("the daemon did not recover");
            });
        }
        wait_until("some load", || allowed.load(Relaxed) > 30);
        database.crash();
        wait_until("refusals", || unavailable.load(Relaxed) > 30);
        // This wakes the waiting call while it cannot look.
        daemons[1].reload(&budget(MOST));
        for daemon in &daemons {
            assert_eq!(daemon.verdict(&call("lookup")), Verdict::Allow);
            assert_status(daemon.try_check(&call("pack")), Code::Unavailable, "store");
        }
        database.resume();
    });
    // A commit whose reply was lost is counted and not allowed.
    assert!((MOST - CALLERS..=MOST).contains(&allowed.load(Relaxed)), "{allowed:?}");

    daemons[0].owner().approve(&id);
    assert_eq!(waiting.answer().assert(Verdict::Allow, Cause::Approved).approval_id, id);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_daemon_tells_each_channel_and_another_takes_over() {
    let (database, slack, receiver) = (Database::start(), Slack::start(), Receiver::start());
    let policy = slack::policy(&slack, "").replace("['team']", "['team', 'hook']") + &receiver.channel("hook");
    let mut daemons = Vec::from(start(&database.url(), &policy, [&[]; 3]));
    for round in 0..2 {
        let waiting = daemons[0].hold(&call("ship").args(json!({"round": round})));
        let id = daemons[1].owner().next_pending();
        let card = slack.card(&id, "ship");
        slack.expect_open(&[round]);
        slack.click("U0SUPPORT", &card, "approve");
        waiting.answer().assert(Verdict::Allow, Cause::Approved);
        receiver.accepted("ended", &id);
        wait_until("an empty outbox", || database.query("SELECT count(*) FROM askfirst_outbox") == "0");
        assert_eq!(receiver.kinds(&id), ["requested", "ended"]);
        assert_eq!(slack.calls("chat.postMessage").len(), round + 1);
        daemons.retain(|daemon| !daemon.log().contains("now handles the Slack connection"));
        assert_eq!(daemons.len(), 2 - round);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_connection_that_the_database_refuses_takes_no_other_down() {
    let database = Database::start();
    database.query("CREATE ROLE single LOGIN CONNECTION LIMIT 1; GRANT ALL ON SCHEMA public TO single");
    let [daemon] = start(&database.url().replace("gate@", "single@"), &budget(20), [&["--database-connections", "3"]]);
    assert_eq!(daemon.race(super::refunds(40)), 20);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_lines_that_a_dead_daemon_left_are_logged_by_another() {
    let database = Database::start();
    let [daemon] = start(&database.url(), POLICY, [&[]]);
    let line = json!({"event": "vote", "approval_id": "a", "event_id": "left"}).to_string();
    let body = json!({"id": "left", "log_id": "dead", "settled": {"after": 9, "turn": 1, "unix_ms": 0}, "json": line});
    database.query(&format!(
        "INSERT INTO askfirst_audit_lines (namespace, id, log_id, create_time, body)
         VALUES ('default', 'left', 'dead', 0, '{body}')"
    ));
    wait_until("the line is taken", || database.query("SELECT count(*) FROM askfirst_audit_lines").trim() == "0");
    assert_eq!(daemon.audit("vote").len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn ended_approvals_are_bounded_and_those_that_nobody_answered_go_first() {
    let database = Database::start();
    let [daemon] = start(&database.url(), POLICY, [&["--max-ended-size", "1MiB"]]);
    let (owner, large) = (daemon.owner(), |n| call("ship").args(json!({"n": n, "text": "x".repeat(300_000)})));
    let answered = owner.refuse(&daemon.ask(&large(0)), "").id;
    daemon.check(&large(0));
    let ids: Vec<_> = (1..6).map(|n| daemon.ask(&large(n))).collect();
    daemon.sandbox.run(&["clear", "--addr", &daemon.address, "--session", ""]).assert_exit(0);

    wait_until("the oldest is dropped", || owner.get(&ids[0]).is_err());
    assert_eq!(Vec::from_iter(ids.iter().map(|id| owner.get(id).is_ok())), [false, false, false, true, true]);
    assert_eq!(owner.state(&answered), ApprovalState::Refused);
}
