//! The manual's bounds, at the limit and one past it, in a daemon whose memory is capped.
//! Those that a flag sets are tried in `bad_input`, `faults` and `startup`, and those of a hook, the MCP proxy or a
//! channel with its other tests.

use tonic::Status;

use crate::support::*;

const POLICY: &str = "include = ['preset:recommended']
disable = ['write-secrets']
tools.run = { risk = 'high', args = { shell = 'shell', sql = 'sql' } }
rule = [{ id = 'tidy', effect = 'allow', run = ['find', 'touch', 'unknown'], write = ['/app/**'] }]
tools.pay = 'low'
limit = [{ id = 'each', tools = ['pay'], per = 'args.to', max = 9, effect = 'deny' }]";

/// It counts address space, of which the threads' unused stacks take 320 MiB.
const MEMORY_CAP: u64 = 768 << 20;

fn capped() -> Daemon {
    let sandbox = Sandbox::with_policy(POLICY);
    // The allocator would reserve a gibibyte of addresses.
    let daemon = Daemon::adopt(Process::spawn(sandbox.serve(&[]).env("MIMALLOC_ARENA_RESERVE", "32MiB")), sandbox);
    #[cfg(target_os = "linux")]
    daemon.process.limit(rustix::process::Resource::Data, Some(MEMORY_CAP));
    daemon
}

fn numbered(count: usize, item: impl Fn(usize) -> String) -> Vec<String> {
    (0..count).map(item).collect()
}

#[test]
fn past_a_bound_on_reading_a_call_is_no_longer_allowed() {
    let daemon = capped();
    // An argument, a shape, and the most times that each `«part»` of it may be repeated.
    let rows = [
        ("shell", "echo «a»", (1 << 20) - 5),
        ("shell", "«( »ls« )»", 32),
        ("shell", "«true;»", 20_000),
        ("shell", "echo «time »", 500),
        ("shell", "cat «a»", 4096 - "/app".len()),
        ("shell", "find «a »-exec touch {} +", 16),
        ("shell", "cd /«a/»; cat b", 24),
        ("shell", "cd /«a»; cat b", 511),
        ("shell", "cat {«a,»a}", 255),
        ("shell", "«cd a;»cat b", 7),
        ("shell", "unknown «git »", 32),
        ("shell", "unknown git «a »", 19_998),
        ("shell", "echo «`ls`»", 2895),
        ("shell", "eval eval eval eval echo «a»", 466_019),
        ("sql", "SELECT 1 -- «a»", (1 << 20) - 12),
        ("sql", "SELECT 1«,1»", 24_999),
        ("sql", "SELECT 1 FROM t« JOIN t ON a»", 256),
    ];
    let mut wrong = Vec::new();
    for (argument, shape, most) in rows {
        let is_allowed = |count: usize| {
            let run = call("run").args(json!({argument: repeated(shape, count)})).but(|call| call.cwd = "/app".into());
            daemon.verdict(&run.session(&count.to_string())) == Verdict::Allow
        };
        if !is_allowed(most) || is_allowed(most + 1) {
            let counts: Vec<_> = (0..=2 * most).collect();
            wrong.push((shape, counts.partition_point(|count| *count == 0 || is_allowed(*count)) - 1));
        }
    }
    assert_eq!(wrong, []);
    let read = |count| daemon.verdict(&call("Read").args(json!({"file_path": repeated("/app/{«a,»a}", count)})));
    assert_eq!([read(125), read(126)], [Verdict::Allow, Verdict::Pending]);
    let pay = |count| daemon.verdict(&call("pay").args(json!({"to": numbered(count, |n| n.to_string())})));
    assert_eq!([pay(100), pay(101)], [Verdict::Allow, Verdict::Deny]);
}

#[test]
fn operations_past_those_listed_are_counted() {
    let daemon = capped();
    let listed = |count| {
        let run = call("run").args(json!({"shell": numbered(count, |n| format!("make t{n};")).concat()}));
        daemon.owner().get(&daemon.ask(&run)).unwrap().operations
    };
    assert_eq!(listed(200).len(), 200);
    assert_eq!(listed(202)[200..], ["does 2 more things"]);
}

#[test]
fn many_statements_that_every_dialect_must_read_fit_in_memory() {
    let run = call("run").args(json!({"sql": "SELECT '$';".repeat(8000)}));
    assert_eq!(capped().verdict(&run), Verdict::Allow);
}

