//! A grant answers asks within its terms, and nothing else.

use std::time::{Duration, SystemTime};

use crate::support::*;

fn shipment(kg: impl Into<Value>) -> Call {
    call("ship").args(json!({"kg": kg.into()})).agent("scout").session("s1")
}

fn is_granted(daemon: &Daemon, call: &Call) -> bool {
    let answer = daemon.check(call);
    (answer.verdict(), answer.cause()) == (Verdict::Allow, Cause::Grant)
}

/// Approves a call with `remember`, and collects that.
fn remember(daemon: &Daemon, call: &Call, terms: Terms) {
    daemon.owner().cast(yes(&daemon.ask(call)).remember(terms));
    daemon.check(call).assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn a_grant_reaches_as_far_as_its_terms() {
    let strangers: &[fn(&mut Call)] = &[
        |call| call.agent = "novice".into(),
        |call| call.user = "support".into(),
        |call| call.tool = "Ship".into(),
        |call| call.tool = "shipyard".into(),
        |call| call.server = "dock".into(),
    ];
    for terms in [Terms::EXACT, Terms::TOOL, Terms::EXACT.everywhere(), Terms::TOOL.everywhere()] {
        for ahead_of_time in [false, true] {
            let daemon = Daemon::start(POLICY);
            if ahead_of_time {
                daemon.owner().grant(&shipment(1), terms);
            } else {
                remember(&daemon, &shipment(1), terms);
            }
            let calls = [shipment(1), shipment(1), shipment(2), shipment(1).session("s2")];
            assert_eq!(
                calls.map(|call| is_granted(&daemon, &call)),
                [true, true, terms.any_arguments, terms.any_session]
            );
            for stranger in strangers {
                daemon.ask(&shipment(1).but(stranger));
            }
        }
    }
}

#[test]
fn a_remembered_call_is_bound_to_its_folders_its_context_and_its_edit() {
    let daemon = Daemon::start(format!("{POLICY}tools.ship = {{ risk = 'high', args = {{ label = 'read' }} }}"));
    remember(&daemon, &shipment(1), Terms::EXACT);
    daemon.ask(&shipment(1).but(|call| call.cwd = "/etc".into()));
    daemon.ask(&shipment(1).but(|call| call.context = [("site".into(), "south".into())].into()));

    daemon.owner().cast(yes(&daemon.ask(&shipment(900))).values(json!({"kg": 9})).remember(Terms::EXACT));
    daemon.check(&shipment(900)).assert(Verdict::AllowChanged, Cause::Approved);
    assert_eq!([900, 9].map(|kg| is_granted(&daemon, &shipment(kg))), [false, true]);
}

#[test]
fn three_uses_give_exactly_three_under_concurrency() {
    let daemon = Daemon::start(POLICY);
    remember(&daemon, &shipment(0), Terms::EXACT.uses(3));
    assert_eq!(daemon.race((0..48).map(|_| shipment(0))), 3);
    daemon.owner().refuse(&daemon.owner().next_pending(), "");
    daemon.owner().grant(&shipment(0), Terms::TOOL.uses(3));
    assert_eq!(daemon.race((1..48).map(shipment)), 3);
    assert_eq!(daemon.owner().grants(), []);
}

#[test]
fn grants_their_uses_and_their_revocation_survive_a_crash() {
    let daemon = Daemon::start(POLICY);
    let kept = daemon.owner().grant(&shipment(1), Terms::EXACT.uses(2)).id;
    let revoked = daemon.owner().grant(&shipment(2), Terms::EXACT).id;
    daemon.owner().revoke(&revoked).unwrap();
    assert!(is_granted(&daemon, &shipment(1)));
    assert_eq!(daemon.audit("decision")[0]["grant_id"], kept);
    assert_eq!(daemon.audit("grant").len(), 3);

    let daemon = daemon.restart();
    let [listed] = daemon.owner().grants().try_into().unwrap();
    assert_eq!((listed.id, listed.uses, listed.reviewers), (kept, 1, vec!["owner".to_owned()]));
    assert_eq!(daemon.owner().revoke(&revoked).unwrap_err().code(), Code::NotFound);
    assert_eq!([1, 2].map(|kg| is_granted(&daemon, &shipment(kg))), [true, false]);
    daemon.restart().ask(&shipment(1));
}

#[test]
fn a_grant_lasts_an_hour_or_its_lifetime() {
    let daemon = Daemon::start(POLICY);
    let expiry = |grant: pb::Grant| SystemTime::try_from(grant.expire_time.unwrap()).unwrap();
    let left = expiry(daemon.owner().grant(&shipment(1), Terms::EXACT)).duration_since(SystemTime::now()).unwrap();
    assert!((3500..=3600).contains(&left.as_secs()), "{left:?}");

    let end = expiry(daemon.owner().grant(&shipment(2), Terms::EXACT.lasting(Duration::from_millis(50))));
    wait_until("the grant is overdue", || SystemTime::now() > end);
    daemon.ask(&shipment(2));
    assert_eq!(daemon.owner().grants().len(), 1);
}

#[test]
fn no_grant_answers_a_deny_input_external_work_or_what_cannot_be_told() {
    let daemon = Daemon::start(
        "blocked_tools = ['shred']
        blocked_patterns = ['vault']
        rule = [{ id = 'heavy', effect = 'deny', tools = ['ship'], args.kg = { gt = 100 } }]
        tools.book = { input = [{ name = 'name', type = 'string' }] }
        tools.fare = { external = true }
        tools.sh = { args = { command = 'shell' } }",
    );
    let as_scout = |tool: &str| call(tool).agent("scout").session("s1");
    for (call, verdict) in [
        (as_scout("shred"), Verdict::Deny),
        (as_scout("pack").args(json!({"into": "vault"})), Verdict::Deny),
        (shipment(500), Verdict::Deny),
        (shipment("500"), Verdict::Deny),
        (shipment("500 kg"), Verdict::Pending),
        (as_scout("book"), Verdict::Pending),
        (as_scout("fare"), Verdict::Pending),
        (as_scout("sh").args(json!({"command": "$CMD"})), Verdict::Pending),
    ] {
        daemon.owner().grant(&call, Terms::TOOL);
        assert_eq!(daemon.verdict(&call), verdict, "{call:?}");
    }
    assert!(is_granted(&daemon, &shipment(5)));
}

#[test]
fn calls_under_a_grant_count_and_no_grant_answers_the_limit() {
    let daemon = Daemon::start(format!("max_actions = 3\n{POLICY}"));
    let owner = daemon.owner();
    owner.grant(&shipment(0), Terms::TOOL);
    assert_eq!(daemon.race((1..24).map(shipment)), 3);
    assert_eq!(owner.grants()[0].uses, 3);

    // Remembering the answer to the limit does not answer it the next time.
    remember(&daemon, &shipment(0), Terms::TOOL);
    assert_eq!(daemon.race((24..48).map(shipment)), 3);
}

#[test]
fn a_new_grant_answers_what_waits_and_undoes_no_refusal() {
    let daemon = Daemon::start(POLICY);
    let [open, refused] = [1, 2].map(|kg| daemon.ask(&shipment(kg)));
    daemon.owner().refuse(&refused, "");
    daemon.owner().grant(&shipment(0), Terms::TOOL);
    assert_eq!(daemon.check(&shipment(1)).assert(Verdict::Allow, Cause::Grant).approval_id, open);
    daemon.check(&shipment(2)).assert(Verdict::Deny, Cause::Refused);
}

#[test]
fn a_grant_answers_only_the_routes_that_its_reviewers_satisfy() {
    let policy = |people| {
        let routes = "rule = [
                { id = 'dear', effect = 'ask', args.kg = { gt = 10 }, route = 'finance' },
                { id = 'dearer', effect = 'ask', args.kg = { equals = 0 }, route = 'board' },
            ]
            routes.finance = { reviewers = ['finance'] }
            routes.board = { reviewers = ['finance'], quorum = 2 }";
        format!("{routes}{}", reviewers(people))
    };
    let daemon = Daemon::start(policy("treasury:finance controller:finance payroll:finance"));
    daemon.owner().grant_rules(&shipment(0), &["dear", "dearer"]);
    assert_eq!([1, 11].map(|kg| is_granted(&daemon, &shipment(kg))), [true, false]);
    for name in ["treasury", "controller"] {
        daemon.reviewer(name).grant_rules(&shipment(0), &["dear", "dearer"]);
    }
    assert_eq!([12, 0].map(|kg| is_granted(&daemon, &shipment(kg))), [true, false]);

    daemon.reload(&policy("controller payroll:finance clerk:finance"));
    daemon.ask(&shipment(13));
}

