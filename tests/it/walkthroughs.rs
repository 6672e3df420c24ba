//! The programs in `examples/`, run against a daemon with their own policies.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use crate::support::{
    pb::{Approval, ResolveApprovalRequest, approval::Subject},
    *,
};

const WORKER_TOKEN: &str = "example-fare-worker-token";

/// `cargo test` has built it already, but `cargo test --test it` would leave it missing or stale.
static AGENT: LazyLock<PathBuf> = LazyLock::new(|| built_example("agent"));

fn built_example(name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--frozen", "--example", name, "--message-format", "json-render-diagnostics"]);
    cargo.args(["--profile", if cfg!(debug_assertions) { "test" } else { "release" }]);
    cargo.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    // Cargo sets these for a test. A dependency's build script watches them, so all would be built again.
    let is_of_the_test =
        |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") || name == "OUT_DIR";
    for name in std::env::vars().map(|(name, _)| name).filter(is_of_the_test) {
        cargo.env_remove(name);
    }
    let built = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let messages = json_lines(&String::from_utf8_lossy(&built.stdout));
    messages.iter().rev().find_map(|message| message["executable"].as_str()).unwrap().into()
}

#[test]
fn the_short_example_says_to_run_only_what_is_allowed() {
    let daemon = Daemon::start("allowed_tools = ['search']\nblocked_tools = ['drop']");
    let program = built_example("check");
    let check = |tool| Process::spawn(Command::new(&program).arg(tool).env("ASKFIRST_ADDR", &daemon.address));
    assert_eq!(check("search").finish().assert_exit(0).stdout, "run the tool\n");
    check("drop").finish().assert_exit(1);
    let mut waiting = check("deploy");
    daemon.owner().approve(&daemon.owner().next_pending());
    waiting.finish().assert_exit(0);
}

fn policy(example: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(example).join("policy.toml"))
        .unwrap()
}

fn start(example: &str) -> (Daemon, Process) {
    let mut command = Command::new(&*AGENT);
    let daemon = Daemon::start(policy(example));
    let agent = Process::spawn(command.arg(example).env("ASKFIRST_ADDR", &daemon.address));
    (daemon, agent)
}

fn start_worker(daemon: &Daemon) -> Process {
    let settings = [("ASKFIRST_REVIEW_ADDR", daemon.review_address.as_str()), ("ASKFIRST_REVIEW_TOKEN", WORKER_TOKEN)];
    Process::spawn(Command::new(&*AGENT).arg("fare-worker").envs(settings))
}

/// Waits for an approval that the owner can answer, and checks its tool, title or prompt.
#[track_caller]
fn next(daemon: &Daemon, about: &str) -> Approval {
    let owner = daemon.owner();
    let approval = eventually(|| {
        let pending = owner.list(Default::default()).unwrap().approvals;
        pending.into_iter().find(|approval| approval.can_answer).ok_or_else(|| format!("nothing asks about {about}"))
    });
    let subject = match approval.subject.as_ref().unwrap() {
        Subject::Call(call) => &call.tool,
        Subject::Plan(plan) => &plan.title,
        Subject::Question(question) => &question.prompt,
    };
    assert_eq!(subject, about);
    approval
}

#[track_caller]
fn approve(daemon: &Daemon, about: &str) {
    daemon.owner().approve(&next(daemon, about).id);
}

#[track_caller]
fn approve_with(daemon: &Daemon, about: &str, values: Value) {
    let id = next(daemon, about).id;
    let answer = ResolveApprovalRequest { id, approve: true, values_json: values.to_string(), ..Default::default() };
    daemon.owner().resolve(answer).unwrap();
}

#[track_caller]
fn assert_ran(finished: &Finished, expected: &[&str]) {
    assert_eq!(finished.stdout.lines().collect::<Vec<_>>(), expected, "{}", finished.stderr);
}

