//! What each release stored must open whole. Its files are in tests/fixtures/releases, and never change.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::support::*;

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/releases");
pub const KEEP_ALL: [&str; 2] = ["--approval-retention=100y", "--session-retention=100y"];
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

const RECORDED_POLICY: &str = "version = 1
allowed_tools = ['lookup', 'browse', 'mail', 'refund']
approval.timeout = '100y'
agents.counted.max_actions = 2
label = [{ name = 'web', tools = ['browse'] }]
rule = [{ id = 'no-mail', effect = 'deny', tools = ['mail'], after = ['web'] }]
limit = [{ id = 'refunds', tools = ['refund'], sum = 'amount', max = 10, window = '100y', effect = 'deny' }]
";

pub fn all() -> Vec<PathBuf> {
    glob::glob(&format!("{RELEASES}/*/policy.toml")).unwrap().map(|file| file.unwrap().with_file_name("")).collect()
}

/// `file` is the one that is about to be recorded.
pub fn this_one(file: &str) -> (PathBuf, &'static str) {
    let folder = Path::new(RELEASES).join(env!("CARGO_PKG_VERSION"));
    assert!(!folder.join(file).exists(), "this version's fixture exists and never changes; raise the version first");
    fs::create_dir_all(folder.join("state/audit")).unwrap();
    (folder, RECORDED_POLICY)
}

fn refund(amount: f64) -> Call {
    call("refund").args(json!({"amount": amount}))
}

pub fn fill(daemon: &Daemon) {
    let owner = daemon.owner();
    assert_eq!(daemon.race([call("lookup").agent("counted"), call("browse"), refund(7.5)]), 3);
    daemon.ask(&call("pending").args(r#"{"id": 9007199254740993, "to": "é"}"#));
    owner.cast(yes(&daemon.ask(&call("edited"))).values(json!({"n": 2})));
    owner.refuse(&daemon.ask(&call("refused")), "Too heavy.");
    owner.approve(&daemon.ask(&call("collected")));
    daemon.check(&call("collected"));
    owner.grant(&call("granted"), Terms::TOOL.uses(1).lasting(CENTURY));
    owner.approve(&daemon.propose(&plan_of([&call("planned")])));
    owner.cast(yes(&daemon.ask_human(&question("Which?")).unwrap().approval_id).values(json!({"answer": "This."})));
    let scope = Some(pb::Scope { target: Some(pb::scope::Target::Agent("frozen".into())) });
    owner.admin(pb::FreezeRequest { scope, ..Default::default() }, async |client, it| client.freeze(it).await).unwrap();
}

#[track_caller]
pub fn assert_whole(daemon: &Daemon) {
    let owner = daemon.owner();
    let activity = || Browser::owner(daemon).get("/history").text();
    wait_until("Activity has the ended requests", || {
        ["Too heavy.", "collected", "Which?"].iter().all(|it| activity().contains(it))
    });
    assert_eq!(daemon.ask(&call("pending").args(r#"{"id": 9007199254740993, "to": "é"}"#)), owner.pending()[0]);
    assert_eq!(
        daemon.check(&call("edited")).assert(Verdict::AllowChanged, Cause::Approved).arguments_json,
        r#"{"n":2}"#
    );
    assert_mentions(&daemon.check(&call("refused")).assert(Verdict::Deny, Cause::Refused).reason, &["Too heavy."]);
    daemon.ask(&call("collected"));
    assert_eq!(daemon.race([call("granted"), call("granted")]), 1);
    assert_eq!(daemon.check_plan(&plan_of([&call("planned")])).unwrap().verdict(), Verdict::Allow);
    assert_mentions(&daemon.ask_human(&question("Which?")).unwrap().answers_json, &["This."]);
    daemon.check(&call("lookup").agent("frozen")).assert(Verdict::Deny, Cause::Operator);
    assert_eq!(daemon.race([0; 2].map(|_| call("lookup").agent("counted"))), 1);
    daemon.check(&call("mail")).assert(Verdict::Deny, Cause::Rule);
    assert_eq!([daemon.verdict(&refund(2.6)), daemon.verdict(&refund(2.5))], [Verdict::Deny, Verdict::Allow]);
}

#[test]
fn every_releases_state_folder_opens_whole() {
    assert!(!all().is_empty());
    for release in all() {
        let copy = |sandbox: Sandbox, name| sandbox.file(name, fs::read(release.join(name)).unwrap());
        let files = ["policy.toml", "state/askfirst.db", "state/audit/audit-000001.jsonl"];
        let daemon = Daemon::start_with(files.into_iter().fold(Sandbox::new(), copy), &KEEP_ALL);
        assert_whole(&daemon);
        assert!(daemon.audit_text().starts_with(&fs::read_to_string(release.join(files[2])).unwrap()));
        for command in [&["audit", "verify"][..], &["audit", "stats"], &["replay", "--policy", "policy.toml"]] {
            daemon.run(command).assert_exit(0);
        }
    }
}

#[test]
#[ignore = "writes the fixture of a new release"]
fn record_this_release() {
    let (folder, policy) = this_one("policy.toml");
    let daemon = Daemon::start(policy);
    fill(&daemon);
    let database = rusqlite::Connection::open(daemon.sandbox.path("state/askfirst.db")).unwrap();
    database.execute("VACUUM INTO ?", [folder.join("state/askfirst.db").to_str()]).unwrap();
    fs::write(folder.join("policy.toml"), policy).unwrap();
    fs::write(folder.join("state/audit/audit-000001.jsonl"), daemon.audit_text()).unwrap();
    assert_whole(&daemon);
}
