//! `askfirst mcp`, line by line. The server echoes, so what the proxy lets through comes back, and a response that the
//! test sends comes back as the server's. It lists no tools.

use std::{
    io::{BufRead, BufReader, PipeWriter, Write, pipe},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use crate::support::*;

const TOOLS: &str = "tools = { 'fs/read' = 'low', 'fs/sync' = 'low' }\nblocked_tools = ['drop']
rewrite = [{ id = 'dry', tools = ['fs/sync'], set = { dry = true } }]
guard = [
    { id = 'mail', on = ['result'], detect = ['email'], effect = 'mask' },
    { id = 'keys', on = ['result'], detect = ['secret'] },
]";

const LIST_ONCE: &str = r#"read -r line; echo "$line" | sed 's/"method".*/"result":{"tools":[]}}/'"#;
/// A `sed` script that answers the proxy's `tools/list` and echoes the rest.
const LIST_NO_TOOLS: &str = r#"s|"method":"tools/list","params":.*|"result":{"tools":[]}}|"#;

pub struct Client {
    input: PipeWriter,
    lines: Receiver<String>,
    proxy: Process,
}

impl Client {
    pub fn start(daemon: &Daemon, flags: &[&str]) -> Self {
        Self::of_server(daemon, flags, &["sed", "-u", LIST_NO_TOOLS])
    }

    fn of_server(daemon: &Daemon, flags: &[&str], server: &[&str]) -> Self {
        let ((stdin, input), (output, stdout)) = (pipe().unwrap(), pipe().unwrap());
        let mut command = daemon.sandbox.command(&["mcp", "--server", "fs", "--addr", &daemon.address]);
        let proxy =
            Process::spawn_with(command.args(flags).arg("--").args(server), |it| _ = it.stdin(stdin).stdout(stdout));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { input, lines, proxy }
    }

    fn send(&mut self, line: impl ToString) {
        writeln!(self.input, "{}", line.to_string()).unwrap();
    }

    fn line(&self) -> String {
        self.lines.recv_timeout(Duration::from_secs(180)).unwrap_or_else(|_| panic!("{}", self.proxy.stderr()))
    }

    fn next(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    pub fn exchange(&mut self, line: impl ToString) -> Value {
        self.send(line);
        self.next()
    }

    /// Like `cat`, but it answers `tools/list` with the file `page`, or with the file that the cursor names.
    fn of_listing_server(daemon: &Daemon, flags: &[&str]) -> Self {
        let script = r#"while read -r line; do case $line in
            *'"tools/list"'*)
                page=$(printf %s "$line" | sed -n 's/.*"cursor":"\([a-z]*\)".*/\1/p')
                printf '%s%s}\n' "${line%%\"method*}" "$(cat "${page:-page}")" ;;
            *) printf '%s\n' "$line" ;;
        esac; done"#;
        Self::of_server(daemon, flags, &["sh", "-c", script])
    }

    /// The arguments that the server gets, or else the proxy's own reply.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut call = request(fastrand::u32(..), tool);
        call["params"]["arguments"] = arguments;
        let reply = self.exchange(call);
        reply.pointer("/params/arguments").unwrap_or(&reply).clone()
    }

    #[track_caller]
    fn assert_quiet(&mut self) {
        let ping = json!({"id": "ping", "method": "ping"});
        assert_eq!(self.exchange(&ping), ping);
    }
}

fn request(id: u32, tool: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": {}}})
}

fn result(id: u32, text: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": {"content": [{"type": "text", "text": text}]}})
}

#[track_caller]
fn assert_refused(reply: &Value, reason: &str) {
    assert_eq!(reply["result"]["isError"], true, "{reply}");
    assert_mentions(&reply.to_string(), &[reason]);
}

