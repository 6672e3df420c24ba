//! What a webhook's receiver is told.

mod faults;
pub mod receiver;
mod settings;

use std::process::Command;

use receiver::{Receiver, SECRET};

use crate::support::*;

const TO_HOOK: &str = "[approval]\nchannels = ['hook']\n";

fn serve(sandbox: &Sandbox, flags: &[&str]) -> Command {
    let mut command = sandbox.serve(flags);
    command.env("HOOK_SECRET", SECRET).env("NO_PROXY", "127.0.0.1");
    command
}

#[track_caller]
fn start(policy: impl Into<Sandbox>) -> Daemon {
    start_with(policy, &[])
}

#[track_caller]
fn start_with(policy: impl Into<Sandbox>, flags: &[&str]) -> Daemon {
    let sandbox = policy.into();
    Daemon::adopt(Process::spawn(&mut serve(&sandbox, flags)), sandbox)
}

/// Every ask goes to `receiver`, as the channel `hook`.
fn policy_for(receiver: &Receiver) -> String {
    format!("{POLICY}{TO_HOOK}{}", receiver.channel("hook"))
}

#[test]
fn a_request_and_its_end_are_signed_and_sent() {
    let receiver = Receiver::start();
    let daemon = start_with(policy_for(&receiver), &["--public-url", "https://review.example.com"]);
    let id = daemon.ask(&call("refund").args(json!({"amount": 250})).agent("support"));

    let requested = receiver.accepted("requested", &id);
    let data = requested.data();
    assert_eq!(requested.headers["content-type"], "application/json");
    assert_eq!((&data["call"]["tool"], &data["call"]["agent"]), (&json!("refund"), &json!("support")));
    assert_eq!(data["call"]["arguments"], json!({"amount": 250}));
    assert_eq!((&data["state"], &data["votes_needed"]), (&json!("pending"), &json!(1)));
    assert_eq!((&data["masked"], &data["truncated"]), (&json!(false), &json!(false)));
    assert_eq!(data["url"], format!("https://review.example.com/requests/{id}"));
    assert_eq!(daemon.owner().state(&id), ApprovalState::Pending, "a receiver's 2xx is not a yes");

    daemon.owner().cast(yes(&id).values(json!({"amount": 80})));
    let ended = receiver.accepted("ended", &id);
    let data = ended.data();
    assert_eq!((&data["state"], &data["revision"]), (&json!("approved"), &json!(1)));
    assert_eq!(data["call"]["arguments"], json!({"amount": 80}));
    assert_eq!(data["votes"][0]["reviewer"], "owner");
    assert_ne!(ended.id(), requested.id());
    assert_omits(ended.id(), &["."]);
    assert_eq!(receiver.kinds(&id), ["requested", "ended"]);
}

#[test]
fn every_kind_of_end_is_sent() {
    let receiver = Receiver::start();
    let rule = "[[rule]]\nid = 'brief'\neffect = 'ask'\ntools = ['lapse']\nroute = 'brief'\n";
    let daemon = start(format!("{}[routes.brief]\ntimeout = '2s'\n{rule}", policy_for(&receiver)));
    let withdrawn = call("withdrawn");
    let ids = [&call("lapse"), &call("refused"), &withdrawn].map(|call| daemon.ask(call));
    for id in &ids {
        receiver.accepted("requested", id);
    }
    daemon.owner().refuse(&ids[1], "Not today.");
    daemon.clear(&withdrawn, &ids[2]).unwrap();
    let states = ids.map(|id| receiver.accepted("ended", &id).data()["state"].clone());
    assert_eq!(states, ["expired", "refused", "cancelled"]);
}

#[test]
fn an_escalation_reaches_its_own_channels_too() {
    let (first, pager) = (Receiver::start(), Receiver::start());
    let escalate = "reviewers = ['desk']\nescalate = { after = '1s', reviewers = ['oncall'], channels = ['pager'] }\n";
    let channels = first.channel("hook") + &pager.channel("pager");
    let daemon = start(format!("{TO_HOOK}{escalate}{channels}{}", reviewers("desk oncall")));
    let id = daemon.ask(&call("refund"));
    first.accepted("escalated", &id);
    pager.accepted("escalated", &id);
    daemon.reviewer("oncall").approve(&id);
    first.accepted("ended", &id);
    pager.accepted("ended", &id);
    assert_eq!(first.kinds(&id), ["requested", "escalated", "ended"]);
    assert_eq!(pager.kinds(&id), ["escalated", "ended"]);
}

#[test]
fn a_route_has_its_own_channels_or_the_default_ones() {
    let (usual, finance) = (Receiver::start(), Receiver::start());
    let routes = "[tools]\npay = 'critical'\ndeploy = 'high'\n[routes.money]\nrisk = ['critical']\n\
                  channels = ['finance']\n[routes.changes]\nrisk = ['high']\n";
    let daemon = start(format!("{}{routes}{}", policy_for(&usual), finance.channel("finance")));
    let [pay, deploy] = ["pay", "deploy"].map(|tool| daemon.ask(&call(tool)));
    finance.accepted("requested", &pay);
    usual.accepted("requested", &deploy);
    assert_eq!((usual.deliveries().len(), finance.deliveries().len()), (1, 1));
}