/// The README shows what these runs print.
#[track_caller]
fn assert_ran_as_documented(finished: &Finished, expected: &[&str]) {
    assert_ran(finished, expected);
    assert_mentions(include_str!("../../examples/README.md"), &[&finished.stdout]);
}

#[test]
fn each_policy_has_tests_and_passes_them_with_no_warning() {
    for policy in ["travel", "infrastructure", "interview"].map(policy) {
        assert_mentions(&policy, &["[[test]]"]);
        assert_eq!(Sandbox::with_policy(&policy).validate().assert_exit(0).stderr, "", "{policy}");
    }
}

#[test]
fn travel_books_the_workers_fare_for_the_passenger_that_a_person_named() {
    let (daemon, mut agent) = start("travel");
    let _worker = start_worker(&daemon);
    approve_with(&daemon, "add_passenger", json!({"name": "A. Passenger", "seat": "window"}));

    let booking = next(&daemon, "book_flight").id;
    let as_worker = Reviewer::new(&daemon.review_address, Some(WORKER_TOKEN));
    assert_eq!(as_worker.vote(&booking, true, "").unwrap_err().code(), Code::PermissionDenied);
    daemon.owner().approve(&booking);

    assert_ran_as_documented(
        &agent.finish().assert_exit(0),
        &[
            r#"ran add_passenger {"flight":"XX204","name":"A. Passenger","seat":"window"}"#,
            r#"ran book_flight {"flight":"XX204","passenger":"add_passenger-1","price":189}"#,
        ],
    );
    let voters: Vec<_> = daemon.audit("vote").iter().map(|vote| vote["reviewer"].clone()).collect();
    assert_eq!(voters, ["fare-worker", "owner", "owner"]);
}

#[test]
fn infrastructure_runs_its_plan_on_one_approval_and_is_stopped_when_it_strays() {
    let (daemon, mut agent) = start("infrastructure");
    approve(&daemon, "Release checkout 2.4.0");
    let stray = next(&daemon, "scale_service");
    assert_mentions(&stray.effective_arguments_json, &["payments"]);
    daemon.owner().refuse(&stray.id, "That was not agreed.");

    let finished = agent.finish().assert_exit(1);
    assert_mentions(&finished.stderr, &["scale_service did not run", "That was not agreed."]);
    assert_ran_as_documented(
        &finished,
        &[
            r#"ran snapshot_database {"database":"orders"}"#,
            r#"ran scale_service {"replicas":4,"service":"checkout"}"#,
            r#"ran deploy {"service":"checkout","version":"2.4.0"}"#,
        ],
    );
    assert_eq!(daemon.audit("decision").iter().filter(|decision| decision["cause"] == "plan").count(), 3);
}

#[test]
fn interview_makes_the_change_that_was_chosen_and_then_edited() {
    let (daemon, mut agent) = start("interview");
    approve_with(&daemon, "Which service needs alerts?", json!({"service": "search"}));
    approve_with(&daemon, r#"What should "search" alert on?"#, json!({"signals": ["errors", "latency"], "minutes": 9}));
    approve_with(&daemon, "set_alerts", json!({"minutes": 5}));

    let change = r#"ran set_alerts {"minutes":5,"service":"search","signals":["errors","latency"]}"#;
    assert_ran_as_documented(&agent.finish().assert_exit(0), &[change]);
}

#[test]
fn a_refused_plan_or_question_runs_nothing() {
    for example in ["infrastructure", "interview"] {
        let (daemon, mut agent) = start(example);
        let owner = daemon.owner();
        owner.refuse(&owner.next_pending(), "Not today.");
        let finished = agent.finish().assert_exit(1);
        assert_mentions(&finished.stderr, &["Not today."]);
        assert_ran(&finished, &[]);
    }
}

#[test]
fn nothing_runs_once_the_daemon_has_gone() {
    for example in ["travel", "infrastructure", "interview"] {
        let (daemon, mut agent) = start(example);
        daemon.owner().next_pending();
        daemon.kill9();
        assert_ran(&agent.finish().assert_exit(1), &[]);
    }
}
