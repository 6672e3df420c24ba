//! Slack refuses, limits, hangs up and falls silent.

use std::time::Duration;

use super::{mock::*, *};

fn failing(daemon: &Daemon) -> String {
    let status = daemon.owner().admin(pb::GetStatusRequest::default(), async |client, it| client.get_status(it).await);
    status.unwrap().failing_channels.iter().map(|channel| format!("{channel:?}")).collect()
}

#[track_caller]
fn expect_failing(daemon: &Daemon, why: &str) {
    let status = eventually(|| Some(failing(daemon)).filter(|status| status.contains(why)).ok_or(failing(daemon)));
    assert_mentions(&status, &["team"]);
    assert_omits(&(status + &daemon.log()), &[BOT_TOKEN, APP_TOKEN, "made-up-ticket"]);
}

#[track_caller]
fn expect_healthy(daemon: &Daemon) {
    eventually(|| Some(()).filter(|()| failing(daemon).is_empty()).ok_or(failing(daemon)));
}

#[test]
fn a_refused_card_shows_in_the_status_and_is_sent_after_a_restart() {
    for (fault, why) in [
        (Fault::Refuse("not_in_channel"), "invite the app"),
        (Fault::Refuse(BOT_TOKEN), "`unknown`"),
        (Fault::Status(503), "503"),
        (Fault::Status(200), "not JSON"),
    ] {
        let (slack, daemon) = connected("");
        slack.fail("chat.postMessage", fault, usize::MAX);
        let id = daemon.ask(&call("ship"));
        expect_failing(&daemon, why);
        let sandbox = daemon.kill9();
        slack.fail("chat.postMessage", fault, 0);
        let daemon = start(sandbox);
        slack.card(&id, "Approval needed");
        assert_eq!(daemon.owner().state(&id), ApprovalState::Pending);
        expect_healthy(&daemon);
    }
}

#[test]
fn retry_after_is_honoured() {
    let slack = Slack::start();
    let methods = ["apps.connections.open", "chat.postMessage"];
    methods.iter().for_each(|method| slack.fail(method, Fault::Limit { seconds: 3 }, 1));
    let daemon = start(policy(&slack, ""));
    slack.card(&daemon.ask(&call("ship")), "Approval needed");
    for method in methods {
        assert!(slack.call(method, 1).time - slack.call(method, 0).time >= Duration::from_millis(2990), "{method}");
    }
    expect_healthy(&daemon);
}

#[test]
fn a_card_that_slack_will_not_take_is_sent_bare_and_a_deleted_one_again() {
    let (slack, daemon) = connected(PAYMENTS);
    slack.fail("chat.postMessage", Fault::Refuse("msg_blocks_too_long"), 1);
    let bare = slack.card(&daemon.ask(&call("ship")), "cut off");
    assert!(button(&bare, "approve").is_none() && button(&bare, "open").is_some());

    let id = daemon.ask(&call("pay"));
    let card = slack.card(&id, "Votes: 0 of 2");
    slack.fail("chat.update", Fault::Refuse("message_not_found"), 1);
    slack.click("U0TREASURY", &card, "approve");
    let again = slack.card(&id, "Votes: 1 of 2");
    assert_ne!(again["ts"], card["ts"]);
    slack.click("U0CONTROLLER", &again, "approve");
    assert_eq!(slack.card(&id, "Approved by controller")["ts"], again["ts"]);
}

#[test]
fn the_old_connection_serves_until_its_replacement_is_open() {
    let (slack, daemon) = connected("");
    let id = daemon.ask(&call("ship"));
    let card = slack.card(&id, "Approval needed");
    slack.expect_open(&[0]);
    slack.fail("apps.connections.open", Fault::Status(500), usize::MAX);
    slack.order(Order::Send(json!({"type": "disconnect", "reason": "refresh_requested"}).to_string()));
    expect_failing(&daemon, "500");
    slack.click("U0SUPPORT", &card, "approve");
    slack.card(&id, "Approved by support");
    slack.fail("apps.connections.open", Fault::Status(500), 0);
    slack.expect_open(&[1]);
    expect_healthy(&daemon);
}

#[test]
fn a_connection_that_drops_or_falls_silent_is_replaced() {
    let (slack, daemon) = connected("");
    slack.order(Order::HangUp);
    slack.expect_open(&[1]);
    slack.order(Order::FallSilent);
    slack.expect_open(&[2]);
    let id = daemon.ask(&call("ship"));
    slack.click("U0SUPPORT", &slack.card(&id, "Approval needed"), "approve");
    slack.card(&id, "Approved by support");
    expect_healthy(&daemon);
}

#[test]
fn a_socket_whose_tls_fails_shows_in_the_status_and_is_tried_again() {
    let slack = Slack::start();
    let plain = slack.world.lock().socket_url.clone();
    slack.world.lock().socket_url = plain.replace("ws:", "wss:");
    let daemon = start(policy(&slack, ""));
    expect_failing(&daemon, "socket failed");
    slack.world.lock().socket_url = plain;
    slack.expect_open(&[0]);
    expect_healthy(&daemon);
}

#[test]
fn a_bad_app_token_is_tried_again_only_at_a_reload() {
    let slack = Slack::start();
    slack.fail("apps.connections.open", Fault::Refuse("invalid_auth"), 1);
    let daemon = start(policy(&slack, ""));
    expect_failing(&daemon, "app_token_env");
    slack.card(&daemon.ask(&call("ship")), "Approval needed");
    std::thread::sleep(Duration::from_millis(1500));
    expect_failing(&daemon, "invalid_auth");
    assert_eq!(slack.calls("apps.connections.open").len(), 1);
    daemon.reload(&policy(&slack, ""));
    slack.expect_open(&[0]);
    expect_healthy(&daemon);
}

#[test]
fn each_app_has_one_connection_for_as_long_as_the_policy_names_it() {
    let slack = Slack::start();
    let one_app = policy(&slack, "") + &channel(&slack, "second", "C0SECOND", "TEST_APP_TOKEN");
    let daemon = start(one_app.clone());
    slack.expect_open(&[0]);
    daemon.reload(&(one_app.clone() + &channel(&slack, "third", "C0THIRD", "TEST_OTHER_APP_TOKEN")));
    slack.expect_open(&[0, 1]);
    daemon.reload(&one_app);
    slack.expect_open(&[0]);
    assert_eq!(slack.calls("apps.connections.open").len(), 2);

    slack.fail("apps.connections.open", Fault::Status(500), usize::MAX);
    slack.order(Order::HangUp);
    expect_failing(&daemon, "500");
    daemon.reload(POLICY);
    expect_healthy(&daemon);
}

#[test]
fn a_channel_that_could_not_work_refuses_the_policy() {
    let slack = Slack::start();
    for (from, to, why) in [
        ("'TEST_BOT_TOKEN'", "'TEST_UNSET'", "is not set"),
        ("'TEST_BOT_TOKEN'", "'TEST_APP_TOKEN'", "holds no bot token"),
        ("'TEST_APP_TOKEN'", "'TEST_BOT_TOKEN'", "holds no app-level token"),
        ("channel = 'C0REVIEW'", "", "has no `channel`"),
        ("http://", "ftp://", "https://"),
    ] {
        let sandbox = Sandbox::from(policy(&slack, "").replace(from, to));
        let refusal = serve(&sandbox).finish();
        assert_ne!(refusal.code, Some(0));
        assert_mentions(&refusal.stderr, &[why]);
        assert_omits(&refusal.stderr, &[BOT_TOKEN, APP_TOKEN]);
    }
}