#[test]
fn a_quorum_remembers_only_together_and_on_the_narrowest_terms() {
    let daemon = Daemon::start(format!("approval.quorum = 2{}", reviewers("treasury")));
    let (owner, treasury) = (daemon.owner(), daemon.reviewer("treasury"));
    let id = daemon.ask(&shipment(1));
    owner.approve(&id);
    treasury.cast(yes(&id).remember(Terms::TOOL));
    assert_eq!(owner.grants(), []);

    let id = daemon.ask(&shipment(2));
    owner.cast(yes(&id).remember(Terms::TOOL.uses(2)));
    assert_eq!(owner.grants(), []);
    treasury.cast(yes(&id).remember(Terms::EXACT.everywhere()));
    daemon.check(&shipment(2)).assert(Verdict::Allow, Cause::Approved);
    let calls = [shipment(3), shipment(2).session("s2"), shipment(2), shipment(2), shipment(2)];
    assert_eq!(calls.map(|call| is_granted(&daemon, &call)), [false, false, true, true, false]);
}

#[test]
fn a_grant_that_could_be_misread_is_refused() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let mistakes: &[Mistake<pb::Grant>] = &[
        (|grant| grant.tool.clear(), "tool"),
        (|grant| grant.id = "mine".into(), "daemon"),
        (|grant| grant.reviewers = vec!["treasury".into()], "daemon"),
        (|grant| grant.uses = 1, "daemon"),
        (|grant| grant.expire_time = Some(SystemTime::now().into()), "daemon"),
        (|grant| grant.arguments_json = "[]".into(), "object"),
        (|grant| grant.terms = Some(Terms::TOOL), "any_arguments"),
        (|grant| grant.terms = Some(Terms::EXACT.everywhere()), "any_session"),
        (|grant| grant.terms = Some(Terms::EXACT.lasting(Duration::ZERO)), "lifetime"),
        (
            |grant| grant.terms.as_mut().unwrap().lifetime = Some(prost_types::Duration { seconds: -1, nanos: 0 }),
            "lifetime",
        ),
    ];
    for (mistake, cause) in mistakes {
        let mut grant = shipment(1).grant(Terms::EXACT);
        mistake(&mut grant);
        assert_status(owner.create_grant(grant), Code::InvalidArgument, cause);
    }
    let ballot = yes(&daemon.ask(&shipment(1))).remember(Terms::EXACT.lasting(Duration::ZERO));
    owner.assert_turned_down(ballot, Code::InvalidArgument, "lifetime");
    let stranger = Reviewer::new(&daemon.review_address, None);
    assert_status(stranger.create_grant(shipment(1).grant(Terms::TOOL)), Code::Unauthenticated, "token");
    assert_eq!(owner.grants(), []);
}