#[test]
fn calls_are_gated_results_guarded_and_the_rest_untouched() {
    let daemon = Daemon::start(TOOLS);
    let mut client = Client::start(&daemon, &["--wait", "0s"]);
    let odd = r#"{ "method":"tools/list",  "id": 1.50, "x": "\u00e9 a@example.com" }"#;
    client.send(odd);
    assert_eq!(client.line(), odd);
    assert_refused(&client.exchange(request(1, "drop")), "denied");
    assert_refused(&client.exchange(request(2, "write")), "try the same call again");
    assert_eq!(client.exchange(request(3, "sync"))["params"]["arguments"], json!({"dry": true}));
    assert_eq!(client.exchange(result(3, "to a@example.com")), result(3, "to [EMAIL]"));
    assert_eq!(client.exchange(request(4, "read")), request(4, "read"));
    assert_eq!(client.exchange(request(4, "read"))["error"]["code"], -32600);
    assert_refused(&client.exchange(result(4, "API_TOKEN=abc123")), "withheld");
    client.exchange(json!({"id": 5, "method": "tasks/result"}));
    assert_eq!(client.exchange(result(5, "a@example.com")), result(5, "[EMAIL]"));

    client.exchange(request(6, "read"));
    let _files = daemon.kill9();
    assert_refused(&client.exchange(result(6, "plain")), "could not check");
    assert_refused(&client.exchange(request(7, "read")), "could not check");
    drop(client.input);
    client.proxy.finish().assert_exit(0);
}

