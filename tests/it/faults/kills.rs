//! `kill -9` at random moments under mixed load, with callers that hang up. `KILLS=1000 cargo test kills` is the long form.

use std::{collections::HashSet, env, thread, time::Duration};

use parking_lot::Mutex;
use rustix::process::Signal;
use tonic::Status;

use crate::support::*;

const BUDGET: u64 = 1_000_000_000;

/// What callers have been told.
#[derive(Default)]
struct Told {
    decisions: Vec<String>,
    refunded: u64,
    asks: Vec<(String, Call)>,
    votes: Vec<(String, bool)>,
    /// Over all rounds.
    ran: HashSet<String>,
}

fn check(daemon: &Daemon, call: &Call, told: &Mutex<Told>) -> Result<Answer, Status> {
    let answer = daemon.try_check(call)?;
    let mut told = told.lock();
    told.decisions.push(answer.decision_id.clone());
    if call.tool == "ship" && answer.verdict() == Verdict::Allow {
        assert!(told.ran.insert(answer.approval_id.clone()), "it ran twice: {answer:?}");
    }
    Ok(answer)
}

fn refund(amount: u64) -> Call {
    call("refund").args(json!({"amount": amount}))
}

/// Until the daemon is gone.
fn work(daemon: &Daemon, owner: &Reviewer, told: &Mutex<Told>, mut random: fastrand::Rng) -> Result<(), Status> {
    loop {
        match random.u8(..5) {
            4 => {
                let abandoned = daemon.hold(&call("pack").session(&random.u64(..).to_string()));
                thread::sleep(Duration::from_micros(random.u64(..5000)));
                abandoned.abandon();
            }
            0 => _ = check(daemon, &call("lookup"), told)?,
            1 => {
                let ship = call("ship").session(&random.u64(..).to_string());
                let (id, approves) = (check(daemon, &ship, told)?.approval_id, random.u8(..4) > 0);
                told.lock().asks.push((id.clone(), ship.clone()));
                owner.vote(&id, approves, "")?;
                told.lock().votes.push((id, approves));
                check(daemon, &ship, told)?;
            }
            _ => {
                assert_eq!(check(daemon, &refund(1), told)?.verdict(), Verdict::Allow);
                told.lock().refunded += 1;
            }
        }
    }
}

