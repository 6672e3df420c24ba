//! Approvals, limits and the outbox, on a real store and a clock that the test moves.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicI64, Ordering::SeqCst},
    time::Duration,
};

use super::*;
use crate::{
    audit::Rotation,
    call::{Call, Subject},
    model::{Approval, Attempt, Decision, NewVote, NoticeKind, Principal, State, Verdict},
    policy::Cause,
    store::sqlite::Sqlite,
    telemetry::{Exporters, Telemetry},
    time::Timestamp,
};

const YEAR: Duration = Duration::from_secs(365 * 86_400);

struct World {
    engine: Arc<Engine>,
    telemetry: Telemetry,
    clock: Arc<AtomicI64>,
    folder: tempfile::TempDir,
}

fn reviewer(name: &str) -> Principal {
    Principal::Reviewer(Some(TokenHash::of(name)))
}

impl World {
    async fn new(policy: &str) -> Self {
        let (folder, clock) = (tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(clock::now().0)));
        let time = clock.clone();
        let store =
            Sqlite::open(&folder.path().join("db")).unwrap().spawn(move || Timestamp(time.load(SeqCst))).unwrap();
        let rotation = Rotation { file_bytes: u64::MAX / 2, files_kept: 1, retention: YEAR };
        let audit = Audit::open("log".into(), folder.path(), rotation, false).unwrap();
        let settings = Settings {
            max_request_bytes: 1000,
            json: crate::call::JsonLimits { depth: 10, parsed_bytes: 1 << 20 },
            max_waiting_bytes: 1 << 20,
            max_waiting: 10,
            max_pending_per_session: 10,
            max_pending: 10,
            max_pending_bytes: u64::MAX,
            retention: Retention { ended_approvals: YEAR, ended_bytes: u64::MAX, idle_sessions: YEAR, decisions: 1000 },
            owner: Some(TokenHash::of("owner")),
            serves_channels: true,
        };
        let policy = format!("reviewers.oncall.token_sha256 = '{}'\n{policy}", TokenHash::of("oncall"));
        let telemetry = Telemetry::new(&Exporters::from_environment().unwrap(), false);
        let engine =
            Engine::open(settings, store, audit, crate::fuzz::load(&policy).unwrap(), telemetry.metrics.clone());
        Self { engine: engine.await.unwrap(), telemetry, clock, folder }
    }

    /// Lets time pass with no chore, as while the daemon is down.
    fn skip(&self, seconds: i64) {
        self.clock.fetch_add(seconds * 1000, SeqCst);
    }

    async fn pass(&self, seconds: i64) {
        self.skip(seconds);
        self.engine.sweep().await.unwrap();
    }

    async fn check(&self, tool: &str) -> Decision {
        let agent = Principal::Agent { name: String::new(), token: None, needs_token: false };
        let subject = Subject::Call(Call::new(tool.into(), "", 1).unwrap().into());
        let (now, mut observation) = (Some(tokio::time::Instant::now()), self.telemetry.observe("", &HashMap::new()));
        let request = Request { bytes: 0, read: Arc::new(move || Ok(subject.clone())) };
        self.engine.check(&agent, request, now, &mut observation).await.unwrap()
    }

    async fn ask(&self, tool: &str) -> String {
        let decision = self.check(tool).await;
        assert_eq!(decision.verdict, Verdict::Pending);
        decision.approval_id.unwrap()
    }

    async fn vote(&self, name: &str, id: &str, approve: bool, values_json: &str) -> Result<Approval, Error> {
        let vote = NewVote { approval_id: id.into(), approve, values_json: values_json.into(), ..NewVote::default() };
        Ok(self.engine.vote(&reviewer(name), vote).await?.approval)
    }

    async fn end(&self, id: &str) -> (State, Option<(Verdict, Cause)>) {
        let approval = self.engine.approval(&reviewer("owner"), id).await.unwrap().approval;
        (approval.state, approval.outcome.map(|outcome| (outcome.verdict, outcome.cause)))
    }

    fn logged(&self, text: &str) -> usize {
        std::fs::read_to_string(self.folder.path().join("audit-000001.jsonl")).unwrap().matches(text).count()
    }

    /// Tries the next notice that is due, if there is one.
    async fn send(&self, attempt: Attempt) -> Option<NoticeKind> {
        let delivery = self.engine.due_deliveries("team".into(), 1, vec![]).await.unwrap().pop()?;
        let notice = delivery.queue[0].clone();
        self.engine.note_attempt(delivery, notice.clone(), attempt).await.unwrap();
        Some(notice.kind)
    }
}

