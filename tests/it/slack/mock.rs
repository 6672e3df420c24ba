//! A loopback server that follows the published rules of Slack's Web API and Socket Mode.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
};
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

pub const BOT_TOKEN: &str = "xoxb-made-up-for-the-tests";
pub const APP_TOKEN: &str = "xapp-made-up-for-the-tests";
pub const OTHER_APP_TOKEN: &str = "xapp-made-up-for-another-app";

#[derive(Clone, Copy)]
pub enum Fault {
    Refuse(&'static str),
    Limit {
        seconds: u64,
    },
    Status(u16),
    /// The call is never answered.
    Hang,
}

pub enum Order {
    Send(String),
    HangUp,
    /// Keeps the connection, and neither reads nor writes.
    FallSilent,
}

#[derive(Clone)]
pub struct Received {
    pub method: String,
    pub body: Value,
    pub time: Instant,
}

#[derive(Default)]
pub struct World {
    pub socket_url: String,
    calls: Vec<Received>,
    faults: HashMap<&'static str, (Fault, usize)>,
    /// As they stand now. A message's `ts` is its place here.
    pub messages: Vec<Value>,
    /// Every connection that there has been.
    pub sockets: Vec<mpsc::UnboundedSender<Order>>,
    acknowledged: Vec<Value>,
    envelopes: usize,
}

pub struct Slack {
    pub api_url: String,
    pub world: Arc<Mutex<World>>,
}

impl Slack {
    pub fn start() -> Self {
        block_on(async {
            let api = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let sockets = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let socket_url = format!("ws://{}/link?ticket=made-up-ticket", sockets.local_addr().unwrap());
            let world = Arc::new(Mutex::new(World { socket_url, ..World::default() }));
            let slack = Self { api_url: format!("http://{}/api", api.local_addr().unwrap()), world: world.clone() };
            let router = Router::new().route("/api/{method}", post(web_api)).with_state(world.clone());
            tokio::spawn(axum::serve(api, router).into_future());
            tokio::spawn(async move {
                while let Ok((stream, _)) = sockets.accept().await {
                    tokio::spawn(socket_mode(stream, world.clone()));
                }
            });
            slack
        })
    }

    /// The next `times` calls of `method` fail.
    pub fn fail(&self, method: &'static str, fault: Fault, times: usize) {
        self.world.lock().faults.insert(method, (fault, times));
    }

    pub fn calls(&self, method: &str) -> Vec<Received> {
        self.world.lock().calls.iter().filter(|call| call.method == method).cloned().collect()
    }

    /// Waits for a call, counted from 0.
    #[track_caller]
    pub fn call(&self, method: &str, index: usize) -> Received {
        eventually(|| self.calls(method).get(index).cloned().ok_or_else(|| format!("no call {index} of {method}")))
    }

    /// Waits until a card of the approval mentions `text`, and returns the latest that does.
    #[track_caller]
    pub fn card(&self, id: &str, text: &str) -> Value {
        eventually(|| {
            let messages = &self.world.lock().messages;
            let found = messages.iter().rfind(|card| [id, text].iter().all(|part| card.to_string().contains(part)));
            found.cloned().ok_or_else(|| format!("no card of {id} with {text:?} in {messages:#?}"))
        })
    }

    /// Waits until exactly these connections are open, counted from 0.
    #[track_caller]
    pub fn expect_open(&self, expected: &[usize]) {
        eventually(|| {
            let sockets = &self.world.lock().sockets;
            let open: Vec<_> = (0..sockets.len()).filter(|index| !sockets[*index].is_closed()).collect();
            (open == expected).then_some(()).ok_or_else(|| format!("the open connections are {open:?}"))
        });
    }

    /// Gives an order to the latest open connection.
    #[track_caller]
    pub fn order(&self, order: Order) {
        let open = || self.world.lock().sockets.iter().rfind(|socket| !socket.is_closed()).cloned();
        assert!(eventually(|| open().ok_or_else(|| "no connection is open".to_owned())).send(order).is_ok());
    }

    /// Sends a payload, and waits for its acknowledgement.
    #[track_caller]
    pub fn interact(&self, payload: Value) {
        let id = {
            let mut world = self.world.lock();
            world.envelopes += 1;
            json!(format!("envelope-{}", world.envelopes))
        };
        self.order(Order::Send(json!({"envelope_id": id, "type": "interactive", "payload": payload}).to_string()));
        wait_until("the envelope is acknowledged", || self.world.lock().acknowledged.contains(&id));
    }

    #[track_caller]
    pub fn click(&self, user: &str, card: &Value, action: &str) {
        self.press(user, card, button(card, action).expect("the card has no such button"));
    }

    #[track_caller]
    pub fn press(&self, user: &str, card: &Value, button: &Value) {
        self.interact(json!({
            "type": "block_actions",
            "user": {"id": user},
            "team": null,
            "container": {"channel_id": card["channel"], "message_ts": card["ts"]},
            "trigger_id": "trigger",
            "actions": [{"action_id": button["action_id"], "value": button["value"]}],
        }));
    }

    #[track_caller]
    pub fn submit(&self, user: &str, form: &Value, reason: Option<&str>) {
        let input = &form["blocks"][0];
        let [block, action] = [&input["block_id"], &input["element"]["action_id"]].map(|id| id.as_str().unwrap());
        let mut view = form.clone();
        view["state"] = json!({"values": {block: {action: {"value": reason}}}});
        self.interact(json!({"type": "view_submission", "user": {"id": user}, "view": view}));
    }

