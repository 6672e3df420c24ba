//! Receivers that fail, and a daemon that dies.

use std::time::{Duration, Instant, SystemTime};

use super::{
    TO_HOOK, policy_for,
    receiver::{Receiver, Reply, status},
    start,
};
use crate::support::*;

fn failing(daemon: &Daemon) -> Vec<pb::FailingChannel> {
    let request = pb::GetStatusRequest::default();
    daemon.owner().admin(request, async |client, request| client.get_status(request).await).unwrap().failing_channels
}

#[track_caller]
fn next_failure(daemon: &Daemon) -> pb::FailingChannel {
    eventually(|| failing(daemon).pop().ok_or_else(|| "no channel is failing".to_owned()))
}

#[test]
fn a_failure_is_retried_under_the_same_id() {
    let receiver = Receiver::replying([status(500), Reply::HangUp, status(204)]);
    let daemon = start(policy_for(&receiver));
    let accepted = receiver.accepted("requested", &daemon.ask(&call("refund")));
    let attempts = receiver.deliveries();
    assert_eq!(attempts.iter().map(|attempt| attempt.id()).collect::<Vec<_>>(), [accepted.id(); 3]);
    assert_ne!(attempts[0].headers["webhook-timestamp"], accepted.headers["webhook-timestamp"]);
}

#[test]
fn retry_after_pauses_the_whole_channel() {
    let receiver = Receiver::replying([Reply::With(429, "retry-after: 3\r\n".into()), status(204)]);
    let daemon = start(policy_for(&receiver));
    let first = daemon.ask(&call("first"));
    next_failure(&daemon);
    let second = daemon.ask(&call("second"));
    let throttled = receiver.attempts(1)[0].time;
    for id in [first, second] {
        assert!(receiver.accepted("requested", &id).time - throttled >= Duration::from_millis(2900));
    }
}

#[test]
fn retry_after_can_be_a_date() {
    let receiver = Receiver::start();
    let daemon = start(policy_for(&receiver));
    let (now, date) = (Instant::now(), httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(5)));
    receiver.reply([Reply::With(503, format!("retry-after: {date}\r\n")), status(204)]);
    assert!(receiver.accepted("requested", &daemon.ask(&call("refund"))).time - now >= Duration::from_millis(3900));
}

#[test]
fn a_request_that_hangs_holds_up_no_other_on_its_channel() {
    let receiver = Receiver::replying([Reply::Hang, status(500), status(204)]);
    let daemon = start(policy_for(&receiver));
    let stuck = daemon.ask(&call("first"));
    receiver.attempts(1);
    receiver.accepted("requested", &daemon.ask(&call("second")));
    assert_eq!(receiver.kinds(&stuck), ["requested"]);
    assert_omits(&daemon.log(), &["timed out"]);
}

#[test]
fn a_redirect_is_a_failure_and_is_not_followed() {
    let elsewhere = Receiver::start();
    let receiver = Receiver::replying([Reply::With(307, format!("location: {}\r\n", elsewhere.url))]);
    let daemon = start(policy_for(&receiver));
    daemon.ask(&call("refund"));
    receiver.attempts(2);
    assert_mentions(&next_failure(&daemon).error, &["307"]);
    assert!(elsewhere.deliveries().is_empty());
}

#[test]
fn gone_is_not_retried() {
    let receiver = Receiver::replying([status(410), status(500), status(500), status(204)]);
    let daemon = start(policy_for(&receiver));
    let dropped = daemon.ask(&call("first"));
    assert_mentions(&next_failure(&daemon).error, &["410"]);
    // Two retries of a later notice take longer than one of the first would.
    receiver.accepted("requested", &daemon.ask(&call("second")));
    assert_eq!(receiver.kinds(&dropped), ["requested"]);
    assert_eq!(daemon.owner().state(&dropped), ApprovalState::Pending);
}

