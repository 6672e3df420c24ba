//! `[[rewrite]]`: only what will really run is judged, shown and returned.

use crate::support::*;

const SAFE: &str = "[[rewrite]]
id = 'safe-folder'
tools = ['save']
confine = { path = '/tmp/safe' }
set = { options.overwrite = false }
remove = ['mode']
";

fn save(path: &str) -> Call {
    call("save").args(json!({"path": path}))
}

fn saved(path: &str) -> Value {
    json!({"path": path, "options": {"overwrite": false}})
}

#[track_caller]
fn assert_runs(daemon: &Daemon, call: &Call, cause: Cause, arguments: Value) {
    assert_eq!(parsed(&daemon.check(call).assert(Verdict::AllowChanged, cause).arguments_json), arguments);
}

#[test]
fn confine_keeps_every_path_inside() {
    let daemon = Daemon::start(format!("allowed_tools = ['save']\n{SAFE}"));
    for (cwd, path, confined) in [
        ("", "/etc/passwd", "/tmp/safe/etc/passwd"),
        ("", "../../a", "/tmp/safe/a"),
        ("", "/tmp/safe/../../etc/a", "/tmp/safe/etc/a"),
        ("", "/tmp/safe/.. /a", "/tmp/safe/tmp/a"),
        ("", "/tmp/safer/a", "/tmp/safe/tmp/safer/a"),
        ("", "~/a", "/tmp/safe/~/a"),
        ("", "/tmp/safe/a", "/tmp/safe/a"),
        ("/tmp/safe/in", "../a", "/tmp/safe/a"),
        ("/srv", "a/", "/tmp/safe/a/"),
    ] {
        assert_runs(&daemon, &save(path).but(|call| call.cwd = cwd.into()), Cause::AllowedTool, saved(confined));
    }
    daemon.check(&call("save").args(saved("/tmp/safe/a"))).assert(Verdict::Allow, Cause::AllowedTool);
    for odd in [json!({"path": "..\\a"}), json!({"path": "a\0"}), json!({"path": {"a": 1}}), json!({"options": "x"})] {
        assert_eq!(daemon.check(&call("save").args(odd)).assert(Verdict::Deny, Cause::Rule).rule_ids, ["safe-folder"]);
    }
}

#[test]
fn changes_reach_every_letter_case_and_are_logged() {
    let daemon = Daemon::start(format!("allowed_tools = ['save']\n{SAFE}"));
    let sent = json!({"Path": ["/a", "/b"], "MODE": 7, "mode": 7, "options": {"Overwrite": true, "sync": true}});
    let options = json!({"Overwrite": false, "overwrite": false, "sync": true});
    let running = json!({"Path": ["/tmp/safe/a", "/tmp/safe/b"], "options": options});
    assert_runs(&daemon, &call("save").args(sent), Cause::AllowedTool, running);
    assert_mentions(&daemon.audit("decision")[0].to_string(), &["safe-folder", "\"/a\"", "/tmp/safe/a"]);
    assert_eq!(daemon.describe("", &[]).duties, [pb::Duty::ApplyChangedArguments as i32]);
}

#[test]
fn rules_and_limits_judge_the_rewritten_call() {
    assert_judged(
        "autonomy = 'full'\ntools.save.args.path = 'write'
        rule = [{ id = 'kept', effect = 'deny', write = ['/etc/**', '/tmp/safe/keys/**'] }]
        limit = [{ id = 'budget', tools = ['pay'], sum = 'amount', max = 20 }]
        rewrite = [
            { id = 'safe', tools = ['save'], confine.path = '/tmp/safe' },
            { id = 'flat', tools = ['pay'], set.amount = 15 },
        ]",
        r#"allow  save {"path": "/etc/a"}
        deny:rule save {"path": "/keys/a"}
        allow     pay  {"amount": 999}
        ask:limit pay  {"amount": 1}"#,
    );
}

#[test]
fn rewrites_that_disagree_deny() {
    assert_judged(
        "autonomy = 'full'\nrewrite = [
            { id = 'dry', tools = ['*'], set.options.dry = true },
            { id = 'same', tools = ['same'], set.options.dry = true },
            { id = 'wet', tools = ['wet'], set.Options.dry = false },
            { id = 'bare', tools = ['bare'], remove = ['options'] },
        ]",
        "allow same\ndeny:rule wet\ndeny:rule bare",
    );
}

