//! Large and costly requests: they work, wait their turn or are refused by name, and they break no other client.

use crate::support::{pb::review_service_client::ReviewServiceClient, *};

fn sized(tool: &str, bytes: usize) -> Call {
    call(tool).args(format!(r#"{{"text":"{}"}}"#, "x".repeat(bytes)))
}

fn rows(count: usize) -> String {
    format!(r#"{{"rows":[{}0]}}"#, r#"{"a":1},"#.repeat(count))
}

#[test]
fn a_call_and_a_result_of_ten_megabytes_are_answered() {
    let daemon = Daemon::start(POLICY);
    assert_eq!(daemon.verdict(&sized("lookup", 10_000_000)), Verdict::Allow);
    let row = json!({"id": 1234567, "name": "A customer", "note": "x".repeat(80)});
    let text = format!("[{}0]", format!("{row},").repeat(80_000));
    assert!(text.len() > 10_000_000);
    let result = pb::CheckContentRequest { stage: pb::Stage::Result.into(), text, is_json: true, ..Default::default() };
    assert_eq!(daemon.rpc(result, async |gate, it| gate.check_content(it).await).unwrap().verdict(), Verdict::Allow);
}

/// An approval holds the arguments twice, so this one passes 4 MiB.
#[test]
fn a_large_call_is_approved_and_breaks_no_client_with_default_limits() {
    let daemon = Daemon::start(POLICY);
    let (owner, large) = (daemon.owner(), sized("ship", 2_200_000));
    let (mut next, id, small) = (owner.watch().unwrap(), daemon.ask(&large), daemon.ask(&call("pack")));
    let (mut stock, mut listed) = (ReviewServiceClient::new(connect(&owner.address)), Vec::new());
    let mut request = pb::ListApprovalsRequest::default();
    while listed.len() < 2 {
        let page = block_on(stock.list_approvals(with_token(request.clone(), Some(&daemon.owner_token())))).unwrap();
        listed.extend(page.get_ref().approvals.clone());
        request.page_token = page.into_inner().next_page_token;
    }
    for abridged in [&listed[0], &next()] {
        assert!(abridged.id == id && abridged.abridged && !abridged.can_answer && abridged.subject.is_none());
        assert_eq!(abridged.effective_arguments_json, "");
    }
    assert!(listed[1].id == small && !listed[1].abridged && listed[1].can_answer);

    let whole = owner.get(&id).unwrap();
    assert!(!whole.abridged && whole.can_answer && whole.effective_arguments_json == large.arguments_json);
    assert!(daemon.run(&["approvals", "list", "--json"]).assert_exit(0).stdout.contains(&"x".repeat(2_200_000)));
    assert!(owner.approve(&id).abridged);
    daemon.check(&large).assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn json_that_would_take_too_much_memory_is_refused_and_counted() {
    let daemon = Daemon::start_with(POLICY, &["--max-parsed-size", "1MiB", "--ops-listen", "127.0.0.1:0"]);
    assert_eq!(daemon.verdict(&call("lookup").args(rows(1400))), Verdict::Allow);
    assert_status(daemon.try_check(&call("lookup").args(rows(1450))), Code::OutOfRange, "--max-parsed-size");
    assert_mentions(&daemon.ops("/metrics"), &["askfirst_errors_total{source=\"size\"} 1\n"]);

    // What stands in a string is only text, also after an escaped quote or backslash.
    let as_text = json!({"a": "\\", "b": rows(1450)});
    assert_eq!(daemon.verdict(&call("lookup").args(as_text)), Verdict::Allow);
    let after_text = rows(1450).replacen('{', r#"{"a":"\\","#, 1);
    assert_status(daemon.try_check(&call("lookup").args(after_text)), Code::OutOfRange, "--max-parsed-size");

    let (owner, id) = (daemon.owner(), daemon.ask(&call("ship").args(rows(1000))));
    for values_json in [rows(1450), rows(1000).replace("rows", "more")] {
        let edit = pb::ResolveApprovalRequest { id: id.clone(), approve: true, values_json, ..Default::default() };
        owner.assert_turned_down(edit, Code::OutOfRange, "--max-parsed-size");
    }
}

#[test]
fn past_the_room_for_waiting_a_call_is_pending_at_once() {
    let daemon = Daemon::start_with(POLICY, &["--max-waiting-size", "100KiB"]);
    let (owner, waiting) = (daemon.owner(), daemon.hold(&sized("ship", 60_000)));
    let id = owner.next_pending();
    assert_eq!(daemon.hold(&sized("pack", 60_000)).answer().verdict(), Verdict::Pending);
    owner.approve(&id);
    waiting.answer().assert(Verdict::Allow, Cause::Approved);

    let waiting = daemon.hold(&sized("sort", 60_000));
    wait_until("its request", || owner.pending().len() == 2);
    owner.approve(&owner.pending()[1]);
    waiting.answer().assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn a_session_with_several_pages_of_approvals_is_cleared_whole() {
    let daemon = Daemon::start(POLICY);
    let ids = [0, 1, 2].map(|n| daemon.ask(&sized("ship", 700_000 + n)));
    assert_eq!(daemon.clear(&call("ship"), "").unwrap(), (0, 3));
    assert_eq!(ids.map(|id| daemon.owner().state(&id)), [ApprovalState::Cancelled; 3]);
    assert_eq!(Vec::from_iter(daemon.audit("session").iter().map(|line| line["approvals_cancelled"].clone())), [3]);
}

#[test]
fn a_call_gets_the_same_answer_however_much_work_comes_before_what_decides_it() {
    let daemon = Daemon::start("include = ['preset:recommended']\napproval.unattended = 'deny'");
    let bash = |command: String| {
        call("Bash").args(json!({"command": command})).but(|it| (it.cwd, it.home) = ("/app".into(), "/home/a".into()))
    };
    for count in [1, 10, 30, 100, 300, 1000, 3000] {
        let harmless = "cat a.txt; D=b; ls $D/{1,2}; ".repeat(count);
        assert_eq!(daemon.verdict(&bash(harmless.clone())), Verdict::Allow, "{count}");
        daemon.check(&bash(harmless + "D=/; rm -rf $D")).assert(Verdict::Deny, Cause::Rule);
    }
}

#[test]
fn a_command_with_too_many_words_for_its_memory_is_unreadable() {
    let daemon = Daemon::start("include = ['preset:recommended']");
    let answer = daemon.check(&call("Bash").args(json!({"command": "echo ".repeat(90_000)})));
    assert_mentions(&answer.assert(Verdict::Pending, Cause::Unreadable).reason, &["--max-command-size"]);
}

#[test]
fn a_message_with_too_many_entries_is_refused_before_it_is_decoded() {
    let daemon = Daemon::start_with(POLICY, &["--max-parsed-size", "128KiB"]);
    let with_links = |count| call("lookup").but(|it| it.links = vec![Default::default(); count]);
    assert_eq!(daemon.verdict(&with_links(1024)), Verdict::Allow);
    assert_status(daemon.try_check(&with_links(1025)), Code::OutOfRange, "--max-parsed-size");
}

#[test]
fn more_checks_at_once_than_may_be_at_the_store_are_all_counted_once() {
    let daemon = Daemon::start("allowed_tools = ['lookup']\nmax_actions = 600");
    assert_eq!(daemon.race(vec![call("lookup"); 800]), 600);
}

#[test]
fn a_large_result_comes_back_masked_and_a_large_refusal_keeps_its_status() {
    let daemon = Daemon::start("guard = [{ id = 'mail', on = ['result'], detect = ['email'], effect = 'mask' }]");
    let screen = |text: String, is_json| {
        let result = pb::CheckContentRequest { stage: pb::Stage::Result.into(), text, is_json, ..Default::default() };
        daemon.rpc(result, async |gate, it| gate.check_content(it).await)
    };
    let filler = "word ".repeat(300_000);
    assert!(screen(format!("{filler}a@b.example"), false).unwrap().text == format!("{filler}[EMAIL]"));
    assert_status(screen(filler, true), Code::InvalidArgument, "one JSON value");
}

#[test]
fn text_beside_the_arguments_has_a_smaller_limit() {
    let daemon = Daemon::start_with(POLICY, &["--max-parsed-size", "400KiB"]);
    let noted = |kibibytes: usize| sized("lookup", 200 << 10).but(|it| it.note = "\u{1}".repeat(kibibytes << 10));
    assert_eq!(daemon.verdict(&noted(99)), Verdict::Allow);
    assert_status(daemon.try_check(&noted(100)), Code::OutOfRange, "--max-parsed-size");
    let question = pb::AskHumanRequest { prompt: "x".repeat(100 << 10), ..Default::default() };
    assert_status(
        daemon.rpc(question, async |gate, it| gate.ask_human(it).await),
        Code::OutOfRange,
        "--max-parsed-size",
    );
}

#[test]
fn a_long_answer_has_its_hidden_characters_escaped_and_keeps_its_meaning() {
    let daemon = Daemon::start(POLICY);
    let arguments = json!({"text": "aé\u{202e}😀\u{e0041}".repeat(20_000)});
    let path = format!("/api/v1/approvals/{}", daemon.ask(&call("ship").args(&arguments)));
    let request = Browser::new(&daemon).request(reqwest::Method::GET, &path);
    let json = Page::of(request.bearer_auth(daemon.owner_token())).assert(200).html;
    assert!(!json.contains(['\u{202e}', '\u{e0041}']) && json.ends_with("}\n"));
    assert!(parsed(&json)["call"]["arguments"] == arguments && parsed(&json)["effective_arguments"] == arguments);
}

#[test]
fn a_page_that_shows_all_has_an_end_and_names_the_command_that_has_none() {
    let daemon = Daemon::start(POLICY);
    let browser = Browser::owner(&daemon);
    let whole = |text: String| {
        let id = daemon.ask(&call("ship").args(json!({"text": text})));
        browser.get(&format!("/requests/{id}?whole")).assert(200).html
    };
    let page = whole("x".repeat(100_000));
    assert!(page.matches(&"x".repeat(100_000)).count() == 2 && !page.contains("too large"));
    // Each of these takes 29 bytes of markup.
    let page = whole(" -a".repeat(700_000));
    assert!(page.len() < 3 << 20);
    assert_mentions(&page, &["too large to show in full", "askfirst approvals show"]);
}

#[test]
fn reviewers_and_agents_with_large_requests_all_get_their_turn() {
    let daemon = Daemon::start(POLICY);
    std::thread::scope(|scope| {
        for number in 0..4 {
            let (daemon, large) = (&daemon, sized("ship", 1_100_000 + number));
            scope.spawn(move || {
                let (owner, id) = (daemon.owner(), daemon.ask(&large));
                assert!(owner.get(&id).unwrap().effective_arguments_json == large.arguments_json);
                // The grant has the daemon go through all the pending requests, in the turn of this vote.
                owner.cast(yes(&id).remember(Terms::default()));
                daemon.check(&large).assert(Verdict::Allow, Cause::Approved);
            });
        }
    });
}

#[test]
fn a_query_that_is_too_long_to_split_into_words_is_unreadable() {
    let daemon = Daemon::start("include = ['preset:recommended']");
    let query = |spaces| call("execute_query").args(json!({"query": format!("SELECT{}1", " ".repeat(spaces))}));
    assert_eq!(daemon.verdict(&query(499_000)), Verdict::Allow);
    daemon.check(&query(500_000)).assert(Verdict::Pending, Cause::Unreadable);
}
