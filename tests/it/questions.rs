//! `AskHuman` collects typed values and choices.

use pb::FieldType;

use crate::support::*;

fn field(name: &str, kind: FieldType, labels: &[&str]) -> pb::Field {
    let choices = labels.iter().map(|&label| pb::Choice { label: label.into(), ..Default::default() }).collect();
    pb::Field { name: name.into(), r#type: kind.into(), choices, ..Default::default() }
}

fn interview() -> Question {
    let fields = vec![
        field("size", FieldType::Unspecified, &["small", "large"]),
        field("zones", FieldType::List, &["north", "south", "east"]),
        pb::Field { optional: true, ..field("replicas", FieldType::Integer, &[]) },
    ];
    Question { fields, agent: "scout".into(), ..question("How shall it run?") }
}

#[track_caller]
fn pose(daemon: &Daemon, question: &Question) -> String {
    let reply = daemon.ask_human(question).unwrap();
    assert_eq!(reply.verdict(), Verdict::Pending, "{reply:?}");
    reply.approval_id
}

#[test]
fn answers_are_checked_survive_a_crash_and_are_collected_once() {
    let daemon = Daemon::start(POLICY);
    let id = pose(&daemon, &interview());
    let daemon = daemon.restart();
    assert_eq!(pose(&daemon, &interview()), id);
    for (values, cause) in [
        (json!({"zones": ["east"]}), "size"),
        (json!({"size": "huge", "zones": ["east"]}), "small"),
        (json!({"size": ["small"], "zones": ["east"]}), "size"),
        (json!({"size": "small", "zones": ["west"]}), "zones"),
        (json!({"size": "small", "zones": ["east"], "replicas": "2"}), "replicas"),
        (json!({"size": "small", "zones": ["east"], "colour": "red"}), "colour"),
    ] {
        daemon.owner().assert_turned_down(yes(&id).values(values), Code::InvalidArgument, cause);
    }
    let answers = json!({"size": "large", "zones": ["north", "east"], "replicas": 3});
    daemon.owner().assert_turned_down(
        yes(&id).values(&answers).remember(Terms::EXACT),
        Code::InvalidArgument,
        "remember",
    );
    daemon.owner().cast(yes(&id).values(&answers));

    let daemon = daemon.restart();
    let others: [fn(&mut Question); 5] = [
        |question| question.prompt.push('!'),
        |question| question.agent.clear(),
        |question| question.session = "s2".into(),
        |question| question.user = "support".into(),
        |question| question.fields[0].choices.truncate(1),
    ];
    for change in others {
        let mut other = interview();
        change(&mut other);
        assert_ne!(pose(&daemon, &other), id);
    }
    let reply = daemon.ask_human(&interview()).unwrap();
    assert_eq!((reply.verdict(), parsed(&reply.answers_json)), (Verdict::Handled, answers));
    assert_ne!(pose(&daemon, &interview()), id);
    assert!(daemon.audit("question").iter().any(|line| line["verdict"] == "handled"));
}

#[test]
fn a_waiting_question_with_no_fields_gets_one_answer_or_a_refusal() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let answered_by = |answer: fn(&str) -> Ballot| {
        std::thread::scope(|scope| {
            scope.spawn(|| owner.cast(answer(&owner.next_pending())));
            daemon.ask_human(&Question { wait: None, ..question("Which port?") }).unwrap()
        })
    };
    let reply = answered_by(|id| yes(id).values(json!({"answer": "north"})));
    assert_eq!((reply.verdict(), parsed(&reply.answers_json)), (Verdict::Handled, json!({"answer": "north"})));

    let reply = answered_by(|id| Ballot { reason: "Ask tomorrow.".into(), ..no(id) });
    assert_eq!((reply.verdict(), reply.cause(), &*reply.answers_json), (Verdict::Deny, Cause::Refused, ""));
    assert_mentions(&reply.reason, &["Ask tomorrow."]);
}

#[test]
fn a_question_that_could_not_be_answered_is_refused() {
    let daemon = Daemon::start(POLICY);
    let mistakes: [Mistake<Question>; 6] = [
        (|question| question.prompt.clear(), "prompt"),
        (|question| question.fields[0].name.clear(), "name"),
        (|question| question.fields[1].name = "size".into(), "size"),
        (|question| question.fields[0].set_type(FieldType::Boolean), "choices"),
        (|question| question.fields[2].r#type = 99, "type"),
        (|question| question.route = "nowhere".into(), "nowhere"),
    ];
    for (mistake, cause) in mistakes {
        let mut question = interview();
        mistake(&mut question);
        assert_status(daemon.ask_human(&question), Code::InvalidArgument, cause);
    }
    assert!(daemon.owner().pending().is_empty());
}

#[test]
fn a_question_goes_to_its_route() {
    let daemon = Daemon::start(format!("routes.money.reviewers = ['treasury']{}", reviewers("treasury")));
    let id = pose(&daemon, &Question { route: "money".into(), ..question("Which account?") });
    let ballot = yes(&id).values(json!({"answer": "main"}));
    daemon.owner().assert_turned_down(ballot.clone(), Code::PermissionDenied, "route");
    assert_eq!(daemon.reviewer("treasury").cast(ballot).state(), ApprovalState::Approved);
}

#[test]
fn a_question_that_nobody_answers_is_denied() {
    for (policy, cause) in [("unattended = 'allow'", Cause::Unattended), ("timeout = '1s'", Cause::Expired)] {
        let daemon = Daemon::start(format!("approval.{policy}"));
        let reply = daemon.ask_human(&Question { wait: None, ..interview() }).unwrap();
        assert_eq!((reply.verdict(), reply.cause()), (Verdict::Deny, cause));
    }
}
