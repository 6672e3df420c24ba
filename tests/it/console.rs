//! The interactive console, in a pseudo-terminal.

use crate::support::*;

/// A daemon with `call` pending, and `askfirst review` at its prompt.
struct Review {
    console: Process,
    terminal: Terminal,
    daemon: Daemon,
    id: String,
    panel: String,
}

impl Review {
    #[track_caller]
    fn of(call: &Call) -> Self {
        Self::under(POLICY, call)
    }

    #[track_caller]
    fn under(policy: &str, call: &Call) -> Self {
        let daemon = Daemon::start(policy);
        let id = daemon.ask(call);
        let mut terminal = Terminal::open();
        let console = terminal.review(&daemon);
        Self { panel: terminal.panel(), console, terminal, daemon, id }
    }

    fn state(&self) -> ApprovalState {
        self.daemon.owner().state(&self.id)
    }
}

#[test]
fn a_panel_shows_the_request_and_y_lets_the_waiting_call_go_on() {
    let policy = "tools.ship = 'critical'
        rule = [{ id = 'heavy', effect = 'ask', args.kg = { gt = 10 }, reason = 'It needs a crane.' }]";
    let ship = call("ship").args(r#"{"kg": 9007199254740993, "port": "north"}"#).agent("scout");
    let mut review = Review::under(policy, &ship);
    assert_mentions(&review.panel, &["ship", "scout", "It needs a crane.", "9007199254740993", "port", "north"]);
    let coloured_risk = regex::Regex::new(r"\x1b\[[0-9;]*[349][0-9][0-9;]*m *(?i:critical)").unwrap();
    assert!(coloured_risk.is_match(&review.terminal.raw()), "{:?}", review.terminal.raw());

    let waiting = review.daemon.hold(&ship);
    review.terminal.answer("y");
    waiting.answer().assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn a_line_that_the_terminal_may_have_cut_is_no_answer() {
    let mut review = Review::of(&call("ship"));
    review.terminal.answer(&format!("n {}", "x".repeat(3999)));
    review.terminal.expect("more than a terminal's line holds");
    assert_eq!(review.state(), ApprovalState::Pending);
    review.terminal.answer(&format!("n {}", "x".repeat(3998)));
    eventually(|| Some(review.state()).filter(|state| *state == ApprovalState::Refused).ok_or("pending".into()));
}

#[test]
fn enter_refuses_and_n_gives_a_reason() {
    let mut review = Review::of(&call("ship"));
    review.terminal.answer("");
    review.daemon.hold(&call("ship")).answer().assert(Verdict::Deny, Cause::Refused);

    let waiting = review.daemon.hold(&call("sort"));
    assert_mentions(&review.terminal.panel(), &["sort"]);
    review.terminal.answer("n Do it by hand.");
    assert_mentions(&waiting.answer().assert(Verdict::Deny, Cause::Refused).reason, &["Do it by hand."]);
}

#[test]
fn leaving_approves_nothing() {
    let ways_out: [fn(&mut Review); 3] = [
        |review| {
            review.terminal.press("y");
            review.terminal.ctrl_c(&review.console);
        },
        |review| review.terminal.press("\x04"),
        |review| review.terminal.answer("q"),
    ];
    for leave in ways_out {
        let mut review = Review::of(&call("ship"));
        leave(&mut review);
        review.console.finish();
        assert_eq!(review.state(), ApprovalState::Pending);
    }
}

#[test]
fn an_answer_that_only_starts_with_y_does_not_approve_and_s_skips() {
    let mut review = Review::of(&call("ship"));
    review.daemon.ask(&call("sort"));
    review.terminal.answer("yikes");
    review.terminal.panel();
    review.terminal.answer("s");
    review.terminal.expect("sort");
    assert_eq!(review.state(), ApprovalState::Pending);
}

#[test]
fn what_was_typed_before_a_panel_does_not_answer_it() {
    let mut review = Review::of(&call("ship"));
    review.daemon.ask(&call("sort"));
    review.terminal.answer("y\ny\ny");
    assert_mentions(&review.terminal.panel(), &["sort"]);

    review.terminal.answer("n");
    review.daemon.hold(&call("sort")).answer().assert(Verdict::Deny, Cause::Refused);
    assert_eq!(review.state(), ApprovalState::Approved);
}

#[test]
fn a_request_that_is_settled_elsewhere_gives_way_to_the_next() {
    let mut review = Review::of(&call("ship"));
    let next = review.daemon.ask(&call("sort"));
    // Half an answer to the first panel must not carry over.
    review.terminal.press("y");
    review.terminal.expect("y");
    review.daemon.owner().refuse(&review.id, "");
    review.terminal.expect("Press Enter to go on.");
    review.terminal.answer("y");
    assert_mentions(&review.terminal.panel(), &["sort"]);

    review.terminal.answer("");
    assert_eq!(review.daemon.hold(&call("sort")).answer().assert(Verdict::Deny, Cause::Refused).approval_id, next);
}

#[test]
fn control_characters_and_direction_marks_are_shown_and_never_obeyed() {
    let hostile = "<\x1b]0;title\x07\x1b[8m\r\x08\x7f\u{9b}\u{202e}\u{2066}\u{200f}\u{200b}\nforged>";
    let sent = call(hostile).args(json!({hostile: hostile, "nested": [{hostile: hostile}]})).but(|call| {
        for field in
            [&mut call.agent, &mut call.session, &mut call.user, &mut call.server, &mut call.note, &mut call.cwd]
        {
            *field = hostile.into();
        }
        call.context.insert(hostile.into(), hostile.into());
    });
    let mut review = Review::of(&sent);
    review.terminal.answer("v");
    review.terminal.panel();

    let obeyed =
        ["\x1b]0", "\x1b[8m", "\x08", "\x7f", "\u{9b}", "\u{202e}", "\u{2066}", "\u{200f}", "\u{200b}", "\nforged"];
    assert_omits(&review.terminal.raw(), &obeyed);
    assert_mentions(&review.panel.to_lowercase(), &["202e", "2066", "200f", "forged"]);
}

#[test]
fn a_long_value_is_folded_until_v_shows_it_whole() {
    let lines: Vec<_> = (0..200).map(|number| format!("line-{number:03}")).collect();
    let arguments = json!({"body": lines.join("\n"), "blob": "Z".repeat(5000), "where": "north"});
    let mut review = Review::of(&call("ship").args(arguments));
    assert_mentions(&review.panel, &["line-000", "north"]);
    assert_omits(&review.panel, &["line-100"]);
    assert!(review.panel.matches('Z').count() < 2500, "{}", review.panel);

    review.terminal.answer("v");
    let whole = review.terminal.panel();
    assert_mentions(&whole, &lines.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(whole.matches('Z').count() >= 5000, "{whole}");
    assert_eq!(review.state(), ApprovalState::Pending);
}

#[test]
fn review_takes_no_answers_from_a_pipe() {
    let daemon = Daemon::start(Sandbox::with_policy(POLICY).file("answers", "y\ny\n"));
    let id = daemon.ask(&call("ship"));
    let mut review = daemon.sandbox.command(&["review", "--state-dir", "state"]);
    review.stdin(std::fs::File::open(daemon.sandbox.path("answers")).unwrap());

    assert_mentions(&Process::spawn(&mut review).finish().assert_exit(1).stderr, &["terminal"]);
    assert_eq!(daemon.owner().state(&id), ApprovalState::Pending);
}

#[test]
fn serve_prompts_by_itself_and_log_lines_leave_the_prompt_whole() {
    let mut terminal = Terminal::open();
    let daemon = terminal.serve(POLICY, &[]);
    let waiting = daemon.hold(&call("ship").agent("scout"));
    assert_mentions(&terminal.panel(), &["ship", "scout"]);

    daemon.sandbox.write("policy.toml", "allowed_tools = ['sort']");
    daemon.sighup();
    wait_until("the reload is on record", || daemon.audit("policy").len() > 1);
    wait_until("the prompt is on the last line", || terminal.text().lines().last().unwrap().contains("Approve? [y/N]"));

    terminal.answer("y");
    waiting.answer().assert(Verdict::Allow, Cause::Approved);
    terminal.expect("policy reloaded");
}

#[test]
fn ctrl_c_at_serves_prompt_stops_it_and_approves_nothing() {
    let mut terminal = Terminal::open();
    let mut daemon = terminal.serve(POLICY, &[]);
    let waiting = daemon.hold(&call("ship"));
    terminal.panel();
    terminal.press("y");
    terminal.ctrl_c(&daemon.process);

    let answer = waiting.answer();
    assert_eq!(answer.verdict(), Verdict::Pending);
    daemon.process.finish().assert_exit(0);
    assert_eq!(daemon.restart().ask(&call("ship")), answer.approval_id);
}

#[test]
fn no_console_keeps_serve_from_prompting() {
    let mut terminal = Terminal::open();
    let daemon = terminal.serve(POLICY, &["--no-console"]);
    let id = daemon.ask(&call("ship"));
    terminal.answer("y");
    daemon.sighup();
    terminal.expect("policy reloaded");

    assert_omits(&terminal.text(), &["Approve?"]);
    assert_eq!(daemon.owner().state(&id), ApprovalState::Pending);
}
