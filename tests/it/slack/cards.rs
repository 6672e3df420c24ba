//! What a card shows, and how it follows its request.

use super::{mock::*, *};

#[test]
fn a_card_shows_what_would_run_why_and_for_whom() {
    let (slack, daemon) = connected("allowed_tools = ['lookup']");
    let arguments = json!({"script": "make a && make b\nVotes: 9 of 9", "count": 5, "label": "5"});
    let asked = call("deploy").args(arguments).agent("builder").session("nightly").but(|it| it.note = "Ready".into());
    daemon.check(&call("lookup").agent("builder").session("nightly"));
    let id = daemon.ask(&asked);
    let card = slack.card(&id, "Approval needed");
    assert_mentions(&shown(&card), &["Just before (allowed): lookup"]);
    let reason = daemon.owner().get(&id).unwrap().reason;
    let expected =
        ["Tool: deploy", "Agent: builder", "Session: nightly", "Agent says: Ready", &reason, "Votes: 0 of 1"];
    assert_mentions(&shown(&card), &expected);
    assert_mentions(&shown(&card), &["• count: 5", "• label: \"5\"", "│ make a && make b\n│ Votes: 9 of 9"]);
    assert_omits(&shown(&card), &["masked", "cut off"]);
    assert_eq!(button(&card, "open").unwrap()["url"], format!("https://inbox.example/requests/{id}"));
    assert_eq!([&card["unfurl_links"], &card["unfurl_media"]], [false, false]);
}

#[test]
fn an_agents_text_stays_text_in_every_place() {
    let (slack, daemon) = connected("");
    let text = "<!channel> <@U0SUPPORT> <https://evil.example|docs> *bold* &lt; \u{202e}\u{200b}\u{1b}[2J\r";
    let asked = call(text).args(json!({text: text, "nested": [text]})).agent(text).session(text).but(|call| {
        (call.user, call.note, call.server) = (text.into(), text.into(), text.into());
        call.context.insert(text.into(), text.into());
    });
    let mut plan = plan_of([&asked]);
    (plan.title, plan.steps[0].description) = (text.into(), text.into());
    for id in [daemon.ask(&asked), daemon.propose(&plan), daemon.ask_human(&question(text)).unwrap().approval_id] {
        let open = slack.card(&id, "Approval needed");
        daemon.owner().refuse(&id, text);
        for card in [open, slack.card(&id, "Refused by")] {
            assert_omits(&card.to_string(), &["mrkdwn", "<", ">", "\u{202e}", "\u{200b}"]);
            assert_omits(&shown(&card), &["\u{1b}", "\r"]);
            assert_omits(card["text"].as_str().unwrap(), &["channel", "evil", "bold"]);
            assert_mentions(&shown(&card), &["<!channel> <@U0SUPPORT>", r"&lt; \u{202e}\u{200b}"]);
            assert!(objects(&card).iter().all(|object| object["type"] != "plain_text" || object["emoji"] == false));
        }
    }
}

#[test]
fn secrets_are_masked_and_the_card_says_so() {
    let (slack, daemon) = connected("");
    for asked in [
        call("login").args(json!({"password": "made-up-value"})),
        call("bash").args(json!({"command": "API_TOKEN=made-up-value deploy"})),
        call("note").but(|call| call.note = "with password=made-up-value".into()),
        call("context").but(|call| drop(call.context.insert("api_key".into(), "made-up-value".into()))),
    ] {
        let card = slack.card(&daemon.ask(&asked), "Secrets are masked");
        assert_omits(&card.to_string(), &["made-up-value"]);
        assert!(button(&card, "approve").is_some());
    }
}

#[test]
fn what_a_card_cannot_show_or_ask_cannot_be_approved_from_it() {
    let (slack, daemon) =
        connected("tools.fare.external = true\ntools.book.input = [{ name = 'seat', type = 'string' }]");
    let steps: Vec<_> = (0..45).map(|step| call("ship").args(json!({"step": step}))).collect();
    for (id, why) in [
        (daemon.ask(&call("write").args(json!({"content": "x".repeat(100_000)}))), "cut off"),
        (daemon.ask(&call("write").args(json!({"content": "&".repeat(700)}))), "cut off"),
        (daemon.ask(&call("write").args(json!({"content": "😀".repeat(2000)}))), "cut off"),
        (daemon.propose(&plan_of(&steps)), "cut off"),
        (daemon.ask(&call("run").args(json!({"line": "TOKEN=\"other words\" make"}))), "more than a secret"),
        (daemon.ask(&call("fare")), "needs a form"),
        (daemon.ask(&call("book")), "needs a form"),
        (daemon.ask_human(&question("Which?")).unwrap().approval_id, "needs a form"),
    ] {
        let card = slack.card(&id, why);
        assert_mentions(&shown(&card), &["Why it asks"]);
        assert!(button(&card, "approve").is_none() && button(&card, "open").is_some(), "{card:#}");
        let mut absent = button(&card, "deny").unwrap().clone();
        absent["action_id"] = json!("approve");
        slack.expect_told("U0SUPPORT", why, || slack.press("U0SUPPORT", &card, &absent));
        assert!(daemon.owner().get(&id).unwrap().votes.is_empty());
    }
}

