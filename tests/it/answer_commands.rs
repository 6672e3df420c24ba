//! What `approvals approve` and `deny` can say beyond yes and no.

use crate::{
    support::{pb::FieldType, *},
    team::{self, field, listed, put_plan, put_question, run, run_as},
};

#[test]
fn an_edit_reaches_check_which_does_not_exit_zero() {
    let daemon = Daemon::start(team::policy());
    let check = ["ship", r#"{"kg":9,"id":90071992547409930001,"rush":true}"#, "--wait", "0s"];
    daemon.spawn_check(&check).finish().assert_exit(3);
    let id = daemon.owner().next_pending();

    let denied = run(&daemon, &format!(r#"approvals approve {id} --edit {{"kg":500}}"#)).assert_exit(1);
    assert_mentions(&denied.stderr, &[&id, "No crane lifts that."]);
    run(&daemon, &format!(r#"approvals approve {id} --edit {{"kg":2,"rush":null}}"#)).assert_exit(0);
    let printed = daemon.spawn_check(&check).finish().assert_exit(4).stdout;
    assert_mentions(&printed, &["allow_changed", r#"arguments: {"id":90071992547409930001,"kg":2}"#]);
}

#[test]
fn a_result_reaches_check_which_does_not_exit_zero() {
    let daemon = Daemon::start(team::policy());
    let id = daemon.ask(&call("fare"));
    run(&daemon, &format!("approvals approve {id}")).assert_exit(1);
    run(&daemon, &format!(r#"approvals approve {id} --result {{"eur":120.10}}"#)).assert_exit(0);
    let answer: Value = daemon.spawn_check(&["fare", "--json"]).finish().assert_exit(5).stdout.parse().unwrap();
    assert_eq!([answer["verdict"].to_string(), answer["result"].to_string()], [r#""handled""#, r#"{"eur":120.10}"#]);
}

#[test]
fn set_reads_each_value_by_its_fields_type() {
    let daemon = Daemon::start(team::policy());
    let fields = [
        field("code", FieldType::String, &[]),
        field("count", FieldType::Integer, &[]),
        field("sure", FieldType::Boolean, &[]),
        field("zones", FieldType::List, &["north", "south", "east"]),
    ];
    let id = put_question(&daemon, "Where to?", &fields).approval_id;
    assert_mentions(&run(&daemon, "approvals list").stdout, &["question", "Where to?"]);
    assert_eq!(listed(&daemon, "approvals list")[0]["fields"][1]["type"], "integer");

    for (flags, complaint) in [
        ("--set count=1.5", "whole number"),
        ("--set zones=west", "`north`"),
        ("--set colour=red", "`colour`"),
        ("--set code=a --set code=b", "twice"),
        ("--set code=a", "count"),
        ("--edit {}", "--set"),
    ] {
        assert_mentions(&run(&daemon, &format!("approvals approve {id} {flags}")).assert_exit(1).stderr, &[complaint]);
    }
    let flags = "--set code=12 --set count=12 --set sure=no --set zones=north --set zones=east";
    run(&daemon, &format!("approvals approve {id} {flags}")).assert_exit(0);
    assert_eq!(
        put_question(&daemon, "Where to?", &fields).answers_json.parse::<Value>().unwrap(),
        json!({"code": "12", "count": 12, "sure": false, "zones": ["north", "east"]})
    );
}

#[test]
fn values_fill_in_fields_and_never_edit() {
    let daemon = Daemon::start(team::policy());
    let [book, ship] = ["book", "ship"].map(|tool| daemon.ask(&call(tool)));
    let answered = run(&daemon, &format!(r#"approvals approve {ship} {book} --values {{"passenger":"P1"}}"#));
    assert_mentions(&answered.assert_exit(1).stderr, &[&ship, "--edit"]);
    assert_eq!(daemon.check(&call("book")).arguments_json, r#"{"passenger":"P1"}"#);
    assert_eq!(daemon.ask(&call("ship")), ship);
}

#[test]
fn flags_that_would_be_ignored_or_too_wide_approve_nothing() {
    let daemon = Daemon::start(team::policy());
    let id = daemon.ask(&call("ship").agent("scout"));
    for flags in [
        &[&id, "--edit", ""][..],
        &[&id, "--edit", "[]"],
        &[&id, "--result", ""],
        &[&id, "--uses", "2"],
        &[&id, "--any-session"],
        &[&id, "--remember", "call", "--uses", "0"],
        &[&id, "--remember", "call", "--for", "0s"],
        &[&id, "--agent", "other"],
        &[&id, "--all", "--yes"],
        &["--all"],
        &["--all", "--agent", ""],
        &["--agent", "scout"],
        &[],
    ] {
        assert_ne!(daemon.run(&[&["approvals", "approve"], flags].concat()).code, Some(0), "{flags:?}");
        assert_eq!(daemon.owner().state(&id), ApprovalState::Pending, "{flags:?}");
    }
}

#[test]
fn all_answers_what_its_filter_names_and_state_all_lists_everything() {
    let daemon = Daemon::start(team::policy());
    let ids = [("ship", "scout"), ("sort", "clerk"), ("deploy", "scout"), ("pack", "scout")]
        .map(|(tool, agent)| daemon.ask(&call(tool).agent(agent)));
    run(&daemon, "approvals approve --all --agent scout").assert_exit(0);
    run(&daemon, "approvals deny --all --yes").assert_exit(0);

    let all = listed(&daemon, "approvals list --state all");
    assert_eq!(all.iter().map(|it| it["id"].as_str().unwrap()).collect::<Vec<_>>(), ids);
    assert_eq!(all.iter().map(|it| &it["state"]).collect::<Vec<_>>(), ["approved", "refused", "pending", "approved"]);
}

#[test]
fn a_second_voter_must_name_the_revision_that_an_edit_made() {
    let daemon = Daemon::start(team::policy());
    let deploy = call("deploy").args(json!({"to": "prod"}));
    let id = daemon.ask(&deploy);
    let first = run_as("day", &daemon, &["approvals", "approve", &id, "--edit", r#"{"to":"staging"}"#]);
    assert_mentions(&first.assert_exit(0).stdout, &["pending", "1 more vote"]);

    assert_mentions(&run_as("night", &daemon, &["approvals", "approve", &id]).assert_exit(1).stderr, &["--revision"]);
    let shown = run(&daemon, &format!("approvals show {id}")).stdout;
    assert_mentions(&shown, &["revision 1", r#"to: "prod" → "staging""#, "pair: 2 of ops", "day approved"]);
    run_as("night", &daemon, &["approvals", "approve", &id, "--revision", "1"]).assert_exit(0);
    assert_eq!(daemon.verdict(&deploy), Verdict::AllowChanged);

    let id = daemon.ask(&deploy);
    run_as("day", &daemon, &["approvals", "approve", &id, "--edit", r#"{"to":"staging"}"#]).assert_exit(0);
    run_as("night", &daemon, &["approvals", "deny", &id]).assert_exit(0);
    assert_eq!(daemon.verdict(&deploy), Verdict::Deny);
}

#[test]
fn remember_makes_a_grant_on_the_given_terms() {
    let daemon = Daemon::start(team::policy());
    let id = daemon.ask(&call("ship").session("s1"));
    run(&daemon, &format!("approvals approve {id} --remember tool --any-session --for 10m --uses 1")).assert_exit(0);
    assert_mentions(&run(&daemon, "grants list").stdout, &["any arguments", "any session", "0 of 1", "m "]);

    let other = call("ship").session("s2").args(json!({"kg": 1}));
    daemon.check(&other).assert(Verdict::Allow, Cause::Grant);
    daemon.ask(&other);
}

#[test]
fn a_plan_is_listed_with_its_steps() {
    let daemon = Daemon::start(team::policy());
    let id = put_plan(&daemon, "Move the crate").approval_id;
    assert_mentions(&run(&daemon, "approvals list").stdout, &["Move the crate", "3 steps"]);
    let step = &listed(&daemon, &format!("approvals approve {id}"))[0]["plan"]["steps"][1];
    assert_eq!([&step["tool"], &step["effect"], &step["open_arguments"][0]], ["ship", "ask", "berth"]);
    assert_eq!(put_plan(&daemon, "Move the crate").verdict(), Verdict::Allow);
}
