//! An approval belongs to one exact call, and its outcome is collected once.

use std::collections::BTreeSet;

use crate::support::*;

fn shipment() -> Call {
    call("ship").args(json!({"crate": "c1", "kg": 12})).agent("scout").session("s1")
}

#[test]
fn a_waiting_call_goes_on_when_a_person_approves() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let waiting = daemon.hold(&shipment());
    let id = owner.next_pending();
    assert!(!waiting.is_answered());

    owner.approve(&id);
    assert_eq!(waiting.answer().assert(Verdict::Allow, Cause::Approved).approval_id, id);
    assert!(owner.get(&id).unwrap().collect_time.is_some());
}

#[test]
fn sending_a_call_again_joins_its_approval_and_a_yes_is_collected_once() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let id = daemon.ask(&shipment());
    assert_eq!(daemon.ask(&shipment()), id);
    assert_eq!(owner.pending(), [id.as_str()]);

    assert_eq!(owner.approve(&id).collect_time, None);
    daemon.check(&shipment()).assert(Verdict::Allow, Cause::Approved);
    assert_ne!(daemon.ask(&shipment()), id);
}

#[test]
fn a_call_that_differs_in_anything_that_matters_is_another_question() {
    let daemon = Daemon::start("tools.'dock/ship' = { risk = 'high', args = { label = 'read' } }");
    let approved = shipment().but(|call| {
        call.user = "support".into();
        call.server = "dock".into();
        call.cwd = "/srv/app".into();
        call.workspace = "/srv".into();
        call.home = "/home/scout".into();
        call.context.insert("site".into(), "north".into());
    });
    let id = daemon.ask(&approved);
    daemon.owner().approve(&id);

    let changes: &[fn(&mut Call)] = &[
        |call| call.tool = "Ship".into(),
        |call| call.agent = "novice".into(),
        |call| call.session = "s2".into(),
        |call| call.user = "treasury".into(),
        |call| call.server = "yard".into(),
        |call| call.cwd = "/srv/other".into(),
        |call| call.workspace = "/srv/app".into(),
        |call| call.home = "/root".into(),
        |call| call.context = [("site".into(), "south".into())].into(),
        |call| call.context = [("siten".into(), "orth".into())].into(),
        |call| call.context.clear(),
        |call| (call.agent, call.session) = ("scouts".into(), "1".into()),
        |call| call.arguments_json = r#"{"crate": "c2", "kg": 12}"#.into(),
        |call| call.arguments_json = r#"{"crate": "c1 ", "kg": 12}"#.into(),
        |call| call.arguments_json = r#"{"crate": "c1", "kg": "12"}"#.into(),
        |call| call.arguments_json = r#"{"crate": "c1", "kg": 12, "rush": null}"#.into(),
    ];
    let mut ids = BTreeSet::from([id]);
    for other in changes.iter().map(|change| approved.but(change)) {
        assert!(ids.insert(daemon.ask(&other)), "{other:?} joined another call's approval");
    }
    daemon.check(&approved).assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn key_order_white_space_and_what_is_only_logged_make_no_difference() {
    let daemon = Daemon::start(POLICY);
    let first = call("ship").args(r#"{"to":{"port":"north","bay":4},"crates":[1,2]}"#);
    let again = call("ship").args("{ \"crates\": [1, 2],\n\t\"to\": {\"bay\": 4, \"port\": \"north\"} }").but(|call| {
        call.call_id = "retry-2".into();
        call.note = "Trying again.".into();
    });
    let id = daemon.ask(&first);
    assert_eq!(daemon.ask(&again), id);
    assert_ne!(daemon.ask(&call("ship").args(r#"{"to":{"port":"north","bay":4},"crates":[2,1]}"#)), id);
    assert_eq!(daemon.ask(&call("sort")), daemon.ask(&call("sort").args("{}")));
}

#[test]
fn large_numbers_are_told_apart_and_shown_whole() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let with_id = |number: &str| call("ship").args(format!(r#"{{"id": {number}}}"#));
    for (approved, neighbour) in [
        ("9007199254740993", "9007199254740992"),
        ("123456789012345678901234567891", "123456789012345678901234567890"),
        ("0.10000000000000000001", "0.1"),
    ] {
        let approval = owner.approve(&daemon.ask(&with_id(approved)));
        assert_mentions(&approval.effective_arguments_json, &[approved]);
        assert_ne!(daemon.ask(&with_id(neighbour)), approval.id);
        assert_eq!(daemon.verdict(&with_id(approved)), Verdict::Allow);
    }
}

#[test]
fn two_calls_of_one_turn_get_their_own_answers() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let calls =
        ["c1", "c2", "c3"].map(|name| call("ship").args(json!({"crate": name})).but(|c| c.call_id = "1".into()));
    let [approved, refused, open] = calls.each_ref().map(|call| daemon.ask(call));
    owner.approve(&approved);
    owner.refuse(&refused, "");

    assert_eq!(calls.each_ref().map(|call| daemon.verdict(call)), [Verdict::Allow, Verdict::Deny, Verdict::Pending]);
    assert_eq!(owner.pending(), [open]);
}

#[test]
fn one_approval_lets_one_of_sixteen_waiting_calls_through() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let waiting: Vec<_> = (0..16).map(|_| daemon.hold(&shipment())).collect();
    let id = owner.next_pending();
    owner.approve(&id);

    // The other fifteen put a new question, and refusing it lets them go.
    wait_until("every call is answered", || {
        for id in owner.pending() {
            owner.refuse(&id, "Once is enough.");
        }
        waiting.iter().all(Waiting::is_answered)
    });
    let (allowed, others): (Vec<_>, Vec<_>) =
        waiting.into_iter().map(Waiting::answer).partition(|answer| answer.verdict() == Verdict::Allow);
    assert_eq!(allowed.iter().map(|answer| &answer.approval_id).collect::<Vec<_>>(), [&id]);
    for answer in others {
        assert_ne!(answer.assert(Verdict::Deny, Cause::Refused).approval_id, id);
    }
}

#[test]
fn a_refusal_goes_to_all_who_wait_and_then_is_spent() {
    let daemon = Daemon::start_with(POLICY, &["--max-waiting", "3"]);
    let id = daemon.ask(&shipment());
    let waiting = fill_waiting_room(&daemon, 3);
    daemon.owner().refuse(&id, "The port is closed.");

    for answer in waiting.into_iter().map(Waiting::answer) {
        assert_mentions(&answer.assert(Verdict::Deny, Cause::Refused).reason, &["The port is closed."]);
    }
    assert_ne!(daemon.ask(&shipment()), id);
}

/// Sends one call more than `--max-waiting`. Once it has been answered, the others are known to be waiting.
fn fill_waiting_room(daemon: &Daemon, seats: usize) -> Vec<Waiting> {
    let mut calls: Vec<_> = (0..=seats).map(|_| daemon.hold(&shipment())).collect();
    let extra = eventually(|| calls.iter().position(Waiting::is_answered).ok_or_else(|| "all calls wait".to_owned()));
    assert_eq!(calls.remove(extra).answer().verdict(), Verdict::Pending);
    calls
}

#[test]
fn a_refusal_that_nobody_waits_for_goes_to_the_next_to_ask() {
    let daemon = Daemon::start(POLICY);
    let id = daemon.ask(&shipment());
    daemon.owner().refuse(&id, "Use the train.");

    let answer = daemon.check(&shipment()).assert(Verdict::Deny, Cause::Refused);
    assert_eq!(answer.approval_id, id);
    assert_mentions(&answer.reason, &["Use the train."]);
    assert_ne!(daemon.ask(&shipment()), id);
}

#[test]
fn a_caller_that_has_gone_collects_nothing() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let waiting = daemon.hold(&shipment());
    let id = owner.next_pending();
    waiting.hang_up();
    // This follows the cancellation down the same connection.
    assert_eq!(daemon.ask(&shipment()), id);

    owner.approve(&id);
    assert_eq!(daemon.check(&shipment()).assert(Verdict::Allow, Cause::Approved).approval_id, id);
}

#[test]
fn a_caller_that_was_killed_collects_nothing() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let mut caller = daemon.spawn_check(&["ship"]);
    let id = owner.next_pending();
    caller.kill9();
    assert_eq!(daemon.ask(&call("ship")), id);

    owner.approve(&id);
    daemon.check(&call("ship")).assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn collecting_judges_the_call_again_under_the_policy_of_that_moment() {
    let heavy = "[[rule]]\nid = 'heavy'\neffect = 'ask'\nargs.kg = { gt = 10 }\n";
    let daemon = Daemon::start(heavy);
    let owner = daemon.owner();
    let tools = ["unchanged", "now_denied", "now_allowed", "now_suspect"];
    let [unchanged, denied, allowed, suspect] = tools.map(|tool| shipment().but(|call| call.tool = tool.into()));
    let [.., first] = [&unchanged, &denied, &suspect].map(|call| owner.approve(&daemon.ask(call)).id);
    owner.refuse(&daemon.ask(&allowed), "");

    daemon.reload(&format!(
        "blocked_tools = ['now_denied']
        allowed_tools = ['now_allowed']
        {heavy}unless = {{ tools = ['now_allowed'] }}
        [[rule]]
        id = 'customs'
        effect = 'ask'
        tools = ['now_suspect']
        reason = 'Customs must see it.'"
    ));
    daemon.check(&unchanged).assert(Verdict::Allow, Cause::Approved);
    daemon.check(&denied).assert(Verdict::Deny, Cause::BlockedTool);
    daemon.check(&allowed).assert(Verdict::Allow, Cause::AllowedTool);

    // Nobody was shown the new reason to ask.
    let second = daemon.ask(&suspect);
    assert_ne!(second, first);
    assert_mentions(&owner.approve(&second).reason, &["Customs must see it."]);
    daemon.check(&suspect).assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn a_deny_that_arrives_while_a_call_waits_wins() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let waiting = daemon.hold(&shipment());
    let id = owner.next_pending();
    daemon.reload("blocked_tools = ['ship']");

    // The daemon may turn the vote down, or take it and deny at collection.
    let _ = owner.vote(&id, true, "");
    waiting.answer().assert(Verdict::Deny, Cause::BlockedTool);
}

#[test]
fn an_agent_may_ask_for_approval_of_an_allowed_call() {
    let daemon = Daemon::start(POLICY);
    let careful = call("lookup").but(|call| call.require_approval = true);
    let id = daemon.check(&careful).assert(Verdict::Pending, Cause::Requested).approval_id;
    daemon.owner().approve(&id);
    daemon.check(&careful).assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn unattended_answers_every_ask_at_once_and_no_deny() {
    for (setting, verdict) in [("deny", Verdict::Deny), ("allow", Verdict::Allow)] {
        let daemon = Daemon::start(format!("{POLICY}[approval]\nunattended = '{setting}'"));
        daemon.hold(&shipment()).answer().assert(verdict, Cause::Unattended);
        daemon.check(&call("lookup")).assert(Verdict::Allow, Cause::AllowedTool);
        daemon.check(&call("shred")).assert(Verdict::Deny, Cause::BlockedTool);
        assert!(daemon.owner().pending().is_empty());
    }
}

#[test]
fn folders_are_part_of_a_call_only_if_its_tool_has_a_typed_path_or_command() {
    let typed = |name| format!("tools.{name} = {{ risk = 'high', args = {{ path = 'write' }} }}");
    let daemon = Daemon::start(typed("save"));
    let in_folder = |tool, folder: &str| call(tool).args(json!({"path": "a"})).but(|it| it.cwd = folder.into());
    for (tool, elsewhere) in [("refund", Verdict::Allow), ("save", Verdict::Pending)] {
        daemon.owner().approve(&daemon.ask(&in_folder(tool, "/srv/one")));
        assert_eq!(daemon.verdict(&in_folder(tool, "/srv/two")), elsewhere);
    }
    assert_eq!(daemon.verdict(&in_folder("refund", "/srv/one")), Verdict::Pending);

    // The yes to `save` is still bound to its folder, as every one from 0.1.0 is.
    daemon.reload(&typed("other"));
    assert_eq!(daemon.verdict(&in_folder("save", "/srv/one")), Verdict::Allow);
    assert_eq!(daemon.verdict(&in_folder("save", "/srv/one")), Verdict::Pending);
}
