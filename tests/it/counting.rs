//! `max_actions`: the calls that a session may make without a person.

use crate::support::*;

fn limited_to(max: u32) -> String {
    format!("max_actions = {max}\n{POLICY}")
}

fn lookup(number: u32) -> Call {
    call("lookup").args(json!({"n": number}))
}

#[test]
fn sixty_four_concurrent_calls_under_a_limit_of_ten_give_ten_allows() {
    let daemon = Daemon::start(limited_to(10));
    for (session, distinct_calls) in [("distinct", 64_u32), ("identical", 1)] {
        let send = |number: u32| daemon.send(tonic::Request::new(lookup(number % distinct_calls).session(session)));
        let in_flight: Vec<_> = (0..64).map(send).collect();
        let verdicts: Vec<_> = in_flight.into_iter().map(|call| call.answer().verdict()).collect();
        let count = |wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count();
        assert_eq!((count(Verdict::Allow), count(Verdict::Pending)), (10, 54), "{session}");
    }
}

#[test]
fn each_session_of_each_agent_counts_its_own_allowed_calls() {
    assert_judged(
        format!("{}[agents.scout]\nmax_actions = 1", limited_to(2)),
        r#"allow   lookup session=a
        deny       shred  session=a
        ask        ship   session=a
        allow      lookup session=a
        ask:limit  lookup session=a
        deny       shred  session=a
        allow      lookup session=b
        allow      lookup session=a agent=other
        allow      lookup session=a agent=scout
        ask:limit  lookup session=a agent=scout
        # Those who name no session share one.
        allow      lookup user=support
        allow      lookup user=treasury
        ask:limit  lookup"#,
    );
}

#[test]
fn a_limit_of_zero_asks_from_the_first_call() {
    assert_judged(limited_to(0), "ask:limit lookup\ndeny shred");
}

#[test]
fn collecting_the_limits_approval_starts_the_count_again() {
    let daemon = Daemon::start(limited_to(2));
    assert_eq!([1, 2].map(|n| daemon.verdict(&lookup(n))), [Verdict::Allow; 2]);
    let id = daemon.check(&lookup(3)).assert(Verdict::Pending, Cause::Limit).approval_id;
    daemon.owner().approve(&id);
    // Not collected yet, so the count stands.
    daemon.check(&lookup(4)).assert(Verdict::Pending, Cause::Limit);

    daemon.check(&lookup(3)).assert(Verdict::Allow, Cause::Approved);
    assert_eq!([5, 6, 7].map(|n| daemon.verdict(&lookup(n))), [Verdict::Allow, Verdict::Allow, Verdict::Pending]);
}

#[test]
fn a_call_approved_for_another_reason_neither_counts_nor_resets() {
    let daemon = Daemon::start(limited_to(2));
    assert_eq!(daemon.verdict(&lookup(1)), Verdict::Allow);
    daemon.owner().approve(&daemon.ask(&call("ship")));
    daemon.check(&call("ship")).assert(Verdict::Allow, Cause::Approved);
    assert_eq!([2, 3].map(|n| daemon.verdict(&lookup(n))), [Verdict::Allow, Verdict::Pending]);
}

#[test]
fn polling_never_outruns_a_refusal() {
    let daemon = Daemon::start(limited_to(1));
    let owner = daemon.owner();
    assert_eq!(daemon.verdict(&lookup(0)), Verdict::Allow);
    let [approved, refused, open] = [1, 2, 3].map(|n| daemon.ask(&lookup(n)));
    owner.approve(&approved);
    owner.refuse(&refused, "");
    daemon.check(&lookup(1)).assert(Verdict::Allow, Cause::Approved);

    // The count has room again, but each call's own approval comes first.
    daemon.check(&lookup(2)).assert(Verdict::Deny, Cause::Refused);
    assert_eq!(daemon.ask(&lookup(3)), open);
    daemon.check(&lookup(4)).assert(Verdict::Allow, Cause::AllowedTool);
}
