//! `[[label]]` and `after`: what a session has done bears on what it may do.

use crate::support::*;

const WEB: &str = "allowed_tools = ['crawl', 'mail']
label = [{ name = 'untrusted', tools = ['crawl', 'fetch'] }]
rule = [
    { id = 'no-mail-after-web', effect = 'ask', tools = ['mail'], after = 'untrusted' },
    { id = 'intranet', effect = 'deny', tools = ['crawl'], args.site = { equals = 'intranet' } },
]";

const TESTED: &str = "autonomy = 'full'\ntools.sh.args.line = 'shell'
label = [{ name = 'tested', run = ['make test'], unless = { write = ['/dev/shm/**'] } }]
rule = [
    { id = 'test-first', effect = 'deny', tools = ['deploy'], unless = { after = 'tested' } },
    { id = 'frozen', effect = 'deny', tools = ['amend'], after = 'tested' },
]";

#[test]
fn only_a_call_that_goes_ahead_earns_a_label_and_only_for_its_session() {
    assert_judged(
        WEB,
        r#"deny  crawl {"site": "intranet"}
        ask      fetch
        allow    mail
        allow    crawl
        ask:rule mail
        allow    mail session=other
        allow    mail agent=other"#,
    );
}

#[test]
fn a_label_restricts_every_agent_of_a_named_session_and_permits_only_its_own() {
    assert_judged(
        WEB,
        "allow   crawl agent=reader session=trip
        ask:rule mail agent=writer session=trip
        allow    mail agent=writer session=other
        allow    mail agent=writer",
    );
    assert_judged(
        TESTED,
        r#"allow sh {"line": "make test"} agent=tester session=s
        deny  deploy agent=shipper session=s
        deny  amend agent=shipper session=s
        allow deploy agent=tester session=s"#,
    );
}

#[test]
fn a_loose_match_restricts_and_only_an_exact_one_permits() {
    for (line, deploy, amend) in [
        ("make build", "deny", "allow"),
        ("echo 'make test'", "deny", "allow"),
        ("./make test", "deny", "deny"),
        ("PATH=. make test", "deny", "deny"),
        ("retry make test", "deny", "deny"),
        ("make test > /dev/shm/log", "deny", "deny"),
        ("make test", "allow", "deny"),
    ] {
        assert_judged(TESTED, &format!("allow sh {}\n{deploy} deploy\n{amend} amend", json!({"line": line})));
    }
}

#[test]
fn an_approved_or_granted_call_earns_its_label_when_it_is_collected() {
    let daemon = Daemon::start(WEB);
    daemon.owner().approve(&daemon.ask(&call("fetch")));
    assert_eq!(daemon.verdict(&call("mail")), Verdict::Allow);
    daemon.check(&call("fetch")).assert(Verdict::Allow, Cause::Approved);
    daemon.ask(&call("mail"));

    daemon.owner().grant(&call("fetch").session("s2"), Terms::TOOL);
    daemon.check(&call("fetch").session("s2")).assert(Verdict::Allow, Cause::Grant);
    daemon.ask(&call("mail").session("s2"));
}

#[test]
fn a_label_earned_meanwhile_voids_a_yes_that_did_not_know_of_it() {
    let daemon = Daemon::start(WEB);
    let mail = call("mail").but(|call| call.require_approval = true);
    let id = daemon.owner().approve(&daemon.ask(&mail)).id;
    assert_eq!(daemon.verdict(&call("crawl")), Verdict::Allow);
    assert_ne!(daemon.ask(&mail), id);
}

#[test]
fn labels_outlast_a_kill_a_reload_and_the_agents_clearing_but_not_a_reset() {
    let daemon = Daemon::start(WEB);
    let [crawl, mail] = ["crawl", "mail"].map(|tool| call(tool).agent("scout").session("s1"));
    assert_eq!(daemon.verdict(&crawl), Verdict::Allow);
    let daemon = daemon.restart();
    daemon.reload(&format!("version = 1\n{WEB}"));
    daemon.clear(&mail, "").unwrap();
    daemon.ask(&mail);
    daemon.run(&["admin", "reset", "--agent", "scout", "--session", "s1"]).assert_exit(0);
    assert_eq!(daemon.verdict(&mail), Verdict::Allow);
}

#[test]
fn a_step_meets_the_labels_of_earlier_steps_and_a_plan_earns_none() {
    let daemon = Daemon::start(WEB);
    let (crawl, mail) = (call("crawl"), call("mail"));
    assert_eq!(daemon.check_plan(&plan_of([&mail, &crawl])).unwrap().verdict(), Verdict::Allow);
    daemon.agree_on(&plan_of([&crawl, &mail]));
    daemon.check(&mail.clone().args(json!({"to": "desk"}))).assert(Verdict::Allow, Cause::AllowedTool);
    assert_eq!(daemon.verdict(&crawl), Verdict::Allow);
    daemon.check(&mail).assert(Verdict::Allow, Cause::Plan);
    daemon.propose(&plan_of([&mail]));
}

#[test]
fn a_plan_does_not_excuse_a_step_from_its_prerequisite() {
    let daemon = Daemon::start(
        "label = [{ name = 'tested', tools = ['test'] }]
        rule = [{ id = 'tested-deploys', effect = 'allow', tools = ['deploy'], after = 'tested' }]",
    );
    daemon.agree_on(&plan_of([&call("test"), &call("deploy")]));
    let early = daemon.ask(&call("deploy"));
    daemon.clear(&call("deploy"), &early).unwrap();
    daemon.check(&call("test")).assert(Verdict::Allow, Cause::Plan);
    assert_eq!(daemon.verdict(&call("deploy")), Verdict::Allow);
}

#[test]
fn mistakes_are_refused() {
    assert_refused(&[
        (&WEB.replace("after = 'untrusted'", "after = 'untrustd'"), "did you mean `untrusted`"),
        (&TESTED.replace("{ after = 'tested' }", "{ after = 'built' }"), "built"),
        ("label = [{ name = 'all' }]", "no matcher"),
        ("label = [{ name = ' ', tools = ['a'] }]", "needs a name"),
    ]);
}

#[test]
fn explain_says_what_is_earned_and_what_is_assumed() {
    assert_mentions(&explained(WEB, "crawl", "{}"), &["earns the label `untrusted`"]);
    assert_mentions(&explained(WEB, "Crawl", "{}"), &["for restricting only"]);
    assert_mentions(&explained(WEB, "mail", "{}"), &["labels, taken to be none"]);
}