    /// Does `action`, after which `user` alone is told something that mentions `why`.
    #[track_caller]
    pub fn expect_told(&self, user: &str, why: &str, action: impl FnOnce()) {
        let before = self.calls("chat.postEphemeral").len();
        action();
        let note = self.call("chat.postEphemeral", before).body;
        assert_eq!((&note["user"], &note["channel"]), (&json!(user), &json!("C0REVIEW")));
        assert_mentions(&shown(&note), &["not counted", why]);
    }
}

pub fn button<'a>(card: &'a Value, action: &str) -> Option<&'a Value> {
    objects(card).into_iter().find(|object| object["type"] == "button" && object["action_id"] == action)
}

/// The text of a message's blocks, as a person reads it.
pub fn shown(message: &Value) -> String {
    let texts = objects(&message["blocks"]).into_iter().filter(|object| object["type"] == "plain_text");
    let text = texts.map(|text| text["text"].as_str().unwrap()).collect::<Vec<_>>().join("\n");
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

pub fn objects(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(members) => [value].into_iter().chain(members.values().flat_map(objects)).collect(),
        Value::Array(items) => items.iter().flat_map(objects).collect(),
        _ => vec![],
    }
}

fn keeps_the_limits(body: &Value) -> bool {
    let length = |text: &Value| text.as_str().map_or(0, |text| text.encode_utf16().count());
    let fits = |object: &Value| match object["type"].as_str() {
        Some("plain_text" | "mrkdwn") => (1..=3000).contains(&length(&object["text"])),
        Some("header") => length(&object["text"]["text"]) <= 150,
        Some("button") => length(&object["text"]["text"]) <= 75 && length(&object["value"]) <= 2000,
        Some("modal") => length(&object["title"]["text"]) <= 24 && length(&object["private_metadata"]) <= 3000,
        _ => true,
    };
    let all = objects(body);
    body["blocks"].as_array().is_none_or(|blocks| blocks.len() <= 50)
        && all.iter().map(|object| length(&object["text"])).sum::<usize>() <= 13_000
        && all.into_iter().all(fits)
}

async fn web_api(
    State(world): State<Arc<Mutex<World>>>,
    Path(method): Path<String>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let fault = {
        let mut world = world.lock();
        world.calls.push(Received { method: method.clone(), body: body.clone(), time: Instant::now() });
        world.faults.get_mut(method.as_str()).filter(|(_, times)| *times > 0).map(|(fault, times)| {
            *times -= 1;
            *fault
        })
    };
    let token = headers["authorization"].to_str().unwrap().strip_prefix("Bearer ").unwrap();
    let answer = match fault {
        None => world.lock().answer(&method, token, body),
        Some(Fault::Refuse(error)) => Err(error),
        Some(Fault::Status(status)) => return StatusCode::from_u16(status).unwrap().into_response(),
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Limit { seconds }) => {
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())]).into_response();
        }
    };
    Json(answer.unwrap_or_else(|error| json!({"ok": false, "error": error}))).into_response()
}

impl World {
    fn answer(&mut self, method: &str, token: &str, mut body: Value) -> Result<Value, &'static str> {
        match method {
            "apps.connections.open" if [APP_TOKEN, OTHER_APP_TOKEN].contains(&token) => {
                Ok(json!({"ok": true, "url": self.socket_url}))
            }
            _ if method.starts_with("apps.") || token != BOT_TOKEN => Err("invalid_auth"),
            _ if !keeps_the_limits(&body) => Err("invalid_blocks"),
            "chat.postMessage" => {
                body["ts"] = json!(format!("{}.000100", self.messages.len()));
                self.messages.push(body.clone());
                Ok(json!({"ok": true, "channel": body["channel"], "ts": body["ts"]}))
            }
            "chat.update" => {
                let is_it = |message: &&mut Value| message["ts"] == body["ts"] && message["channel"] == body["channel"];
                // As in Slack, blocks that an update leaves out stay.
                json_patch::merge(self.messages.iter_mut().find(is_it).ok_or("message_not_found")?, &body);
                Ok(json!({"ok": true}))
            }
            "chat.postEphemeral" | "views.open" => Ok(json!({"ok": true})),
            _ => Err("unknown_method"),
        }
    }
}

async fn socket_mode(stream: TcpStream, world: Arc<Mutex<World>>) -> Option<()> {
    let mut socket = tokio_tungstenite::accept_async(stream).await.ok()?;
    let (sender, mut orders) = mpsc::unbounded_channel();
    world.lock().sockets.push(sender);
    socket.send(Message::text(r#"{"type": "hello", "num_connections": 1}"#)).await.ok()?;
    loop {
        tokio::select! {
            order = orders.recv() => match order? {
                Order::Send(text) => socket.send(Message::text(text)).await.ok()?,
                Order::HangUp => return None,
                Order::FallSilent => {
                    orders.close();
                    tokio::time::sleep(PATIENCE + Duration::from_secs(1)).await;
                }
            },
            message = socket.next() => if let Message::Text(text) = message?.ok()? {
                world.lock().acknowledged.push(parsed(&text)["envelope_id"].clone());
            },
        }
    }
}