#[test]
fn past_a_bound_on_a_request_it_is_invalid() {
    let daemon = capped();
    let owner = daemon.owner();
    let edge = |most: usize, request: &dyn Fn(usize) -> Result<(), Status>| {
        request(most).unwrap();
        assert_status(request(most + 1), Code::InvalidArgument, &most.to_string());
    };
    let names = |count| numbered(count, |number| format!("n{number}"));
    let ask = |fields| daemon.ask_human(&Question { fields, ..question("Which?") }).map(drop);
    edge(100, &|count| ask(names(count).into_iter().map(|name| pb::Field { name, ..Default::default() }).collect()));
    edge(1000, &|count| {
        let choices = names(count).into_iter().map(|label| pb::Choice { label, ..Default::default() }).collect();
        ask(vec![pb::Field { name: "one".into(), choices, ..Default::default() }])
    });
    edge(100, &|count| {
        let mut plan = plan_of([&call("ship")]);
        plan.steps[0].open_arguments = names(count);
        daemon.check_plan(&plan).map(drop)
    });
    edge(10_000, &|count| {
        let request = pb::DescribePolicyRequest { tools: names(count), ..Default::default() };
        daemon.rpc(request, async |client, request| client.describe_policy(request).await).map(drop)
    });
    edge(4096, &|count| owner.vote(&daemon.ask(&call(&count.to_string())), false, &"x".repeat(count)).map(drop));
    edge(1000, &|count| {
        let request = pb::ResolveApprovalsRequest { answers: names(count).iter().map(|id| no(id)).collect() };
        owner.rpc(request, async |client, request| client.resolve_approvals(request).await).map(drop)
    });
}

#[test]
fn past_the_most_overrides_only_freezing_everything_works() {
    let daemon = capped();
    let owner = daemon.owner();
    let freeze = |target, reason: &str| {
        let scope = Some(pb::Scope { target: Some(target) });
        let request = pb::FreezeRequest { scope, reason: reason.into(), lifetime: None };
        owner.admin(request, async |client, request| client.freeze(request).await)
    };
    let agent = |name: &str| pb::scope::Target::Agent(name.into());
    assert_status(freeze(agent("a"), &"x".repeat(3000)), Code::InvalidArgument, "3000");
    freeze(agent("a"), &"x".repeat(2950)).unwrap();
    // Copies, since a thousand synced writes would be slow.
    let copy = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 998)
                INSERT INTO overrides (id, body) SELECT i, json_set(body, '$.id', '' || i, '$.reason', '') FROM n, overrides";
    rusqlite::Connection::open(daemon.sandbox.path("state/askfirst.db")).unwrap().execute(copy, []).unwrap();
    freeze(agent("b"), "").unwrap();
    assert_status(freeze(agent("c"), ""), Code::ResourceExhausted, "1000");
    freeze(pb::scope::Target::Everything(true), "").unwrap();
}

#[test]
fn past_the_most_grants_none_is_made() {
    let daemon = capped();
    daemon.owner().grant(&call("ship"), Terms::TOOL);
    let copy = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 99998)
                INSERT INTO grants (id, key, agent_name, session_name, expire_time, body)
                SELECT i, x'', '', '', expire_time, '' FROM n, grants";
    rusqlite::Connection::open(daemon.sandbox.path("state/askfirst.db")).unwrap().execute(copy, []).unwrap();
    // A running daemon takes itself for the only writer of its SQLite file.
    let daemon = daemon.restart();
    let owner = daemon.owner();
    owner.grant(&call("pack"), Terms::TOOL);
    assert_status(owner.create_grant(call("sort").grant(Terms::TOOL)), Code::ResourceExhausted, "100000");
}

#[test]
fn past_a_bound_on_a_policy_it_is_refused() {
    let edge = |most: usize, policy: &dyn Fn(usize) -> Sandbox| {
        policy(most).validate().assert_exit(0);
        assert_mentions(&policy(most + 1).validate().assert_exit(1).stderr, &[&most.to_string()]);
    };
    edge(256, &|count| {
        format!(
            "rule = [{{ id = 'a', effect = 'deny', write = ['/{{{}}}'] }}]",
            numbered(count, |n| format!("t{n}")).join(",")
        )
        .into()
    });
    edge(1024, &|count| {
        (1..count).fold("include = ['more/*.toml']".into(), |all, n| all.file(&format!("more/{n}.toml"), "version = 1"))
    });
    edge(32, &|count| {
        let last = Sandbox::with_policy("include = ['2.toml']").file(&format!("{count}.toml"), "version = 1");
        (2..count).fold(last, |all, n| all.file(&format!("{n}.toml"), format!("include = ['{}.toml']", n + 1)))
    });
}