#[test]
fn an_approval_shows_and_returns_the_rewritten_call_and_an_edit_is_rewritten_too() {
    let daemon = Daemon::start(SAFE);
    let (owner, sent) = (daemon.owner(), save("/etc/a"));
    assert_eq!(parsed(&owner.approve(&daemon.ask(&sent)).effective_arguments_json), saved("/tmp/safe/etc/a"));
    assert_runs(&daemon, &sent, Cause::Approved, saved("/tmp/safe/etc/a"));

    owner.cast(yes(&daemon.ask(&sent)).values(json!({"path": "/etc/b", "mode": 7, "options": null})));
    assert_runs(&daemon, &sent, Cause::Approved, saved("/tmp/safe/etc/b"));
}

#[test]
fn a_grant_returns_the_rewritten_call() {
    let daemon = Daemon::start(SAFE);
    daemon.owner().cast(yes(&daemon.ask(&save("/a"))).remember(Terms::EXACT));
    for cause in [Cause::Approved, Cause::Grant] {
        assert_runs(&daemon, &save("/a"), cause, saved("/tmp/safe/a"));
    }
    daemon.owner().grant(&save("/b"), Terms::TOOL);
    assert_runs(&daemon, &save("/c"), Cause::Grant, saved("/tmp/safe/c"));
}

#[test]
fn no_yes_outlives_the_rewrite_that_its_reviewer_saw() {
    let daemon = Daemon::start(SAFE);
    let [approved, remembered, planned] = ["/a", "/b", "/c"].map(save);
    daemon.owner().approve(&daemon.ask(&approved));
    daemon.owner().cast(yes(&daemon.ask(&remembered)).remember(Terms::EXACT));
    daemon.agree_on(&plan_of([&planned]));
    daemon.reload("version = 1");
    for call in [approved, remembered, planned] {
        daemon.ask(&call);
    }
}

#[test]
fn an_open_argument_cannot_shed_a_rewrite_that_the_plan_showed() {
    let daemon =
        Daemon::start("rewrite = [{ id = 'dry', tools = ['wipe'], args.env = { equals = 'live' }, set.dry = true }]");
    let mut plan = plan_of([&call("wipe")]);
    plan.steps[0].open_arguments.push("env".into());
    daemon.agree_on(&plan);
    daemon.ask(&call("wipe").args(json!({"env": "backup"})));
    assert_runs(&daemon, &call("wipe").args(json!({"env": "live"})), Cause::Plan, json!({"env": "live", "dry": true}));
}

#[test]
fn the_reviewers_of_a_plan_see_a_steps_rewritten_arguments() {
    let daemon = Daemon::start(SAFE);
    let plan = plan_of([&save("/etc/a")]);
    let id = daemon.propose(&plan);
    assert_eq!(parsed(&daemon.owner().get(&id).unwrap().steps[0].arguments_json), saved("/tmp/safe/etc/a"));
    let show = |flags: &[&str]| daemon.run(&[&["approvals", "show", &id], flags].concat()).assert_exit(0).stdout;
    for shown in [show(&[]), show(&["--json"]), Browser::owner(&daemon).open(&id).text()] {
        assert_mentions(&shown, &["/tmp/safe/etc/a", "overwrite"]);
    }
    daemon.agree_on(&plan);
    assert_runs(&daemon, &save("/etc/a"), Cause::Plan, saved("/tmp/safe/etc/a"));
}

#[test]
fn mistakes_are_refused() {
    let rewrite = |keys: &str| format!("rewrite = [{{ id = 'r', tools = ['a']{keys} }}]");
    assert_refused(&[
        (&rewrite(""), "changes nothing"),
        (&rewrite(", confine.path = 'safe'"), "absolute folder"),
        (&rewrite(", confine.path = '/a/../b'"), "absolute folder"),
        (&rewrite(", set.a = 1, remove = ['a']"), "in two ways"),
        (&rewrite(", set.a = 1, run = ['ls']"), "unknown key"),
        ("rewrite = [{ id = 'r', set.a = 1 }]", "no matcher"),
    ]);
}

#[test]
fn explain_shows_the_arguments_that_were_judged() {
    assert_mentions(&explained(SAFE, "save", r#"{"path": "/a"}"#), &["/tmp/safe/a", "`safe-folder` changed"]);
}