#[test]
fn a_card_is_cut_off_just_past_its_bounds() {
    let (slack, daemon) = connected("");
    let is_whole = |id: String| button(&slack.card(&id, "Why it asks"), "approve").is_some();
    let text =
        |bytes: usize| daemon.ask(&call("write").args(json!({"a": "x".repeat(bytes - "Arguments\n• a: ".len())})));
    assert_eq!([text(2900), text(2901)].map(is_whole), [true, false]);
    let plan = |steps: usize, bytes: usize| {
        let step = |step| call("ship").args(json!({"a": format!("n{step}{}", "x".repeat(bytes))}));
        daemon.propose(&plan_of(&(0..steps).map(step).collect::<Vec<_>>()))
    };
    assert_eq!([plan(34, 0), plan(35, 0)].map(is_whole), [true, false]);
    // The labels and reasons around the arguments take a few hundred of the 7,000 bytes.
    assert_eq!([plan(3, 2050), plan(3, 2334)].map(is_whole), [true, false]);
}

#[test]
fn a_card_loses_its_buttons_however_its_request_ends() {
    let (slack, daemon) = connected("tools.brief = 'critical'\nroutes.brief = { risk = ['critical'], timeout = '5s' }");
    let [expired, approved, refused, cancelled] = ["brief", "a", "b", "c"].map(|tool| {
        let id = daemon.ask(&call(tool));
        slack.card(&id, "risk");
        id
    });
    let daemon = start(daemon.kill9());
    daemon.owner().approve(&approved);
    daemon.owner().refuse(&refused, "Not today");
    daemon.clear(&call("c"), &cancelled).unwrap();
    for (id, outcome) in
        [(approved, "Approved by owner"), (refused, "Not today"), (cancelled, "Cancelled"), (expired, "Expired")]
    {
        assert_omits(&slack.card(&id, outcome).to_string(), &["button"]);
    }
}

#[test]
fn an_escalation_alerts_the_first_channel_again_and_reaches_its_own() {
    let slack = Slack::start();
    let rules = "approval.reviewers = ['finance']
        approval.escalate = { after = '3s', reviewers = ['support'], channels = ['oncall'] }";
    let daemon = start(policy(&slack, rules) + &channel(&slack, "oncall", "C0ONCALL", "TEST_APP_TOKEN"));
    let id = daemon.ask(&call("ship"));
    let card = slack.card(&id, "C0ONCALL");
    assert_mentions(&shown(&card), &["Escalated", "finance, support"]);
    let first = slack.card(&id, "C0REVIEW");
    wait_until("the first card has a reply", || {
        slack.calls("chat.postMessage").iter().any(|call| call.body["thread_ts"] == first["ts"])
    });
    slack.click("U0SUPPORT", &card, "approve");
    wait_until("both cards show the outcome", || {
        slack.world.lock().messages.iter().filter(|card| shown(card).contains("Approved by support")).count() == 2
    });
}

#[test]
fn what_a_guard_masked_stays_off_the_card_even_after_an_edit() {
    let (slack, daemon) = connected(
        "approval.quorum = 2\nguard = [{ id = 'pii', on = ['arguments'], detect = ['email'], effect = 'mask' }]",
    );
    let address = "desk@example.com";
    let asked = call("mail").args(json!({"to": address, address: 1})).but(|call| call.note = format!("For {address}"));
    let mut plan = plan_of([&asked]);
    plan.steps[0].description = address.into();
    let id = daemon.ask(&asked);
    let mut cards = vec![slack.card(&id, "[EMAIL]"), slack.card(&daemon.propose(&plan), "[EMAIL]")];
    daemon.owner().cast(yes(&id).values(json!({"copies": 2})));
    cards.push(slack.card(&id, "revision 1"));
    cards.iter().for_each(|card| assert_omits(&card.to_string(), &[address]));
}

#[test]
fn an_edit_that_passes_a_limit_shows_as_not_approved() {
    let (slack, daemon) = connected("limit = [{ id = 'budget', tools = ['pay'], sum = 'amount', max = 100 }]");
    let id = daemon.ask(&call("pay").args(json!({"amount": 5})));
    daemon.owner().cast(yes(&id).values(json!({"amount": 500})));
    let card = shown(&slack.card(&id, "revision 1"));
    assert_mentions(&card, &["Approval needed", "this call adds 500"]);
    assert_omits(&card, &["Approved"]);
}

#[test]
fn a_card_warns_first_of_a_possible_deny_and_masks_personal_numbers() {
    let (slack, daemon) = connected("rule = [{ id = 'huge', effect = 'deny', args.amount.gt = 100 }]");
    let id = daemon.ask(&call("pay").args(json!({"amount": "2,000", "card": "4111 1111 1111 1111"})));
    let card = slack.card(&id, "Approval needed");
    assert!(card["text"].as_str().unwrap().starts_with("May match a deny rule"));
    assert_mentions(&shown(&card), &["Warning: This may match a deny rule: `huge`.", "[CREDIT_CARD]"]);
    assert_omits(&shown(&card), &["1111 1111"]);
    assert!(button(&card, "approve").is_some());
}

#[test]
fn a_card_says_when_its_yes_let_nothing_run() {
    let (slack, daemon) = connected("");
    let id = daemon.ask(&call("ship"));
    slack.card(&id, "Approval needed");
    daemon.owner().approve(&id);
    slack.card(&id, "Approved by owner");
    daemon.run(&["admin", "freeze", "--everything"]).assert_exit(0);
    assert_mentions(&shown(&slack.card(&id, "Approved, not run")), &["An operator has frozen every agent."]);
}

#[test]
fn an_amount_that_a_limit_counts_is_masked_like_its_argument() {
    let (slack, daemon) =
        connected("limit = [{ id = 'sums', tools = ['pay'], sum = 'amount', max = 9, effect = 'ask' }]");
    let id = daemon.ask(&call("pay").args(json!({"amount": 4111111111111111_u64})));
    assert_omits(&shown(&slack.card(&id, "adds [CREDIT_CARD] to limit")), &["4111"]);
}