#[test]
fn only_what_a_person_must_hear_is_sent() {
    let receiver = Receiver::start();
    let daemon = start(format!("{POLICY}{TO_HOOK}quorum = 2\n{}{}", receiver.channel("hook"), reviewers("one two")));
    assert_eq!([daemon.verdict(&call("lookup")), daemon.verdict(&call("shred"))], [Verdict::Allow, Verdict::Deny]);
    let id = daemon.ask(&call("refund"));
    receiver.accepted("requested", &id);
    assert_eq!(daemon.ask(&call("refund")), id);
    daemon.reviewer("one").approve(&id);
    daemon.reviewer("two").approve(&id);
    receiver.accepted("ended", &id);
    assert_eq!(daemon.verdict(&call("refund")), Verdict::Allow);
    receiver.accepted("requested", &daemon.ask(&call("next")));
    assert_eq!(receiver.kinds(&id), ["requested", "ended"]);
    assert_eq!(receiver.deliveries().len(), 3);
}

#[test]
fn secrets_are_masked_in_all_that_is_sent() {
    let receiver = Receiver::start();
    let daemon = start(format!("{}[tools]\nsh = {{ args = {{ line = 'shell' }} }}\n", policy_for(&receiver)));
    let arguments = json!({"password": "hunter2-one", "line": "curl -H 'Authorization: Bearer hunter2-two' x.test"});
    let secretive = call("sh").args(arguments).but(|call| call.note = "I set API_TOKEN=hunter2-three".into());
    let asked = daemon.ask_human(&question("Is API_TOKEN=hunter2-four right?")).unwrap().approval_id;
    let ids = [("call", daemon.ask(&secretive)), ("plan", daemon.propose(&plan_of([&secretive]))), ("question", asked)];
    for (kind, id) in &ids {
        let data = receiver.accepted("requested", id).data();
        assert_eq!(data["masked"], true, "{data}");
        assert_mentions(&data[kind].to_string(), &["[SECRET]"]);
        daemon.owner().refuse(id, "Use API_TOKEN=hunter2-five instead.");
        receiver.accepted("ended", id);
    }
    for delivery in receiver.deliveries() {
        assert_omits(&delivery.text, &["hunter2"]);
    }
}

#[test]
fn a_large_request_is_cut_and_says_so() {
    let receiver = Receiver::start();
    let daemon = start(policy_for(&receiver));
    let long = "x".repeat(100_000);
    let field = pb::Field { name: "size".into(), description: long.clone(), ..Default::default() };
    let asked = daemon.ask_human(&Question { fields: vec![field], ..question("Which?") }).unwrap().approval_id;
    for id in [daemon.ask(&call("write").args(json!({"content": long}))), asked] {
        let delivery = receiver.accepted("requested", &id);
        assert!(delivery.text.len() <= 20_000, "{} bytes", delivery.text.len());
        assert_eq!((&delivery.data()["truncated"], &delivery.data()["call"]), (&json!(true), &Value::Null));
    }
}

#[test]
fn neither_a_secret_that_is_cut_nor_a_personal_number_reaches_the_log_or_a_receiver() {
    let receiver = Receiver::start();
    let rules = "tools.sh.args.line = 'shell'\nrule = [{ id = 'huge', effect = 'deny', args.amount.gt = 100 }]\n";
    let daemon = start(format!("{rules}{}", policy_for(&receiver)));
    let url = format!("postgres://app:{}@db.example/shop", "madeupword".repeat(30));
    let (card, iban, ssn) = ("4111111111111111", "DE89 3704 0044 0532 0130 00", "219-09-9998");
    daemon.check(&call("lookup").args(json!({"url": url})));
    for arguments in [
        json!({"line": format!("psql {url}")}),
        json!({"line": "cat postgres://app:madeupword@db/shop > a; login --password='one madeupword'"}),
        json!({"line": format!("pay {card} '{iban}' {ssn}"), "card": 4111111111111111_u64, card: 1, "amount": "?"}),
    ] {
        let id = daemon.ask(&call("sh").args(&arguments));
        let data = receiver.accepted("requested", &id).data();
        assert_eq!(data["masked"], true);
        assert_eq!(data["warning"].is_string(), arguments.get("amount").is_some());
        let page = Browser::owner(&daemon).open(&id).text();
        let earlier_calls = page.split_once("Just before").unwrap().1;
        for text in [&data.to_string(), &daemon.audit_text(), earlier_calls] {
            assert_omits(text, &["madeupword", card, iban, ssn]);
        }
    }
    assert_mentions(&daemon.audit_text(), &["[CREDIT_CARD]", "[IBAN]", "[SSN]"]);
}
