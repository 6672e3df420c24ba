//! Each kind of answer, given through the inbox's forms.

use crate::support::*;

fn start(policy: &str) -> (Daemon, Browser) {
    let daemon = Daemon::start(policy);
    let browser = Browser::owner(&daemon);
    (daemon, browser)
}

#[test]
fn a_refusal_carries_its_reason_and_ignores_the_rest_of_the_form() {
    let (daemon, browser) = start(POLICY);
    let refund = call("refund").args(json!({"amount": 5}));
    let page = browser.open(&daemon.ask(&refund));
    browser.submit(&page, "/requests/", &[]).assert(400);
    let typed = [("answer", "refuse"), ("reason", "too much"), ("argument.amount", "x"), ("remember", "tool")];
    browser.submit(&page, "/requests/", &typed).assert(303);
    assert_mentions(&daemon.check(&refund).assert(Verdict::Deny, Cause::Refused).reason, &["too much"]);
    assert_mentions(&browser.approve(&page, &[]).assert(409).text(), &["already ended"]);
}

#[test]
fn what_is_not_touched_stays_exactly_as_it_was() {
    let (daemon, browser) = start(POLICY);
    let arguments = r#"{"":"","a b":"\nx\n","big":90071992547409930001,"dos":"a\r\nb\r","fine":0.10000000000000000001,"nested":{"n":1.50,"z":null},"none":null,"text":"one\n\ttwo"}"#;
    let sent = call("write").args(arguments);
    browser.approve(&browser.open(&daemon.ask(&sent)), &[]).assert(303);
    daemon.check(&sent).assert(Verdict::Allow, Cause::Approved);

    let id = daemon.ask(&sent);
    let typed = [
        ("argument.text", "one\nthree\n"),
        ("argument.big", "90071992547409930002"),
        ("remove.argument.fine", "on"),
        ("added", r#"{"zone": 1.0}"#),
    ];
    browser.approve(&browser.open(&id), &typed).assert(303);
    let expected = r#"{"":"","a b":"\nx\n","big":90071992547409930002,"dos":"a\r\nb\r","nested":{"n":1.50,"z":null},"none":null,"text":"one\nthree\n","zone":1.0}"#;
    assert_eq!(daemon.check(&sent).assert(Verdict::AllowChanged, Cause::Approved).arguments_json, expected);
    assert_mentions(
        &browser.open(&id).text(),
        &["90071992547409930001", "90071992547409930002", "one\n\ttwo", "a\\r\nb"],
    );
}

#[test]
fn a_failed_answer_says_why_and_keeps_what_was_typed() {
    let (daemon, browser) = start("blocked_patterns = ['forbidden']");
    let sent = call("send").args(json!({"to": "desk", "copies": 1}));
    let id = daemon.ask(&sent);
    let typed = [("argument.to", "forbidden"), ("argument.copies", "two"), ("reason", "as agreed")];
    let page = browser.approve(&browser.open(&id), &typed).assert(400);
    assert_mentions(&page.text(), &["takes a number"]);
    let page = browser.approve(&page, &[("argument.copies", "2")]).assert(400);
    assert_mentions(&page.text(), &["policy denies"]);
    browser.approve(&page, &[("argument.to", "office")]).assert(303);
    assert_eq!(parsed(&daemon.check(&sent).arguments_json), json!({"to": "office", "copies": 2}));
    assert_eq!(daemon.owner().get(&id).unwrap().votes[0].reason, "as agreed");
}

#[test]
fn an_answer_to_an_older_revision_neither_counts_nor_undoes_the_edit() {
    let (daemon, browser) = start(&format!("[approval]\nquorum = 2\n{}", reviewers("clerk")));
    let sent = call("refund").args(json!({"amount": 500}));
    let id = daemon.ask(&sent);
    let (page, batch) = (browser.open(&id), browser.get(&format!("/batch?pick={id}")));
    daemon.reviewer("clerk").cast(yes(&id).values(json!({"amount": 50})));
    browser.submit(&batch, "/batch", &[("answer", "approve")]).assert(409);
    let again = browser.approve(&page, &[]).assert(409);
    assert_eq!(daemon.owner().state(&id), ApprovalState::Pending);
    browser.approve(&again, &[]).assert(303);
    assert_eq!(daemon.check(&sent).arguments_json, r#"{"amount":50}"#);
}

#[test]
fn a_remembered_answer_is_listed_and_can_be_revoked() {
    let (daemon, browser) = start(POLICY);
    let typed = [("remember", "tool"), ("any_session", "on"), ("lifetime", "10m"), ("uses", "3")];
    browser.approve(&browser.open(&daemon.ask(&call("send"))), &typed).assert(303);
    let terms = Terms::TOOL.everywhere().uses(3).lasting(std::time::Duration::from_secs(600));
    assert_eq!(daemon.owner().grants()[0].terms, Some(terms));
    browser.submit(&browser.get("/grants"), "/grants/", &[]).assert(303);
    assert_eq!(daemon.owner().grants(), []);
}

#[test]
fn fields_are_filled_in_and_a_second_voter_need_not_repeat_them() {
    let policy = "[approval]\nquorum = 2\n[tools.book]\ninput = [{ name = 'name' }, { name = 'seat', choices = ['aisle', 'window'] }, \
        { name = 'meals', type = 'list', choices = ['a', 'b', 'c'] }, { name = 'vip', type = 'boolean' }, \
        { name = 'bags', type = 'integer', optional = true }]\n";
    let (daemon, browser) = start(&format!("{policy}{}", reviewers("clerk")));
    let id = daemon.ask(&call("book"));
    let typed = [("field.seat", "1"), ("field.meals", "0"), ("field.meals", "2"), ("field.vip", "1")];
    let page = browser.approve(&browser.open(&id), &typed).assert(400);
    assert_mentions(&page.text(), &["needs a value"]);
    browser.approve(&page, &[("field.name", "Traveller")]).assert(303);
    let clerk = Browser::signed_in(&daemon, &token_of("clerk"));
    clerk.approve(&clerk.open(&id), &[]).assert(303);
    let expected = json!({"name": "Traveller", "seat": "window", "meals": ["a", "c"], "vip": false});
    assert_eq!(parsed(&daemon.check(&call("book")).arguments_json), expected);
}

#[test]
fn a_question_a_result_and_a_plan_are_answered() {
    let (daemon, browser) = start("[tools]\nfare = { external = true }");
    let asked =
        Question { fields: vec![pb::Field { name: "city".into(), ..Default::default() }], ..question("Where?") };
    let id = daemon.ask_human(&asked).unwrap().approval_id;
    browser.approve(&browser.open(&id), &[("field.city", "Oslo")]).assert(303);
    assert_eq!(daemon.owner().get(&id).unwrap().result_json, r#"{"city":"Oslo"}"#);

    let results = [
        (&[("result", "{\"eur\": 9.90}")][..], r#"{"eur":9.90}"#),
        (&[("result", "a\nb"), ("result_is_text", "on")], r#""a\nb""#),
    ];
    for (typed, expected) in results {
        let page = browser.approve(&browser.open(&daemon.ask(&call("fare"))), &[]).assert(400);
        browser.approve(&page, typed).assert(303);
        assert_eq!(daemon.check(&call("fare")).result_json, expected);
    }

    let step = call("move").args(json!({"to": "north yard"}));
    let page = browser.open(&daemon.propose(&plan_of([&step])));
    assert_mentions(&page.text(), &["Move the stock", "north yard"]);
    browser.approve(&page, &[]).assert(303);
    assert_eq!(daemon.check_plan(&plan_of([&step])).unwrap().verdict(), Verdict::Allow);
}

#[test]
fn several_are_answered_at_once_but_none_that_was_cut_short_is_approved() {
    let (daemon, browser) = start(POLICY);
    let large = call("write").args(json!({"content": "x".repeat(200_000) + "the end"}));
    let ids = [call("a"), call("b"), large.clone()].map(|call| daemon.ask(&call));
    let page = browser.get(&format!("/batch?pick={}", ids.join("&pick="))).assert(200);
    let rest = browser.submit(&page, "/batch", &[("answer", "approve")]).assert(400);
    assert_mentions(&rest.text(), &["2 of your answers counted", "own page"]);
    assert_eq!(daemon.owner().pending(), [ids[2].clone()]);

    let (cut, whole) = (browser.open(&ids[2]), browser.get(&format!("/requests/{}?whole", ids[2])));
    assert!(cut.html.len() < 30_000 && cut.text().contains("not shown") && !cut.text().contains("the end"));
    assert!(whole.text().contains("the end") && !whole.text().contains("not shown"));
    browser.approve(&whole, &[]).assert(303);
    daemon.check(&large).assert(Verdict::Allow, Cause::Approved);

    let id = daemon.ask(&large);
    browser.submit(&browser.get(&format!("/batch?pick={id}")), "/batch", &[("answer", "refuse")]).assert(303);
    assert_eq!(daemon.owner().state(&id), ApprovalState::Refused);
}

#[test]
fn at_most_a_hundred_are_answered_at_once() {
    let (daemon, browser) = start(POLICY);
    let ids: Vec<_> = (0..101).map(|number| daemon.ask(&call("t").session(&number.to_string()))).collect();
    let page = |ids: &[String]| browser.get(&format!("/batch?pick={}", ids.join("&pick=")));
    assert_mentions(&page(&ids).assert(400).text(), &["from 1 to 100"]);
    browser.submit(&page(&ids[..100]), "/batch", &[("answer", "approve")]).assert(303);
    assert_eq!(daemon.owner().pending(), ids[100..]);
}
