//! The inbox's queue and history: order, filters and pages.

use crate::support::*;

const TIERS: &str = "[tools]\nwipe = { risk = 'critical' }\ndeploy = { risk = 'high' }\nnote = { risk = 'medium' }\n";

#[test]
fn the_queue_is_by_risk_then_age_and_history_is_latest_first() {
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
    for round in 0..50 {
        assert_eq!(daemon.race((0..200).map(|number| call("note").session(&format!("{round}-{number}")))), 0);
    }
    let (worst, last) = (daemon.ask(&call("wipe")), daemon.ask(&call("note").agent("latecomer")));
    let browser = Browser::owner(&daemon);
    let first = browser.get("/");
    assert!(first.html.len() < 100_000 && first.html.contains("<title>(10002) "));
    assert_eq!((first.listed().len(), &first.listed()[0]), (50, &worst));
    let second = browser.get(&format!("/{}", first.next().unwrap())).listed();
    assert!(second.len() == 50 && second.iter().all(|id| !first.listed().contains(id)));

    let unfinished = browser.get("/?q=latecomer");
    assert_mentions(&unfinished.text(), &["No match so far"]);
    assert_eq!(browser.get(&format!("/{}", unfinished.next().unwrap())).listed(), [last]);
}
