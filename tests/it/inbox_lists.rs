//! The inbox's queue, Activity and overview: order, filters and pages.

use crate::support::*;

const TIERS: &str = "[tools]\nwipe = { risk = 'critical' }\ndeploy = { risk = 'high' }\nnote = { risk = 'medium' }\n";

#[test]
fn the_queue_is_by_risk_then_age_and_activity_is_latest_first() {
    let daemon = Daemon::start(TIERS);
    let calls =
        [call("note").agent("scout"), call("wipe"), call("deploy").args(json!({"to": "Zürich 100%"})), call("note")];
    let [old, wipe, deploy, new] = calls.map(|call| daemon.ask(&call));
    let browser = Browser::owner(&daemon);
    let assert_lists = |path: &str, ids: &[&String]| {
        assert_eq!(browser.get(path).assert(200).listed().iter().collect::<Vec<_>>(), ids, "{path}");
    };
    assert_lists("/", &[&wipe, &deploy, &old, &new]);
    assert_lists("/?risk=high", &[&deploy]);
    assert_lists("/?agent=scout&risk=&q=", &[&old]);
    assert_lists("/?q=%25+ZÜRICH", &[&deploy]);
    assert_mentions(&browser.get("/").html, &["<title>(4) "]);
    browser.get("/?after=x").assert(400);

    daemon.owner().refuse(&wipe, "not on a Friday");
    daemon.owner().approve(&deploy);
    assert_lists("/", &[&old, &new]);
    assert_lists("/history", &[&deploy, &wipe]);
    assert_lists("/history?q=friday", &[&wipe]);
    assert_lists("/history?state=approved", &[&deploy]);
    assert_lists("/history?q=friday+deploy", &[]);
}

#[test]
fn with_ten_thousand_pending_a_page_is_small_and_the_worst_comes_first() {
    let daemon = Daemon::start(format!("[approval]\ntimeout = '1h'\n{TIERS}").as_str());
    // The rounds are small, so that a busy machine still stores each within the daemon's longest wait.
    for round in 0..400 {
        assert_eq!(daemon.race((0..25).map(|number| call("note").session(&format!("{round}-{number}")))), 0);
    }
    let (worst, last) = (daemon.ask(&call("wipe")), daemon.ask(&call("note").agent("latecomer")));
    let browser = Browser::owner(&daemon);
    let first = browser.get("/");
    assert!(first.html.len() < 100_000 && first.html.contains("<title>(10002) "));
    assert_eq!((first.listed().len(), &first.listed()[0]), (50, &worst));
    let second = browser.get(&first.next().unwrap()).listed();
    assert!(second.len() == 50 && second.iter().all(|id| !first.listed().contains(id)));

    let unfinished = browser.get("/?q=latecomer");
    assert_mentions(&unfinished.text(), &["No match so far"]);
    assert_eq!(browser.get(&unfinished.next().unwrap()).listed(), [last]);
}

#[test]
fn a_search_finds_what_a_page_shows_and_nothing_that_it_hides() {
    let reason = format!("{}The end is near.", "So it goes on. ".repeat(40));
    let daemon =
        Daemon::start(format!("rule = [{{ id = 'long', effect = 'ask', tools = ['ship'], reason = '{reason}' }}]"));
    let arguments = json!({"order_id": 1120, "rush": true, "text": "x".repeat(50_000), "to": [{"city": "Oslo"}]});
    let (id, other) = (daemon.ask(&call("ship").args(arguments)), daemon.ask(&call("pack")));
    let browser = Browser::owner(&daemon);
    let found = |page: &str, text: &str| browser.get(&format!("{page}?q={}", text.replace(' ', "+"))).listed();
    assert_eq!(found("/", &id), [&*id]);
    for page in ["/", "/history"] {
        for text in ["order_id: 1120", "rush: true", "to[0].city", r#"{"city":"Oslo"}"#, "rule long", "end is near."] {
            assert_eq!(found(page, text), [&*id], "{text} on {page}");
        }
        assert!(found(page, other.get(9..23).unwrap()).is_empty());
        if page == "/" {
            daemon.owner().refuse(&id, "");
            daemon.owner().refuse(&other, "");
        }
    }
}

#[test]
fn the_overview_counts_only_what_the_reviewer_may_see() {
    let policy = "blocked_tools = ['shred']\nroutes.dock = { reviewers = ['dock'] }\n\
                  rule = [{ id = 'far', effect = 'ask', tools = ['ship'], route = 'dock' }]\n";
    let daemon = Daemon::start(format!("{policy}{}", reviewers("dock desk")));
    daemon.check(&call("shred"));
    for number in 0..4 {
        let id = daemon.ask(&call("ship").args(json!({"n": number})));
        daemon.reviewer("dock").vote(&id, number > 0, "").unwrap();
    }
    let figures = |browser: Browser| browser.get("/overview").assert(200).find("<dd>([^<]+)</dd>")[..3].join(" ");
    assert_eq!(figures(Browser::owner(&daemon)), "4 75% 1");
    assert_eq!(figures(Browser::signed_in(&daemon, &token_of("dock"))), "4 75% 0");
    assert_eq!(figures(Browser::signed_in(&daemon, &token_of("desk"))), "0 – 0");
}

