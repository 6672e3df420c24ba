//! Tools whose values a person fills in, and tools whose work someone else does.

use crate::support::*;

const TRAVEL: &str = "allowed_tools = ['book', 'fare']
    blocked_patterns = ['vault']
    tools.fare = { risk = 'low', external = true }
    tools.book = { risk = 'low', input = [
        { name = 'name', type = 'string', description = 'As in the passport' },
        { name = 'bags', type = 'integer', optional = true },
        { name = 'tip', type = 'number', optional = true },
        { name = 'insured', type = 'boolean', optional = true },
        { name = 'address', type = 'object', optional = true },
        { name = 'seat', type = 'string', optional = true, choices = ['aisle', { label = 'window', description = 'A view' }] },
        { name = 'meals', type = 'list', optional = true, choices = ['lunch', 'dinner'] },
    ] }
";

fn booking() -> Call {
    call("book").args(json!({"flight": "F1", "name": "invented", "bags": 9, "address": {"town": "invented"}}))
}

#[test]
fn a_persons_values_replace_the_models() {
    let daemon = Daemon::start(TRAVEL);
    let owner = daemon.owner();
    let every = json!({"name": "P", "bags": 2, "tip": 1.5, "insured": false, "address": {"zip": "1"}, "seat": "window", "meals": ["lunch", "dinner"]});
    for mut values in [json!({"name": "P"}), every] {
        let waiting = daemon.hold(&booking());
        let id = owner.next_pending();
        let fields = owner.get(&id).unwrap().fields;
        assert_eq!((&*fields[0].description, fields[1].r#type()), ("As in the passport", pb::FieldType::Integer));
        assert_eq!(fields[5].choices[1].description, "A view");

        owner.cast(yes(&id).values(&values));
        let answer = waiting.answer().assert(Verdict::AllowChanged, Cause::Approved);
        values["flight"] = json!("F1");
        assert_eq!(parsed(&answer.arguments_json), values);
    }
}

#[test]
fn values_are_checked_against_their_fields_and_the_policy() {
    let daemon = Daemon::start(TRAVEL);
    let owner = daemon.owner();
    let id = daemon.ask(&booking());
    for (values, cause) in [
        ("", "name"),
        ("{}", "name"),
        (r#"{"name": null}"#, "name"),
        (r#"{"name": 7}"#, "string"),
        (r#"{"name": "P", "bags": 1.5}"#, "bags"),
        (r#"{"name": "P", "bags": "2"}"#, "bags"),
        (r#"{"name": "P", "tip": "1"}"#, "tip"),
        (r#"{"name": "P", "insured": "yes"}"#, "insured"),
        (r#"{"name": "P", "address": []}"#, "address"),
        (r#"{"name": "P", "seat": "Window"}"#, "aisle"),
        (r#"{"name": "P", "meals": "lunch"}"#, "meals"),
        (r#"{"name": "P", "meals": ["lunch", "tea"]}"#, "meals"),
        (r#"{"name": "P", "flight": "F2"}"#, "flight"),
        (r#"{"name": "vault"}"#, "vault"),
    ] {
        owner.assert_turned_down(yes(&id).values(values), Code::InvalidArgument, cause);
    }
    let remembered = yes(&id).values(json!({"name": "P"})).remember(Terms::TOOL);
    owner.assert_turned_down(remembered, Code::InvalidArgument, "remember");
    owner.refuse(&id, "");
    daemon.check(&booking()).assert(Verdict::Deny, Cause::Refused);
}

#[test]
fn external_work_hands_its_result_to_the_agent_once() {
    let mut daemon = Daemon::start(TRAVEL);
    for result in [r#"{"fare": 12345678901234567890.10}"#, r#""sold out""#, "null"] {
        let owner = daemon.owner();
        let id = daemon.ask(&call("fare"));
        assert!(owner.get(&id).unwrap().external);
        for (ballot, cause) in [
            (yes(&id), "result"),
            (yes(&id).result("{"), "result"),
            (yes(&id).result("1").remember(Terms::TOOL), "remember"),
        ] {
            owner.assert_turned_down(ballot, Code::InvalidArgument, cause);
        }
        owner.cast(yes(&id).result(result));
        daemon = daemon.restart();
        let answer = daemon.check(&call("fare")).assert(Verdict::Handled, Cause::Approved);
        assert_eq!(parsed(&answer.result_json), parsed(result));
    }
}

#[test]
fn a_quorum_agrees_on_the_same_values_or_result() {
    let daemon = Daemon::start(format!("approval.quorum = 2\n{TRAVEL}{}", reviewers("desk")));
    type Supply = fn(Ballot, &str) -> Ballot;
    let supply: [(_, Supply, _); 2] = [
        (booking(), |ballot, text| ballot.values(json!({"name": text})), Verdict::AllowChanged),
        (call("fare"), |ballot, text| ballot.result(json!(text)), Verdict::Handled),
    ];
    for (call, supply, verdict) in supply {
        let id = daemon.ask(&call);
        daemon.owner().cast(supply(yes(&id), "first"));
        daemon.reviewer("desk").cast(supply(yes(&id).revision(1), "second"));
        assert_eq!(daemon.ask(&call), id);
        daemon.owner().cast(yes(&id).revision(2));
        let answer = daemon.check(&call).assert(verdict, Cause::Approved);
        assert_mentions(&(answer.arguments_json + &answer.result_json), &["second"]);
    }
}

#[test]
fn a_yes_from_before_a_reload_does_not_stand_in_for_values_or_a_result() {
    let daemon = Daemon::start(POLICY);
    let calls = [booking(), call("fare")];
    let ids = calls.each_ref().map(|call| daemon.owner().approve(&daemon.ask(call)).id);
    daemon.reload(TRAVEL);
    for (call, id) in calls.iter().zip(ids) {
        assert_ne!(daemon.ask(call), id);
    }
}

#[test]
fn work_that_was_done_elsewhere_is_not_run_again_after_a_reload() {
    let daemon = Daemon::start(TRAVEL);
    daemon.owner().cast(yes(&daemon.ask(&call("fare"))).result("1"));
    daemon.reload(POLICY);
    assert_ne!(daemon.verdict(&call("fare")), Verdict::Allow);
}

#[test]
fn with_nobody_there_they_are_denied_however_the_name_is_spelt() {
    assert_judged(
        format!("approval.unattended = 'allow'\n{TRAVEL}"),
        "allow ship\ndeny:unattended book\ndeny:unattended fare\ndeny:unattended FARE\ndeny:unattended air/book",
    );
}
