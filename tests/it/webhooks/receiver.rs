//! A webhook receiver on loopback, which checks every signature with the standard's own library.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Instant,
};

use standardwebhooks::Webhook;
use tonic::codegen::http::{HeaderMap, HeaderName};

use crate::support::{Value, eventually, parsed};

pub const SECRET: &str = "whsec_YSBzZWNyZXQgZm9yIHRoZSB0ZXN0cyBvZiB3ZWJob29rcw==";

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// A status code, and whole header lines.
    With(u16, String),
    /// Keeps the connection open, and says nothing.
    Hang,
    HangUp,
}

pub fn status(code: u16) -> Reply {
    Reply::With(code, String::new())
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub headers: HeaderMap,
    pub text: String,
    pub time: Instant,
    pub reply: Reply,
}

#[derive(Default)]
struct State {
    /// The last one repeats.
    replies: Vec<Reply>,
    deliveries: Vec<Delivery>,
    hanging: Vec<TcpStream>,
}

pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Receiver {
    pub fn start() -> Self {
        Self::replying([status(204)])
    }

    pub fn replying(replies: impl Into<Vec<Reply>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver = Self { url: format!("http://{}/hook", listener.local_addr().unwrap()), state: Arc::default() };
        receiver.reply(replies);
        let state = Arc::downgrade(&receiver.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(state) = state.upgrade() else { return };
                thread::spawn(move || serve(stream, &state));
            }
        });
        receiver
    }

    pub fn reply(&self, replies: impl Into<Vec<Reply>>) {
        self.state.lock().unwrap().replies = replies.into();
    }

    /// The policy's entry for this receiver.
    pub fn channel(&self, name: &str) -> String {
        channel(name, &self.url)
    }

    #[track_caller]
    pub fn deliveries(&self) -> Vec<Delivery> {
        let deliveries = self.state.lock().unwrap().deliveries.clone();
        for Delivery { text, headers, .. } in &deliveries {
            Webhook::new(SECRET).unwrap().verify(text.as_bytes(), headers).unwrap();
        }
        deliveries
    }

    /// Waits for `count` deliveries, whatever their replies were.
    #[track_caller]
    pub fn attempts(&self, count: usize) -> Vec<Delivery> {
        eventually(|| {
            let all = self.deliveries();
            if all.len() >= count { Ok(all) } else { Err(format!("only {all:#?}")) }
        })
    }

    /// Waits until this receiver has accepted `approval.KIND` for the approval `id`.
    #[track_caller]
    pub fn accepted(&self, kind: &str, id: &str) -> Delivery {
        eventually(|| {
            let all = self.deliveries();
            let wanted = |it: &&Delivery| it.reply == status(204) && it.kind() == kind && it.data()["id"] == id;
            all.iter().find(wanted).cloned().ok_or_else(|| format!("no {kind} for {id} in {all:#?}"))
        })
    }

    /// The kinds of all the attempts for one approval.
    pub fn kinds(&self, id: &str) -> Vec<String> {
        self.deliveries().iter().filter(|it| it.data()["id"] == id).map(Delivery::kind).collect()
    }
}

pub fn channel(name: &str, url: &str) -> String {
    format!("\n[channels.{name}]\nkind = 'webhook'\nurl = '{url}'\nsecret_env = 'HOOK_SECRET'\n")
}

impl Delivery {
    pub fn id(&self) -> &str {
        self.headers["webhook-id"].to_str().unwrap()
    }

    pub fn kind(&self) -> String {
        parsed(&self.text)["type"].as_str().unwrap().strip_prefix("approval.").unwrap().to_owned()
    }

    pub fn data(&self) -> Value {
        parsed(&self.text)["data"].take()
    }
}

/// Gives `None` if the daemon was killed in the middle of its request.
fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let mut headers = HeaderMap::new();
    for line in reader.by_ref().lines().skip(1) {
        let line = line.ok()?;
        let Some((name, value)) = line.split_once(": ") else { break };
        headers.append(name.parse::<HeaderName>().ok()?, value.parse().ok()?);
    }
    let length = headers.get("content-length").map_or(Some(0), |length| length.to_str().ok()?.parse().ok())?;
    let mut body = vec![0; length];
    reader.read_exact(&mut body).ok()?;

    let mut state = state.lock().unwrap();
    let reply = if state.replies.len() > 1 { state.replies.remove(0) } else { state.replies[0].clone() };
    let text = String::from_utf8(body).unwrap();
    state.deliveries.push(Delivery { headers, text, time: Instant::now(), reply: reply.clone() });
    match reply {
        Reply::With(code, lines) => {
            write!(stream, "HTTP/1.1 {code} Reply\r\n{lines}content-length: 0\r\nconnection: close\r\n\r\n").ok()?;
        }
        Reply::Hang => state.hanging.push(stream),
        Reply::HangUp => {}
    }
    Some(())
}