#[tokio::test]
async fn an_approval_expires_at_its_timeout_whatever_votes_it_has_and_whether_or_not_a_chore_has_run() {
    let world = World::new("approval = { timeout = '60s', quorum = 2 }").await;
    let id = world.ask("ship").await;
    world.pass(59).await;
    world.vote("owner", &id, true, "").await.unwrap();
    world.skip(1);
    assert!(matches!(world.vote("oncall", &id, true, "").await, Err(Error::Ended(State::Expired))));
    assert_eq!(world.check("ship").await.cause, Cause::Expired);
    assert_eq!(world.end(&id).await, (State::Expired, Some((Verdict::Deny, Cause::Expired))));
    assert_ne!(world.ask("ship").await, id);
}

#[tokio::test]
async fn an_answer_that_nobody_collects_lapses_and_a_yes_says_so_once() {
    let world = World::new("approval.timeout = '60s'").await;
    let (approved, refused, collected) = (world.ask("ship").await, world.ask("sort").await, world.ask("pack").await);
    for (id, approve) in [(&approved, true), (&refused, false), (&collected, true)] {
        world.vote("owner", id, approve, "").await.unwrap();
    }
    world.pass(59).await;
    assert_eq!(world.end(&approved).await, (State::Approved, None));
    assert_eq!(world.check("pack").await.verdict, Verdict::Allow);
    world.pass(1).await;
    assert_eq!(world.end(&approved).await, (State::Approved, Some((Verdict::Deny, Cause::Expired))));
    assert_eq!(world.end(&collected).await, (State::Approved, Some((Verdict::Allow, Cause::Approved))));
    assert_ne!(world.ask("ship").await, approved);
    assert_ne!(world.ask("sort").await, refused);
    assert_eq!(world.logged("did not collect"), 1);
}

#[tokio::test]
async fn a_route_that_an_edit_brings_in_gets_its_whole_time_before_it_escalates() {
    let world = World::new(
        "rule = [{ id = 'abroad', effect = 'ask', args.abroad = { equals = true }, route = 'legal' }]
        routes.legal = { reviewers = ['oncall'], escalate = { after = '60s', reviewers = ['owner'] } }",
    )
    .await;
    let id = world.ask("ship").await;
    world.pass(100).await;
    assert_eq!(world.vote("owner", &id, true, r#"{"abroad": true}"#).await.unwrap().state, State::Pending);
    world.pass(59).await;
    assert_eq!(world.logged("escalated"), 0);
    world.pass(1).await;
    assert_eq!(world.logged("escalated"), 1);
}

#[tokio::test]
async fn a_window_frees_up_on_time_and_a_yes_that_meets_a_full_limit_records_that() {
    let limit = "{ id = 'hourly', tools = ['ship', 'pack'], max = 1, window = '1h', effect = 'deny' }";
    let world = World::new(&format!("allowed_tools = ['pack']\nlimit = [{limit}]")).await;
    let id = world.ask("ship").await;
    world.vote("owner", &id, true, "").await.unwrap();
    assert_eq!(world.check("pack").await.verdict, Verdict::Allow);
    assert_eq!(world.check("ship").await.cause, Cause::Limit);
    assert_eq!(world.end(&id).await, (State::Approved, Some((Verdict::Deny, Cause::Limit))));
    world.pass(3599).await;
    assert_eq!(world.check("pack").await.verdict, Verdict::Deny);
    world.pass(1).await;
    assert_eq!(world.check("pack").await.verdict, Verdict::Allow);
}

#[tokio::test]
async fn a_failed_notice_is_retried_later_and_later_until_the_end_takes_its_place() {
    let channel = "channels.team = { kind = 'webhook', url = 'https://example.com', secret_env = 'S' }";
    let world = World::new(&format!("approval = {{ channels = ['team'], timeout = '1h' }}\n{channel}")).await;
    let (id, failure) = (world.ask("ship").await, || Attempt::Failed(Duration::ZERO));
    for pause in [1, 2, 4, 8, 16, 32, 60, 60, 60, 60] {
        assert_eq!(world.send(failure()).await, Some(NoticeKind::Requested));
        world.skip(pause / 2);
        assert_eq!(world.send(failure()).await, None);
        world.skip(pause - pause / 2);
    }
    world.vote("owner", &id, false, "").await.unwrap();
    assert_eq!(world.send(failure()).await, Some(NoticeKind::Ended));
    world.pass(3600).await;
    assert_eq!(world.send(failure()).await, None);
}