#[test]
fn an_offered_rule_allows_what_was_approved_and_little_else() {
    let policy = "include = ['preset:recommended']\n";
    let daemon = Daemon::start(policy);
    let refund = |amount, currency| call("refund").agent("desk").args(json!({"amount": amount, "currency": currency}));
    let shell = |command| call("Bash").args(json!({"command": command})).but(|it| it.cwd = "/srv/app".into());
    let approved = [refund(5, "EUR"), refund(30, "EUR"), refund(12, "EUR")];
    for call in approved.into_iter().chain(["npm test", "npm test -- a", "npm test -- b"].map(shell)) {
        daemon.owner().approve(&daemon.ask(&call));
        daemon.check(&call);
    }
    let offers = Browser::owner(&daemon).get("/overview").find("<pre>([^<]+)</pre>");
    daemon.reload(&format!("{policy}{}", offers.concat()));
    assert_eq!([refund(20, "EUR"), shell("npm test")].map(|it| daemon.verdict(&it)), [Verdict::Allow; 2]);
    for other in [refund(31, "EUR"), refund(20, "USD"), refund(20, "EUR").agent("other"), shell("npm publish")] {
        assert_eq!(daemon.verdict(&other), Verdict::Pending);
    }
}

#[test]
fn no_rule_is_offered_that_would_allow_far_more_than_was_approved() {
    let daemon = Daemon::start("include = ['preset:recommended']\n");
    for number in 0..3 {
        let code = call("exec_code").args(json!({"code": format!("print({number})")}));
        let clean = call("Bash").args(json!({"command": "git clean -fdx"})).but(|it| it.cwd = "/srv/app".into());
        for call in [code, clean] {
            daemon.owner().approve(&daemon.ask(&call));
            daemon.check(&call);
        }
    }
    let page = Browser::owner(&daemon).get("/overview");
    assert_mentions(&page.text(), &["exec_code"]);
    assert_eq!(page.find("<pre>([^<]+)</pre>"), [""; 0]);
}

#[test]
fn text_that_looks_like_a_patch_hides_nothing_in_the_queue() {
    let daemon = Daemon::start("version = 1");
    let patch = "--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-teh\n+the\n";
    let indented = "*** Begin Patch\n*** Add File: a.txt\n+a\n *** Delete File: main.py\n*** End Patch";
    for arguments in [
        json!({"amount": 9000, "memo": patch}),
        json!({"to": "elsewhere", "patch": patch}),
        json!({"query": "--- tidy up\n DROP TABLE users;\n"}),
        json!({"path": "deploy.sh", "file_path": "README.md", "old_string": "a", "new_string": "b"}),
        json!({"command": indented}),
        json!({"diff": format!("{patch}--- a/run.sh\n+++ b/run.sh\n\n@@ -1 +1 @@\n-a\n+b\n")}),
    ] {
        daemon.ask(&call("ship").args(arguments));
    }
    let shown = ["amount: 9000", "to: elsewhere", "DROP TABLE", "deploy.sh", "main.py (deleted)", "run.sh (1 removed"];
    assert_mentions(&Browser::owner(&daemon).get("/").text(), &shown);
}

#[test]
fn the_queue_says_which_file_is_changed_and_where_one_goes() {
    let daemon = Daemon::start("version = 1");
    for arguments in [
        json!({"patch": "*** Begin Patch\n*** Update File: a.txt\n*** Move to: run.sh\n@@\n-a\n+b\n*** End Patch"}),
        json!({"file_path": "deploy.sh", "edits": [{"path": "README.md", "old_string": "a", "new_string": "b"}]}),
        json!({"command": "mv אב גד"}),
        json!({"memo": "Greet with שלום עולם"}),
    ] {
        daemon.ask(&call("ship").args(arguments));
    }
    let page = Browser::owner(&daemon).get("/");
    assert_mentions(&page.text(), &["a.txt (moved to run.sh, 1 removed", "deploy.sh (1 removed"]);
    assert_mentions(&page.html, &[r#"mv <bdi dir="rtl">אב</bdi> <bdi dir="rtl">גד</bdi>"#, ">שלום עולם</bdi>"]);
}

#[test]
fn activity_takes_a_range_of_days_and_exports_every_page() {
    let daemon = Daemon::start("blocked_tools = ['shred']");
    for number in 0..1050 {
        daemon.check(&call("shred").args(json!({"n": number})));
    }
    let browser = Browser::owner(&daemon);
    let lines = |query: &str| browser.get(&format!("/history/export?{query}")).assert(200).html.lines().count();
    assert_eq!([lines("format=csv"), lines("format=jsonl&since=2020-01-01&zone=Asia/Tokyo")], [1051, 1050]);
    assert_eq!([lines("format=jsonl&until=2020-01-01"), lines("format=jsonl&state=approved")], [0, 0]);
    assert_mentions(&browser.get("/history?since=soon").assert(400).text(), &["soon is no date"]);
    assert_mentions(&browser.get("/history?tool=shred").next().unwrap(), &["tool=shred", "after="]);
}