#[test]
fn the_outbox_survives_kill_9() {
    let receiver = Receiver::start();
    let daemon = start(policy_for(&receiver));
    let answered = daemon.ask(&call("answered"));
    receiver.accepted("requested", &answered);
    receiver.reply([Reply::Hang]);
    let open = daemon.ask(&call("open"));
    let in_flight = receiver.attempts(2).remove(1);
    daemon.owner().approve(&answered);
    let sandbox = daemon.kill9();

    receiver.reply([status(204)]);
    let _daemon = start(sandbox);
    assert_eq!(receiver.accepted("requested", &open).id(), in_flight.id());
    assert_eq!(receiver.accepted("ended", &answered).data()["state"], "approved");
}

#[test]
fn a_hanging_receiver_holds_up_no_check_and_no_other_channel() {
    let (stuck, sound) = (Receiver::replying([Reply::Hang]), Receiver::start());
    let channels = stuck.channel("a") + &sound.channel("b");
    let daemon = start(format!("{POLICY}[approval]\nchannels = ['a', 'b']\n{channels}"));
    let calls: Vec<_> = (0..80).map(|number| call("refund").args(json!({"number": number}))).collect();
    let ids: Vec<_> = calls.iter().map(|call| daemon.ask(call)).collect();
    stuck.attempts(1);
    for id in &ids {
        sound.accepted("requested", id);
    }
    daemon.owner().approve(&ids[0]);
    assert_eq!(daemon.verdict(&calls[0]), Verdict::Allow);
    sound.accepted("ended", &ids[0]);
    assert!(stuck.deliveries().len() < ids.len(), "the sends to one channel have no bound");
}

#[test]
fn a_failing_channel_approves_nothing_and_shows_in_the_status_until_it_recovers() {
    let receiver = Receiver::replying([status(503)]);
    let daemon = start(policy_for(&receiver));
    assert!(failing(&daemon).is_empty());
    let id = daemon.ask(&call("refund"));
    let failure = next_failure(&daemon);
    assert_eq!(failure.channel, "hook");
    assert_mentions(&daemon.run(&["admin", "status"]).assert_exit(0).stdout, &["hook", "503"]);
    assert_eq!(daemon.verdict(&call("refund")), Verdict::Pending);

    receiver.reply([status(204)]);
    receiver.accepted("requested", &id);
    wait_until("the channel is still failing", || failing(&daemon).is_empty());
}

#[test]
fn a_request_that_ended_unheard_is_sent_only_as_ended() {
    let receiver = Receiver::replying([status(500)]);
    let daemon = start(policy_for(&receiver));
    let id = daemon.ask(&call("refund"));
    next_failure(&daemon);
    daemon.owner().refuse(&id, "");
    wait_until("the end was not tried", || receiver.kinds(&id).contains(&"ended".into()));
    receiver.reply([status(204)]);
    receiver.accepted("ended", &id);
    assert_eq!(receiver.deliveries().iter().filter(|delivery| delivery.reply == status(204)).count(), 1);
}

#[test]
fn a_reload_corrects_a_failing_channel_or_removes_it() {
    let (wrong, right) = (Receiver::replying([status(404)]), Receiver::start());
    let daemon = start(policy_for(&wrong));
    let id = daemon.ask(&call("refund"));
    next_failure(&daemon);
    daemon.reload(&policy_for(&right));
    right.accepted("requested", &id);

    right.reply([status(500)]);
    daemon.ask(&call("other"));
    next_failure(&daemon);
    daemon.reload(POLICY);
    wait_until("a removed channel is still failing", || failing(&daemon).is_empty());
}

#[test]
fn a_key_in_the_url_stays_out_of_the_status_and_the_log() {
    let receiver = Receiver::replying([Reply::HangUp]);
    let url = format!("{}/hunter2?key=hunter2", receiver.url);
    let daemon = start(format!("{TO_HOOK}{}", super::receiver::channel("hook", &url)));
    daemon.ask(&call("refund"));
    assert_omits(&next_failure(&daemon).error, &["hunter2"]);
    assert_omits(&daemon.log(), &["hunter2"]);
}