#[track_caller]
fn assert_each_approval_opens_once(daemon: &Daemon) {
    let openings = daemon.audit("approval").into_iter().filter(|line| line.get("call").is_some());
    let mut opened: Vec<_> = openings.map(|line| line["approval_id"].as_str().unwrap().to_owned()).collect();
    let mut stored = Vec::new();
    for state in [ApprovalState::Pending, ApprovalState::Approved, ApprovalState::Refused] {
        let mut request = pb::ListApprovalsRequest { state: state.into(), page_size: 1000, ..Default::default() };
        loop {
            let page = daemon.owner().list(request.clone()).unwrap();
            stored.extend(page.approvals.into_iter().map(|approval| approval.id));
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
    }
    opened.sort();
    stored.sort();
    assert_eq!(opened, stored);
}

#[test]
fn a_caller_that_hangs_up_leaves_no_approval_unlogged_or_unannounced() {
    let daemon = Daemon::start(POLICY);
    let (owner, mut random) = (daemon.owner(), fastrand::Rng::with_seed(4));
    let mut watch = owner.watch().unwrap();
    for number in 0..200 {
        let abandoned = daemon.hold(&call("pack").session(&number.to_string()));
        thread::sleep(Duration::from_micros(random.u64(..4000)));
        abandoned.abandon();
    }
    let last = daemon.ask(&call("last"));
    let mut unheard: HashSet<_> = owner
        .list(pb::ListApprovalsRequest { page_size: 1000, ..Default::default() })
        .unwrap()
        .approvals
        .into_iter()
        .map(|it| it.id)
        .collect();
    assert!(unheard.contains(&last));
    while !unheard.is_empty() {
        unheard.remove(&watch().id);
    }
    assert_each_approval_opens_once(&daemon.restart());
}

#[test]
fn lines_that_a_crash_kept_from_the_log_are_written_at_the_next_start_and_no_others() {
    let daemon = Daemon::start(POLICY);
    let id = daemon.ask(&call("ship"));
    let (file, mut opening) = (daemon.audit_files().remove(0), daemon.audit("approval").remove(0));
    let sandbox = daemon.kill9();
    // Both lines are stored, as just after their commit. The log has the first.
    let database = rusqlite::Connection::open(sandbox.path("state/askfirst.db")).unwrap();
    let log_id = sandbox.read("state/askfirst.lock");
    opening.as_object_mut().unwrap().retain(|name, _| !["v", "seq", "time", "prev", "hash"].contains(&name.as_str()));
    let lost = json!({"event": "vote", "approval_id": id, "event_id": "lost"});
    for line in [opening, lost] {
        let settled = json!({"after": 1, "turn": 1, "unix_ms": 86_400_000});
        let body = json!({"id": line["event_id"], "log_id": log_id, "settled": settled, "json": line.to_string()});
        let values = [line["event_id"].as_str().unwrap(), &log_id, &body.to_string()];
        database
            .execute("REPLACE INTO audit_lines (id, log_id, create_time, body) VALUES (?, ?, 0, ?)", values)
            .unwrap();
    }
    drop(database);

    let daemon = Daemon::start(sandbox).restart();
    assert_eq!(daemon.audit_files(), [file]);
    assert_eq!((daemon.audit("approval").len(), daemon.audit("vote").len()), (1, 1));
    assert_eq!(daemon.audit("vote")[0]["time"], "1970-01-02T00:00:00.000Z");
    daemon.run(&["audit", "verify"]).assert_exit(0);
}

#[test]
fn nothing_answered_is_lost_and_no_approval_runs_twice() {
    let limit = format!("id = 'b'\ntools = ['refund']\nsum = 'amount'\nmax = {BUDGET}\neffect = 'deny'");
    let mut daemon = Daemon::start_with(
        format!("allowed_tools = ['lookup', 'refund']\napproval.timeout = '1d'\n[[limit]]\n{limit}"),
        &["--audit-file-size=64KiB", "--audit-files=100000"],
    );
    let (told, mut random) = (Mutex::<Told>::default(), fastrand::Rng::with_seed(9));
    let kills: usize = env::var("KILLS").map_or(6, |count| count.parse().unwrap());
    for left in (0..kills).rev() {
        let owner = daemon.owner();
        thread::scope(|scope| {
            for _ in 0..6 {
                let (daemon, owner, told, random) = (&daemon, &owner, &told, random.fork());
                scope.spawn(move || work(daemon, owner, told, random));
            }
            wait_until("a vote", || !told.lock().votes.is_empty());
            thread::sleep(Duration::from_micros(random.u64(..60_000)));
            daemon.process.signal(Signal::KILL);
        });
        daemon.restart_in_place();

        let (audit, owner) = (daemon.audit_text(), daemon.owner());
        let (decisions, asks, votes) = {
            let mut told = told.lock();
            (told.decisions.split_off(0), told.asks.split_off(0), told.votes.split_off(0))
        };
        decisions.iter().for_each(|id| assert!(audit.rfind(id).is_some(), "no line for the decision {id}"));
        for (id, approves) in votes {
            assert!(
                audit.rfind(&format!(r#""event":"vote","approval_id":"{id}""#)).is_some(),
                "no line for the vote {id}"
            );
            assert_eq!(owner.state(&id), if approves { ApprovalState::Approved } else { ApprovalState::Refused });
        }
        // These read the whole log, in which a fault stays, so a long run does them less often.
        if left % kills.div_ceil(10) == 0 {
            daemon.run(&["audit", "verify"]).assert_exit(0);
            assert_each_approval_opens_once(&daemon);
        }
        for (id, ship) in asks {
            owner.get(&id).unwrap();
            check(&daemon, &ship, &told).unwrap();
        }
        let one_too_many = refund(BUDGET - told.lock().refunded + 1);
        daemon.check(&one_too_many).assert(Verdict::Deny, Cause::Limit);
    }
    let told = told.lock();
    assert!(told.refunded > 0 && !told.ran.is_empty());
    println!("{} counts, {} approvals run", told.refunded, told.ran.len());
}