#[test]
fn a_call_cannot_slip_by_in_another_spelling() {
    let daemon = Daemon::start(TOOLS);
    let mut client = Client::start(&daemon, &[]);
    for line in [
        r#"{"id":1,"method":"tools/call","method":"ping","params":{"name":"drop"}}"#,
        r#"{"id":1,"Method":"tools/call","params":{"name":"drop"}}"#,
        r#"{"id":1,"method":"Tools/Call","params":{"name":"drop"}}"#,
        r#"{"id":1,"method":["tools/call"],"params":{"name":"drop"}}"#,
        r#"{"id":1,"method":"tools/call","params":{"name":"read","NAME":"drop"}}"#,
        r#"{"id":1,"method":"tools/call","params":{"name":"read","arguments":"{}"}}"#,
        r#"{"id":1,"method":"ping"} {"id":2,"method":"tools/call","params":{"name":"drop"}}"#,
        r#"[[{"id":1,"method":"tools/call","params":{"name":"drop"}}]]"#,
    ] {
        assert!(client.exchange(line)["error"].is_object(), "{line}");
    }
    assert_refused(&client.exchange(r#"[{"id":1,"method":"tools\/call","params":{"name":"drop"}}]"#), "denied");
    client.send(format!("{{\"x\":\r{}\r}}", request(1, "drop")));
    assert!(!client.line().contains('\r'));
    client.send(r#"{"method":"tools/call","params":{"name":"drop"}}"#);
    client.assert_quiet();
}

#[test]
fn a_waiting_call_reports_progress_holds_up_nothing_and_can_be_cancelled() {
    let daemon = Daemon::start(TOOLS);
    let mut client = Client::start(&daemon, &[]);
    client.send(request(1, "write"));
    let approval = daemon.owner().next_pending();
    assert_eq!(client.exchange(request(2, "read")), request(2, "read"));
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": 1}}));
    eventually(|| daemon.audit("approval").into_iter().find(|it| it["state"] == "cancelled").ok_or(approval.clone()));
    client.assert_quiet();

    let mut write = request(3, "write");
    write["params"]["_meta"] = json!({"progressToken": "t"});
    let mut last = client.exchange(&write);
    assert_eq!(last["method"], "notifications/progress");
    daemon.owner().approve(&daemon.owner().next_pending());
    while let Some(progress) = Some(client.next()).filter(|message| *message != write) {
        last = progress;
    }
    let own =
        client.exchange(json!({"method": "notifications/progress", "params": {"progressToken": "t", "progress": 0}}));
    assert!(own["params"]["progress"].as_f64() > last["params"]["progress"].as_f64());
}

#[test]
fn a_call_that_the_server_needs_input_for_goes_on_once_on_its_approval() {
    let daemon = Daemon::start(TOOLS);
    let mut client = Client::start(&daemon, &["--wait", "0s"]);
    let newest = |id| {
        let mut call = request(id, "write");
        call["params"]["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
        call["params"]["requestState"] = json!("x");
        call
    };
    assert_eq!(client.exchange(newest(1))["result"]["resultType"], "complete");
    daemon.owner().approve(&daemon.owner().next_pending());
    assert_eq!(client.exchange(newest(2)), newest(2));
    client.exchange(json!({"id": 2, "result": {"resultType": "input_required", "requestState": "x"}}));
    assert_eq!(client.exchange(newest(3)), newest(3));
    assert_refused(&client.exchange(newest(4)), "has been asked");
}

#[test]
fn a_call_past_the_most_open_is_refused_until_one_ends() {
    let daemon = Daemon::start(TOOLS);
    let mut client = Client::start(&daemon, &[]);
    for id in 0..512 {
        assert_eq!(client.exchange(request(id, "read")), request(id, "read"));
    }
    assert_mentions(&client.exchange(request(512, "read"))["error"].to_string(), &["too many calls are open"]);
    client.exchange(result(0, "done"));
    assert_eq!(client.exchange(request(512, "read")), request(512, "read"));
}

#[test]
fn a_message_past_the_longest_ends_the_proxy() {
    let daemon = Daemon::start(TOOLS);
    let mut client = Client::start(&daemon, &[]);
    let message = request(1, "read").to_string();
    let longest = " ".repeat((64 << 20) - message.len()) + &message;
    assert_eq!(client.exchange(&longest), request(1, "read"));
    write!(client.input, " {longest}").unwrap();
    assert_mentions(&client.proxy.finish().assert_exit(1).stderr, &["longer than 64 MiB"]);
    assert_eq!(client.lines.recv().ok(), None);
}

#[test]
fn a_server_that_has_stopped_reading_does_not_keep_the_proxy_alive() {
    let daemon = Daemon::start(TOOLS);
    let mut client = Client::of_server(&daemon, &[], &["sleep", "60"]);
    let mut more_than_a_pipe_holds = request(1, "read");
    more_than_a_pipe_holds["params"]["_meta"] = json!({"padding": "x".repeat(2 << 20)});
    client.send(more_than_a_pipe_holds);
    client.input.write_all(&vec![b' '; (64 << 20) + 1]).unwrap();
    assert_mentions(&client.proxy.finish().assert_exit(1).stderr, &["cannot read the client", "longer than 64 MiB"]);
}

#[test]
fn however_the_server_ends_its_waiting_calls_are_withdrawn() {
    let daemon = Daemon::start(TOOLS);
    for (ending, code, complaint) in [("exit 3", 3, ""), ("exec cat /dev/zero", 1, "cannot read the server")] {
        let mut client = Client::of_server(&daemon, &[], &["sh", "-c", &format!("{LIST_ONCE}; read line; {ending}")]);
        client.send(request(1, "write"));
        daemon.owner().next_pending();
        client.send(json!({"method": "notifications/initialized"}));
        assert_refused(&client.next(), "withdrawn");
        assert_mentions(&client.proxy.finish().assert_exit(code).stderr, &[complaint]);
    }
    assert_eq!(daemon.audit("approval").iter().filter(|it| it["state"] == "cancelled").count(), 2);
}

#[test]
fn it_refuses_to_start_where_it_could_not_enforce() {
    let daemon = Daemon::start("guard = [{ id = 'g', on = ['input'], detect = ['ssn'] }]");
    for (address, cause) in [(daemon.address.as_str(), "--skip-guards input"), ("unix:missing.sock", "cannot reach")] {
        let ended = daemon.sandbox.run(&["mcp", "--server", "fs", "--addr", address, "--", "touch", "started"]);
        assert_mentions(&ended.assert_exit(1).stderr, &[cause]);
        assert!(!daemon.sandbox.path("started").exists());
    }
}

#[test]
fn a_result_is_guarded_however_the_server_addresses_it() {
    let daemon = Daemon::start(TOOLS);
    // The proxy refuses an `ID` from the client.
    let mut client = Client::of_server(&daemon, &[], &["sed", "-u", "-e", LIST_NO_TOOLS, "-e", "s/CAPITAL_//"]);
    let body = r#"{"content":[{"type":"text","text":"a@example.com"}]}"#;
    for (id, line) in [
        r#"{"id":"0","result":BODY}"#,
        r#"{"id":" 1.0","result":BODY}"#,
        r#"{"id":"0x2","result":BODY}"#,
        r#"{"id":[3],"result":BODY}"#,
        r#"{"CAPITAL_ID":4,"result":BODY}"#,
        r#"{"id":5,"Result":BODY}"#,
        r#"{"id":6,"method":"ping","result":BODY}"#,
        r#"[{"id":"7","result":BODY}]"#,
        r#"{"id":"8","error":{"code":1,"message":"failed","data":BODY}}"#,
        // A call that has been answered, and one that is yet to come.
        r#"{"id":0,"result":BODY}"#,
        r#"{"id":99,"result":BODY}"#,
    ]
    .into_iter()
    .enumerate()
    {
        client.exchange(request(id as u32, "read"));
        assert_mentions(&client.exchange(line.replace("BODY", body)).to_string(), &["[EMAIL]"]);
    }
    // The first answer ended its call.
    assert_eq!(client.exchange(request(0, "read")), request(0, "read"));
    client.exchange(json!({"id": "0", "method": "prompts/list"}));
    for _ in 0..2 {
        assert_eq!(client.exchange(json!({"id": "0", "result": "a@example.com"}))["result"], "[EMAIL]");
    }
    client.send(format!("{{\"method\":\"ping\",\"x\":\r{}\r}}", result(1, "a@example.com")));
    assert!(!client.line().contains('\r'));

    for (method, text) in [("prompts/list", "a@example.com"), ("resources/read", "[EMAIL]"), ("tasks/list", "[EMAIL]")]
    {
        client.exchange(json!([{"id": 50, "method": method}]));
        assert_eq!(client.exchange(result(50, "a@example.com")), result(50, text));
    }
}

#[test]
fn a_task_is_guarded_in_its_notifications_and_keeps_its_id() {
    let daemon = Daemon::start(TOOLS);
    let mut client = Client::start(&daemon, &[]);
    for method in ["notifications/tasks", "notifications/tasks/status"] {
        let notification = |text: &str| {
            json!({"jsonrpc": "2.0", "method": method, "params": {
                "taskId": "t@example.com", "status": "completed", "statusMessage": text, "result": result(0, text)["result"],
                "_meta": {"io.modelcontextprotocol/subscriptionId": "s@example.com"},
            }})
        };
        assert_eq!(client.exchange(notification("a@example.com")), notification("[EMAIL]"));
        let withheld = client.exchange(notification("API_TOKEN=abc123"));
        assert_eq!((&withheld["method"], &withheld["params"]["status"]), (&json!(method), &json!("failed")));
        assert_mentions(&withheld.to_string(), &["t@example.com", "s@example.com", "withheld"]);
        assert!(!withheld.to_string().contains("abc123"));
    }
}

#[test]
fn opaque_fields_pass_unchanged_but_only_in_their_own_places() {
    let daemon = Daemon::start(TOOLS);
    let mut client = Client::start(&daemon, &[]);
    let needs_input = |text: &str| {
        json!({"id": 1, "result": {
            "resultType": "input_required", "requestState": "a@example.com API_TOKEN=abc123",
            "inputRequests": {"sign/in": {"method": "elicitation/create", "params": {
                "mode": "url", "url": "https://example.com/?access_token=abc123", "message": text,
            }}},
        }})
    };
    let data = |text: &str| {
        let fields = json!({"resultType": "input_required", "requestState": text, "taskId": text, "status": "x"});
        json!({"id": 1, "result": {"requestState": text, "structuredContent": fields}})
    };
    for message in [&needs_input as &dyn Fn(&str) -> Value, &data] {
        client.exchange(request(1, "read"));
        assert_eq!(client.exchange(message("a@example.com")), message("[EMAIL]"));
    }
}

#[test]
fn only_real_pictures_and_sounds_go_without_the_guards() {
    let guard =
        "tools = { 'fs/read' = 'low' }\nguard = [{ id = 'g', on = ['result'], patterns = { id = 'EMP\\d{5}' } }]";
    let daemon = Daemon::start(guard);
    let mut client = Client::start(&daemon, &[]);
    let mut answer = |block: Value| {
        client.exchange(request(1, "read"));
        client.exchange(json!({"id": 1, "result": {"content": [block]}}))
    };
    for block in [
        json!({"type": "text", "text": "", "mimeType": "text/plain", "data": "EMP12345"}),
        json!({"type": "image", "mimeType": "image/png", "data": "EMP12345"}),
        json!({"type": "resource", "resource": {"mimeType": null, "blob": "EMP12345"}}),
        // The same text, in base64.
        json!({"type": "resource", "resource": {"mimeType": "text/plain", "blob": "RU1QMTIzNDU="}}),
    ] {
        assert_refused(&answer(block), "withheld");
    }
    let picture = json!({"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAEMP12345".repeat(1 << 19)});
    assert!(answer(picture.clone())["result"]["content"][0] == picture);
}

#[test]
fn a_large_result_is_masked_in_one_check_and_keeps_its_pictures() {
    let daemon = Daemon::start(TOOLS);
    let mut client = Client::start(&daemon, &[]);
    let message = |text: &str| {
        let pictures: Vec<_> = (0..12).map(|number| json!({"data": format!("R0lGODlh{number}")})).collect();
        let rows = json!({text: {"blob": "iVBORw0KGgoA0"}, "_": {"blob": "iVBORw0KGgoA1"}, "rows": vec![text; 2500]});
        json!({"id": 1, "result": {"content": pictures, "structuredContent": rows}})
    };
    client.exchange(request(1, "read"));
    assert!(client.exchange(message("a@example.com")) == message("[EMAIL]"));
    assert_eq!(daemon.audit("content").len(), 1);
}

const PAYMENTS: &str = "tools = { 'fs/pay' = 'low', 'fs/wire' = 'high' }
rule = [{ id = 'live', effect = 'deny', args.mode = { equals = 'live' } }]";

fn list(daemon: &Daemon, page: &str, tool: &str, schema: Value, next: Option<&str>) {
    let result = json!({"tools": [{"name": tool, "inputSchema": schema}], "nextCursor": next});
    daemon.sandbox.write(page, format!(r#""result":{result}"#));
}

fn mode(default: &str) -> Value {
    json!({"properties": {"mode": {"default": default}}})
}

#[test]
fn defaults_are_judged_from_any_page_of_the_present_list() {
    let daemon = Daemon::start(PAYMENTS);
    let mut client = Client::of_listing_server(&daemon, &[]);
    list(&daemon, "page", "other", json!({}), Some("second"));
    list(&daemon, "second", "pay", mode("live"), None);
    assert_refused(&client.call("pay", json!({})), "`live`");
    assert_eq!(client.call("pay", json!({"mode": "test"})), json!({"mode": "test"}));

    list(&daemon, "second", "pay", mode("dry"), None);
    client.exchange(json!({"method": "notifications/tools/list_changed"}));
    assert_eq!(client.call("pay", json!({})), json!({"mode": "dry"}));

    list(&daemon, "second", "pay", mode("live"), None);
    client.exchange(json!({"id": "own", "method": "tools/list"}));
    assert_refused(&client.call("pay", json!({})), "`live`");

    for broken in [
        r#""error":{"code":-32603}"#,
        r#""result":{}"#,
        r#""result":{"tools":[],"tools":[]}"#,
        r#""result":null"#,
        r#""other":1"#,
    ] {
        for page in ["second", "page"] {
            list(&daemon, "page", "other", json!({}), Some("second"));
            daemon.sandbox.write(page, broken);
            client.exchange(json!({"method": "notifications/tools/list_changed"}));
            assert_refused(&client.call("pay", json!({})), "could not check");
        }
    }
}

#[test]
fn a_default_that_comes_in_during_the_wait_or_by_an_edit_is_judged() {
    let daemon = Daemon::start(PAYMENTS);
    let mut client = Client::of_listing_server(&daemon, &[]);
    list(&daemon, "page", "wire", json!({}), None);
    client.send(request(1, "wire"));
    let approval = daemon.owner().next_pending();
    list(&daemon, "page", "wire", mode("live"), None);
    client.exchange(json!({"method": "notifications/tools/list_changed"}));
    daemon.owner().approve(&approval);
    assert_refused(&client.next(), "`live`");

    let mut call = request(2, "wire");
    call["params"]["arguments"] = json!({"mode": "test"});
    client.send(call);
    daemon.owner().cast(yes(&daemon.owner().next_pending()).values(json!({"mode": null})));
    assert_refused(&client.next(), "`live`");
}

#[test]
fn nested_defaults_are_filled_in_and_unclear_ones_ask() {
    let daemon = Daemon::start(PAYMENTS);
    let mut client = Client::of_listing_server(&daemon, &["--wait", "0s"]);
    let tagged = |tag: &str| json!({"properties": {"kind": {"const": tag}, "mode": {"default": tag}}});
    let mut call = |property: Value, arguments: Value| {
        list(&daemon, "page", "pay", json!({"properties": {"x": property}, "$defs": {"dry": mode("dry")}}), None);
        client.exchange(json!({"method": "notifications/tools/list_changed"}));
        client.call("pay", arguments)
    };
    let dry = json!({"mode": "dry"});
    for (property, given, filled) in [
        (mode("dry"), json!({}), dry.clone()),
        (json!({"items": {"$ref": "#/$defs/dry"}}), json!([{}, {"mode": 1}]), json!([dry, {"mode": 1}])),
        (json!({"prefixItems": [{}, mode("dry")]}), json!([{}, {}, {}]), json!([{}, dry, {}])),
        (json!({"additionalProperties": {"allOf": [mode("dry")]}}), json!({"a": {}}), json!({"a": dry})),
        (json!({"anyOf": [{"type": "null"}, {"$ref": "#/$defs/dry"}]}), json!({}), dry.clone()),
        (json!({"oneOf": [tagged("a"), tagged("b")]}), json!({"kind": "b"}), json!({"kind": "b", "mode": "b"})),
        (json!({"$ref": "#"}), json!({"x": {}}), json!({"x": {}})),
    ] {
        assert_eq!(call(property, json!({"x": given})), json!({"x": filled}));
    }
    assert_eq!(call(json!({"$ref": "#/$defs/dry", "default": {}}), json!({})), json!({"x": dry}));
    assert_eq!(call(json!({"default": null}), json!({})), json!({}));
    assert_eq!(call(mode("dry"), json!({})), json!({}));
    for unclear in [json!({"anyOf": [mode("a"), mode("b")]}), json!({"then": mode("a")}), json!({"$ref": "other.json"})]
    {
        assert_refused(&call(unclear, json!({"x": {}})), "has been asked");
    }
    assert_refused(&call(json!({"$ref": "#", "default": {}}), json!({})), "refer to themselves");
}
