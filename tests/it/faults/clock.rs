//! A system clock that jumps. `.ci/suites/clock` runs these, with libfaketime's path in `FAKETIME_LIBRARY`.

use std::{env, fs, time::Duration};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

fn start(policy: &str, offset: &str) -> Daemon {
    let sandbox = Sandbox::with_policy(policy).file("offset", offset);
    let mut command = sandbox.serve(&[]);
    command
        .env("LD_PRELOAD", env::var("FAKETIME_LIBRARY").unwrap())
        .env("FAKETIME_TIMESTAMP_FILE", sandbox.path("offset"));
    command.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    Daemon::adopt(Process::spawn(&mut command), sandbox)
}

fn jump(daemon: &Daemon, offset: &str) {
    daemon.sandbox.write("next", offset);
    daemon.expect_log("clock has jumped", || {
        fs::rename(daemon.sandbox.path("next"), daemon.sandbox.path("offset")).unwrap()
    });
}

#[test]
#[ignore = "needs libfaketime"]
fn a_jump_forward_ends_what_allows_and_nothing_that_restricts() {
    let limit = "[[limit]]\nid = 'hourly'\ntools = ['lookup']\nmax = 1\nwindow = '1h'\neffect = 'deny'";
    let daemon = start(&format!("{POLICY}{limit}"), "-20d");
    let owner = daemon.owner();
    assert_eq!(daemon.verdict(&call("lookup")), Verdict::Allow);
    owner.grant(&call("pack"), Terms::TOOL.lasting(HOUR));
    owner.approve(&daemon.ask(&call("sort")));
    let pending = daemon.ask(&call("ship"));
    let scope = Some(pb::Scope { target: Some(pb::scope::Target::Agent("scout".into())) });
    let freeze = pb::FreezeRequest { scope, lifetime: HOUR.try_into().ok(), ..Default::default() };
    owner.admin(freeze, async |client, request| client.freeze(request).await).unwrap();

    let assert_strict = |daemon: &Daemon| {
        wait_until("the expiry", || daemon.owner().state(&pending) == ApprovalState::Expired);
        daemon.check(&call("lookup")).assert(Verdict::Deny, Cause::Limit);
        daemon.check(&call("lookup").agent("scout")).assert(Verdict::Deny, Cause::Operator);
        assert_eq!(daemon.race([call("pack"), call("sort")]), 0);
    };
    for offset in ["+5d", "+0"] {
        jump(&daemon, offset);
        assert_strict(&daemon);
    }
    let daemon = daemon.restart();
    assert_strict(&daemon);
    daemon.run(&["audit", "verify"]).assert_exit(0);
}

#[test]
#[ignore = "needs libfaketime"]
fn a_jump_back_makes_nothing_last_longer() {
    let daemon = start(&format!("{POLICY}approval.timeout = '5s'"), "+10d");
    daemon.owner().grant(&call("pack"), Terms::TOOL.lasting(Duration::from_secs(3)));
    daemon.owner().approve(&daemon.ask(&call("sort")));
    let id = daemon.ask(&call("ship"));
    jump(&daemon, "+0");
    let daemon = daemon.restart();
    wait_until("the expiry", || daemon.owner().state(&id) == ApprovalState::Expired);
    daemon.ask(&call("sort"));
    daemon.ask(&call("pack"));
    assert_eq!(daemon.verdict(&call("lookup")), Verdict::Allow);
    daemon.run(&["audit", "verify"]).assert_exit(0);
}
