//! `kill -9` at random moments under mixed load. `KILLS=200 cargo test kills` is the long form.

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
        match random.u8(..4) {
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

#[test]
fn nothing_answered_is_lost_and_no_approval_runs_twice() {
    let limit = format!("id = 'b'\ntools = ['refund']\nsum = 'amount'\nmax = {BUDGET}\neffect = 'deny'");
    let mut daemon = Daemon::start_with(
        format!("allowed_tools = ['lookup', 'refund']\n[[limit]]\n{limit}"),
        &["--audit-file-size=64KiB", "--audit-files=100000"],
    );
    let (told, mut random) = (Mutex::<Told>::default(), fastrand::Rng::with_seed(9));
    for _ in 0..env::var("KILLS").map_or(6, |count| count.parse().unwrap()) {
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
        daemon.run(&["audit", "verify"]).assert_exit(0);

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
