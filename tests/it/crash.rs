//! `kill -9` loses nothing that was answered, and repeats nothing.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_yes_survives_a_kill_at_each_step_and_is_collected_once() {
    let ship = call("ship").args(r#"{"id": 9007199254740993}"#).agent("scout").session("s1");
    let daemon = Daemon::start(POLICY);
    let id = daemon.ask(&ship);
    let asked = daemon.owner().get(&id).unwrap();

    let daemon = daemon.restart();
    assert_eq!(daemon.owner().get(&id).unwrap(), asked);
    assert_eq!(daemon.ask(&ship), id);
    let approved = daemon.owner().approve(&id);

    let daemon = daemon.restart();
    assert_eq!(daemon.owner().get(&id).unwrap(), approved);
    assert_eq!(daemon.check(&ship).assert(Verdict::Allow, Cause::Approved).approval_id, id);

    let daemon = daemon.restart();
    assert_ne!(daemon.ask(&ship), id);
    assert_eq!(daemon.audit("vote").len(), 1);
    assert_eq!(daemon.audit("decision").iter().filter(|line| line["verdict"] == "allow").count(), 1);
}

#[test]
fn a_no_survives_a_kill_and_is_delivered_once() {
    let daemon = Daemon::start(POLICY);
    let id = daemon.owner().refuse(&daemon.ask(&call("ship")), "Too heavy.").id;

    let daemon = daemon.restart();
    assert_mentions(&daemon.check(&call("ship")).assert(Verdict::Deny, Cause::Refused).reason, &["Too heavy."]);
    assert_ne!(daemon.restart().ask(&call("ship")), id);
}

#[test]
fn a_call_that_was_waiting_gets_an_error_and_resumes_by_asking_again() {
    let daemon = Daemon::start(POLICY);
    let cut_off = daemon.hold(&call("ship"));
    let id = daemon.owner().next_pending();
    let sandbox = daemon.kill9();
    cut_off.result().unwrap_err();

    let daemon = Daemon::start(sandbox);
    let resumed = daemon.hold(&call("ship"));
    daemon.owner().approve(&id);
    assert_eq!(resumed.answer().assert(Verdict::Allow, Cause::Approved).approval_id, id);
}

#[test]
fn counts_survive_a_kill() {
    let daemon = Daemon::start(format!("max_actions = 3\n{POLICY}"));
    let lookup = call("lookup");
    assert_eq!([daemon.verdict(&lookup), daemon.verdict(&lookup)], [Verdict::Allow; 2]);

    let daemon = daemon.restart();
    assert_eq!([daemon.verdict(&lookup), daemon.verdict(&lookup)], [Verdict::Allow, Verdict::Pending]);
}

#[test]
fn a_kill_amid_collections_lets_no_call_run_twice() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let calls: Vec<_> = (0..24).map(|number| call("ship").args(json!({"n": number}))).collect();
    for call in &calls {
        owner.approve(&daemon.ask(call));
    }
    let mut in_flight: Vec<_> = calls.iter().map(|call| daemon.send(tonic::Request::new(call.clone()))).collect();
    let mut results = vec![in_flight.remove(0).result()];
    let sandbox = daemon.kill9();
    results.extend(in_flight.into_iter().map(Waiting::result));

    let daemon = Daemon::start(sandbox);
    let audit = daemon.audit_text();
    assert!(results[0].is_ok());
    for (call, answer) in calls.iter().zip(results).filter_map(|(call, result)| Some((call, result.ok()?))) {
        let answer = answer.assert(Verdict::Allow, Cause::Approved);
        assert_mentions(&audit, &[&answer.decision_id]);
        assert_ne!(daemon.ask(call), answer.approval_id);
    }
}

#[test]
fn a_graceful_stop_tells_waiting_calls_to_ask_again() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut daemon = Daemon::start(POLICY);
        let owner = daemon.owner();
        let mut watch = owner.watch().unwrap();
        let waiting = daemon.hold(&call("ship"));
        let id = watch().id;

        // The open watch must not hold the daemon up.
        daemon.process.signal(signal);
        let answer = waiting.answer();
        assert_eq!((answer.verdict(), &answer.approval_id), (Verdict::Pending, &id));
        daemon.process.finish().assert_exit(0);
        assert_eq!(daemon.restart().ask(&call("ship")), id);
    }
}
