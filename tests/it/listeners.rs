//! What each listener serves, and to whom.

use std::{fs, os::unix::fs::PermissionsExt};

use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use crate::support::*;

fn reflect(daemon: &Daemon, question: MessageRequest) -> MessageResponse {
    let request = ServerReflectionRequest { message_request: Some(question), ..Default::default() };
    let mut client = ServerReflectionClient::new(daemon.channel.clone());
    let mut answers = block_on(client.server_reflection_info(tokio_stream::once(request))).unwrap().into_inner();
    block_on(answers.message()).unwrap().unwrap().message_response.unwrap()
}

fn codes_of_every_review_rpc(reviewer: &Reviewer, id: &str) -> [Option<Code>; 4] {
    let list = reviewer.list(Default::default());
    [list.err(), reviewer.get(id).err(), reviewer.watch().err(), reviewer.vote(id, true, "").err()]
        .map(|status| status.map(|status| status.code()))
}

#[test]
fn a_unix_socket_serves_beside_tcp_and_is_reclaimed_after_a_kill() {
    let sandbox = Sandbox::with_policy(POLICY);
    let socket = format!("unix:{}", sandbox.path("gate.sock").display());
    let daemon = Daemon::start_with(sandbox, &["--listen", "127.0.0.1:0", "--listen", &socket]);
    daemon.sandbox.run(&["check", "lookup", "--addr", &socket]).assert_exit(0);
    let id = daemon.ask(&call("ship"));

    let mut daemon = daemon.restart();
    daemon.channel = connect(&socket);
    assert_eq!(daemon.ask(&call("ship")), id);
}

#[test]
fn health_reports_serving() {
    let daemon = Daemon::start(POLICY);
    let mut client = HealthClient::new(daemon.channel.clone());
    for service in ["", "askfirst.v1.GateService"] {
        let answer = block_on(client.check(HealthCheckRequest { service: service.into() })).unwrap();
        assert_eq!(answer.into_inner().status(), ServingStatus::Serving);
    }
}

#[test]
fn reflection_describes_the_gate_and_does_not_offer_review() {
    let daemon = Daemon::start(POLICY);
    let MessageResponse::ListServicesResponse(list) = reflect(&daemon, MessageRequest::ListServices(String::new()))
    else {
        panic!("no list of services");
    };
    let names: Vec<_> = list.service.iter().map(|service| service.name.as_str()).collect();
    assert_mentions(&names.join(" "), &["askfirst.v1.GateService", "grpc.health.v1.Health"]);
    assert_omits(&names.join(" "), &["ReviewService"]);

    for question in [
        MessageRequest::FileContainingSymbol("askfirst.v1.GateService".into()),
        MessageRequest::FileContainingSymbol("grpc.health.v1.Health".into()),
        MessageRequest::FileByFilename("google/protobuf/duration.proto".into()),
    ] {
        assert!(matches!(reflect(&daemon, question), MessageResponse::FileDescriptorResponse(_)));
    }
}

#[test]
fn the_agents_listener_cannot_review_even_with_the_owners_token() {
    let daemon = Daemon::start(POLICY);
    let id = daemon.ask(&call("ship"));
    let misplaced = Reviewer::new(&daemon.address, Some(&daemon.owner_token()));
    assert_eq!(codes_of_every_review_rpc(&misplaced, &id), [Some(Code::Unimplemented); 4]);
    assert_eq!(daemon.owner().state(&id), ApprovalState::Pending);
}

#[test]
fn every_review_rpc_needs_the_owners_token() {
    let daemon = Daemon::start(format!("agents.scout.token_sha256 = '{}'", sha256_hex("the-scouts-own-token")));
    let id = daemon.ask(&call("ship"));
    let token = daemon.owner_token();
    let (shorter, longer) = (token.split_at(token.len() - 1).0, format!("{token}0"));
    for wrong in [None, Some(""), Some(shorter), Some(&longer), Some("the-scouts-own-token")] {
        let stranger = Reviewer::new(&daemon.review_address, wrong);
        assert_eq!(codes_of_every_review_rpc(&stranger, &id), [Some(Code::Unauthenticated); 4], "{wrong:?}");
    }
    assert_eq!(codes_of_every_review_rpc(&daemon.owner(), &id), [None; 4]);
}

#[test]
fn the_owners_token_is_made_once_and_kept_private() {
    let daemon = Daemon::start(POLICY);
    let token = daemon.owner_token();
    assert_eq!(fs::metadata(daemon.sandbox.path("state/owner.token")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_omits(&(daemon.log() + &daemon.audit_text()), &[&token]);
    assert_eq!(daemon.restart().owner_token(), token);
    assert_ne!(Daemon::start(POLICY).owner_token(), token);
}

#[test]
fn a_token_from_the_environment_replaces_the_kept_one() {
    let daemon = Daemon::start(POLICY);
    let (kept, chosen) = (daemon.owner_token(), "a-token-of-the-operators-choice");
    let sandbox = daemon.kill9();
    let daemon = Daemon::adopt(Process::spawn(sandbox.serve(&[]).env("ASKFIRST_REVIEW_TOKEN", chosen)), sandbox);

    let id = daemon.ask(&call("ship"));
    let vote_with = |token| Reviewer::new(&daemon.review_address, Some(token)).vote(&id, true, "");
    assert_eq!(vote_with(&kept).unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(vote_with(chosen).unwrap().votes[0].reviewer, "owner");
}

#[test]
fn an_agent_with_a_token_must_show_it() {
    let token = "the-scouts-own-token";
    let daemon =
        Daemon::start(format!("[agents.scout]\nallowed_tools = ['ship']\ntoken_sha256 = '{}'", sha256_hex(token)));
    let ship = call("ship").agent("scout");
    for wrong in [None, Some("another-token"), Some(&sha256_hex(token))] {
        let status = daemon.send(with_token(ship.clone(), wrong)).result().unwrap_err();
        assert_eq!(status.code(), Code::Unauthenticated);
    }
    daemon.send(with_token(ship, Some(token))).answer().assert(Verdict::Allow, Cause::AllowedTool);
    daemon.ask(&call("ship").agent("other"));

    let mut check = daemon.sandbox.command(&["check", "ship", "--agent", "scout", "--addr", &daemon.address]);
    Process::spawn(&mut check).finish().assert_exit(2);
    Process::spawn(check.env("ASKFIRST_AGENT_TOKEN", token)).finish().assert_exit(0);
}