#[test]
fn grants_are_listed_by_page_agent_and_session() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let calls = [shipment(1), shipment(2), shipment(3), shipment(1).session("s2"), shipment(1).agent("novice")];
    let ids = calls.map(|call| owner.grant(&call, Terms::EXACT).id);
    for (agent, session, expected) in [("", "", &ids[..]), ("scout", "", &ids[..4]), ("scout", "s1", &ids[..3])] {
        let mut request =
            pb::ListGrantsRequest { agent: agent.into(), session: session.into(), page_size: 2, page_token: "".into() };
        let mut listed = Vec::new();
        loop {
            let page = owner.list_grants(request.clone()).unwrap();
            assert!(page.grants.len() <= 2);
            listed.extend(page.grants.into_iter().map(|grant| grant.id));
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        assert_eq!(listed, expected);
    }
}

fn deploy(secret: &str) -> Call {
    call("sh").args(json!({"command": format!("API_TOKEN={secret} deploy"), "password": secret}))
}

#[test]
fn a_secret_is_in_no_listed_or_logged_grant() {
    let daemon = Daemon::start(POLICY);
    let created = daemon.owner().grant(&deploy("dummy123"), Terms::EXACT);
    assert!(is_granted(&daemon, &deploy("dummy123")));
    remember(&daemon, &deploy("dummy456"), Terms::EXACT);
    assert!(is_granted(&daemon, &deploy("dummy456")));
    let shown = format!("{created:?}{:?}{}{}", daemon.owner().grants(), daemon.audit_text(), daemon.log());
    assert_omits(&shown, &["dummy123", "dummy456"]);
}

