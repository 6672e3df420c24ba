//! A reviewer with nothing but HTTP/1.1 and JSON.

use crate::support::*;

struct Api<'a> {
    daemon: &'a Daemon,
    token: String,
}

impl<'a> Api<'a> {
    fn owner(daemon: &'a Daemon) -> Self {
        Self { daemon, token: daemon.owner_token() }
    }

    fn reviewer(daemon: &'a Daemon, name: &str) -> Self {
        Self { daemon, token: token_of(name) }
    }

    #[track_caller]
    fn send(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        let headers = format!("authorization: Bearer {}\r\ncontent-type: application/json\r\n", self.token);
        let line = format!("{method} /api/v1/approvals{path}");
        let (status, body) = exchange(&self.daemon.review_address, &line, &headers, body);
        (status, parsed(&body))
    }

    #[track_caller]
    fn get(&self, path: &str) -> (u16, Value) {
        self.send("GET", path, "")
    }

    #[track_caller]
    fn answer(&self, id: &str, body: impl ToString) -> (u16, Value) {
        self.send("POST", &format!("/{id}/answer"), &body.to_string())
    }

    #[track_caller]
    fn ids(&self, query: &str) -> Vec<String> {
        let page = ok(self.get(query));
        page["approvals"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
    }
}

#[track_caller]
fn ok((status, body): (u16, Value)) -> Value {
    assert_eq!(status, 200, "{body}");
    body
}

#[track_caller]
fn assert_error((status, body): (u16, Value), expected: u16, cause: &str) {
    assert!(status == expected && body["code"].is_string(), "expected {expected}, got {status}: {body}");
    assert_mentions(body["error"].as_str().unwrap(), &[cause]);
}

#[test]
fn approvals_are_listed_filtered_and_paged() {
    let daemon = Daemon::start(POLICY);
    let api = Api::owner(&daemon);
    let ids = [("a", "x y"), ("a", "z"), ("b", "z")].map(|(a, s)| daemon.ask(&call("refund").agent(a).session(s)));
    assert_eq!(api.ids(""), ids);
    assert_eq!(api.ids("?agent=b"), ids[2..]);
    assert_eq!(api.ids("?agent=a&session=x%20y"), ids[..1]);
    let token = ok(api.get("?page_size=2"))["next_page_token"].take();
    assert_eq!(api.ids(&format!("?page_size=2&page_token={}", token.as_str().unwrap())), ids[2..]);

    daemon.owner().approve(&ids[0]);
    assert_eq!(api.ids("?state=approved"), ids[..1]);
    assert_eq!(api.ids("?state=pending"), ids[1..]);
    for (query, cause) in [("?state=open", "state"), ("?agnet=a", "agnet"), ("?page_size=x", "page_size")] {
        assert_error(api.get(query), 400, cause);
    }
}

#[test]
fn an_approval_has_the_form_that_the_command_prints() {
    let daemon = Daemon::start(POLICY);
    let id = daemon.ask(&call("refund").args(json!({"amount": 250})));
    let printed = daemon.run(&["approvals", "show", &id, "--json"]).assert_exit(0).stdout;
    assert_eq!(ok(Api::owner(&daemon).get(&format!("/{id}"))), parsed(&printed));
}

#[test]
fn an_edit_reaches_the_waiting_call_with_its_numbers_exact() {
    let daemon = Daemon::start(POLICY);
    let waiting = daemon.hold(&call("refund").args(json!({"amount": 250})));
    let body = r#"{"approve": true, "values": {"amount": 12345678901234567890.10}}"#;
    assert_eq!(ok(Api::owner(&daemon).answer(&daemon.owner().next_pending(), body))["state"], "approved");
    let answer = waiting.answer();
    assert_eq!(answer.verdict(), Verdict::AllowChanged);
    assert_mentions(&answer.arguments_json, &["12345678901234567890.1"]);
}

#[test]
fn an_answer_can_refuse_remember_or_supply_a_result() {
    let daemon = Daemon::start("[tools]\nfare = { external = true }");
    let answer = |call: &Call, body: Value| {
        ok(Api::owner(&daemon).answer(&daemon.ask(call), body));
        daemon.check(call)
    };
    let refused = answer(&call("refund"), json!({"approve": false, "reason": "Not today."}));
    assert_eq!(refused.verdict(), Verdict::Deny);
    assert_mentions(&refused.reason, &["Not today."]);

    for result in [json!({"price": 189}), Value::Null] {
        let handled = answer(&call("fare"), json!({"approve": true, "result": result}));
        assert_eq!((handled.verdict(), parsed(&handled.result_json)), (Verdict::Handled, result));
    }

    let terms = json!({"any_arguments": true, "lifetime": "10m", "max_uses": 1});
    answer(&call("ship"), json!({"approve": true, "remember": terms}));
    let other = call("ship").args(json!({"to": "dock"}));
    daemon.check(&other).assert(Verdict::Allow, Cause::Grant);
    daemon.ask(&other);
}

#[test]
fn a_bad_answer_changes_nothing() {
    let daemon = Daemon::start(POLICY);
    let id = daemon.ask(&call("refund"));
    let before = daemon.owner().get(&id).unwrap();
    let mistakes = [
        ("", ""),
        ("[true]", ""),
        ("{}", "approve"),
        (r#"{"approve": "no"}"#, ""),
        (r#"{"approve": false, "approve": true}"#, "approve"),
        (r#"{"approve": true, "value": {"amount": 1}}"#, "value"),
        (r#"{"approve": true, "values": [1]}"#, ""),
        (r#"{"approve": true, "values": {"amount": 1, "amount": 2}}"#, "amount"),
        (r#"{"approve": true, "remember": {"max_use": 1}}"#, "max_use"),
        (r#"{"approve": true, "remember": {"lifetime": "soon"}}"#, ""),
    ];
    for (body, cause) in mistakes {
        println!("{body}");
        assert_error(Api::owner(&daemon).answer(&id, body), 400, cause);
    }
    assert_eq!(daemon.owner().get(&id).unwrap(), before);
}

#[test]
fn a_wrong_path_or_a_large_body_is_an_error_in_json() {
    let daemon = Daemon::start_with(POLICY, &["--max-request-size", "1KiB"]);
    let (api, id) = (Api::owner(&daemon), daemon.ask(&call("refund")));
    assert_error(api.send("POST", &format!("/{id}/approve"), ""), 404, "/answer");
    assert_error(api.get(&format!("/{id}/answer")), 404, "POST");
    assert_error(api.get("/%ff"), 400, "UTF-8");
    assert_error(api.answer(&id, json!({"approve": true, "reason": "x".repeat(1100)})), 400, "--max-request-size");
    assert_eq!(daemon.owner().state(&id), ApprovalState::Pending);
}

#[test]
fn routes_revisions_and_ends_have_their_statuses() {
    let route = "[approval]\nreviewers = ['one', 'two']\nquorum = 2\n";
    let daemon = Daemon::start(format!("{route}{}", reviewers("one two other")));
    let [one, two, other] = ["one", "two", "other"].map(|name| Api::reviewer(&daemon, name));
    let id = daemon.ask(&call("refund"));
    let approve = json!({"approve": true});
    assert_error(one.get("/unknown"), 404, "");
    assert_error(one.answer("unknown", &approve), 404, "");
    assert_error(other.answer(&id, &approve), 403, "");
    assert_eq!(ok(one.answer(&id, json!({"approve": true, "values": {"amount": 1}})))["state"], "pending");
    assert_error(two.answer(&id, &approve), 409, "");
    assert_eq!(ok(two.answer(&id, json!({"approve": true, "revision": 1})))["state"], "approved");
    assert_error(two.answer(&id, json!({"approve": false, "revision": 1})), 409, "");
}

#[test]
fn only_a_current_reviewers_bearer_token_gets_in() {
    let daemon = Daemon::start(format!("{POLICY}{}", reviewers("leaver")));
    let id = daemon.ask(&call("refund"));
    assert_eq!(Api::reviewer(&daemon, "leaver").ids(""), std::slice::from_ref(&id));
    daemon.reload(POLICY);
    for api in ["leaver", "stranger"].map(|name| Api::reviewer(&daemon, name)) {
        assert_error(api.get(""), 401, "token");
        assert_error(api.get(&format!("/{id}")), 401, "token");
        assert_error(api.answer(&id, json!({"approve": true})), 401, "token");
    }
    let line = format!("POST /api/v1/approvals/{id}/answer");
    assert_eq!(exchange(&daemon.review_address, &line, "", r#"{"approve": true}"#).0, 401);
    assert_eq!(daemon.owner().state(&id), ApprovalState::Pending);
}