#[test]
fn a_grant_leaves_no_secret_on_disk() {
    let daemon = Daemon::start(POLICY);
    // Not by an approval, which holds its call whole for reviewers to read.
    let created = daemon.owner().grant(&deploy("dummy123"), Terms::EXACT);
    assert!(is_granted(&daemon, &deploy("dummy123")));
    let state = daemon.kill9();
    let files = std::fs::read_dir(state.path("state")).unwrap().map(|entry| entry.unwrap().path());
    let stored: Vec<u8> = files.filter(|path| path.is_file()).flat_map(|path| std::fs::read(path).unwrap()).collect();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains(&created.id) && !stored.contains("dummy123"));
}

#[test]
fn a_remembered_call_asks_again_once_its_path_leads_elsewhere() {
    let daemon = Daemon::start("tools.open = { risk = 'high', args = { path = 'read' } }");
    let open = call("open").args(json!({"path": "/app/notes"}));
    daemon.owner().cast(yes(&daemon.ask(&open)).remember(Terms::EXACT));
    assert_eq!(daemon.race([open.clone(), open.clone()]), 2);
    daemon.ask(&open.but(|call| call.links = vec![pb::Link { path: "/app/notes".into(), target: "/srv/pay".into() }]));
}

#[test]
fn a_grant_answers_only_the_rules_that_its_reviewers_saw_or_named() {
    let daemon = Daemon::start("include = ['preset:recommended']");
    let owner = daemon.owner();
    let bash = |session: &str, command: &str| call("Bash").session(session).args(json!({"command": command}));
    let granted = |session| {
        ["make check", "git push --force", "cat ~/.ssh/id_rsa"]
            .map(|command| is_granted(&daemon, &bash(session, command)))
    };
    owner.cast(yes(&daemon.ask(&bash("plain", "make"))).remember(Terms::TOOL));
    assert_eq!(granted("plain"), [true, false, false]);

    owner.cast(yes(&daemon.ask(&bash("saw", "git push -f origin a"))).remember(Terms::TOOL));
    assert_eq!(granted("saw"), [true, true, false]);

    let edit = json!({"command": "git push -f origin a"});
    owner.cast(yes(&daemon.ask(&bash("edited", "make"))).values(edit).remember(Terms::TOOL));
    assert_eq!(granted("edited"), [true, false, false]);

    let create =
        |rule| daemon.run(&["grants", "create", "Bash", "--any-arguments", "--session", "named", "--rule", rule]);
    assert_mentions(&create("read-secret").assert_exit(1).stderr, &["no rule `read-secret`"]);
    assert_mentions(&create("read-secrets").assert_exit(0).stdout, &["answers read-secrets"]);
    assert_eq!(granted("named"), [true, false, true]);
}
