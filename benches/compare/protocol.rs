//! Each server's own wire format, over bare hyper, so that the load costs less than any server.

use std::{collections::HashMap, net::SocketAddr};

use anyhow::{Context, Result};
use http_body_util::{BodyExt, Full};
use hyper::{
    Request,
    body::Bytes,
    client::conn::{http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use serde_json::{Value, json};

use crate::{
    pb,
    workload::{CWD, Call, HOME},
};

#[derive(Clone, Copy)]
pub enum Protocol {
    Gate,
    GateOverHttp,
    Opa,
    Cerbos,
}

enum Sender {
    Rest(http1::SendRequest<Full<Bytes>>),
    Grpc(http2::SendRequest<Full<Bytes>>),
}

pub struct Connection {
    protocol: Protocol,
    uri: hyper::Uri,
    sender: Sender,
}

/// This is for requests whose own cost is not measured.
pub fn http_client() -> Result<reqwest::Client> {
    #[expect(deprecated, reason = "the daemon is built with ring")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let plain = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    Ok(plain.redirect(reqwest::redirect::Policy::none()).build()?)
}

pub fn gate_request(Call { tool, command, session, .. }: &Call) -> pb::CheckToolCallRequest {
    let (tool, session, arguments_json) = (tool.clone(), session.clone(), json!({"command": command}).to_string());
    let (agent, cwd, home) = ("bench".into(), CWD.into(), HOME.into());
    pb::CheckToolCallRequest { tool, arguments_json, agent, session, cwd, home, ..Default::default() }
}

impl Protocol {
    pub fn encode(self, call: &Call) -> Bytes {
        let framed = |message: Vec<u8>| [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat().into();
        let Call { tool, command, session, .. } = call.clone();
        match self {
            Self::Gate => framed(gate_request(call).encode_to_vec()),
            Self::GateOverHttp => {
                let arguments = json!({"command": command});
                let call = json!({"tool": tool, "arguments": arguments, "agent": "bench", "session": session, "cwd": CWD, "home": HOME});
                call.to_string().into()
            }
            Self::Opa => {
                let input = json!({"tool": tool, "command": command, "agent": "bench", "session": session});
                json!({"input": input}).to_string().into()
            }
            Self::Cerbos => {
                let attributes = [("command".into(), command.into())].into();
                let resource = Some(Resource { kind: "tool".into(), id: session, attributes });
                let principal = Some(Principal { id: "bench".into(), role: "agent".into() });
                framed(CheckResources { principal, entry: Some(Entry { action: tool, resource }) }.encode_to_vec())
            }
        }
    }

    /// Nothing for a reply that is neither an allow nor a deny.
    fn is_allow(self, reply: &[u8]) -> Option<bool> {
        let [allow, deny, given] = match self {
            Self::Opa => return serde_json::from_slice::<Value>(reply).ok()?.get("result")?.as_bool(),
            Self::GateOverHttp => {
                let verdict = serde_json::from_slice::<Value>(reply).ok()?.get_mut("verdict")?.take();
                return (verdict == "allow" || verdict == "deny").then(|| verdict == "allow");
            }
            Self::Gate => {
                [pb::Verdict::Allow as i32, pb::Verdict::Deny as i32, Verdict::decode(reply.get(5..)?).ok()?.verdict]
            }
            Self::Cerbos => [1, 2, Checked::decode(reply.get(5..)?).ok()?.result?.effects.into_values().next()?],
        };
        [allow, deny].contains(&given).then_some(given == allow)
    }

    pub async fn connect(self, address: SocketAddr) -> Result<Connection> {
        let stream = tokio::net::TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (uri, sender) = if let Self::Opa | Self::GateOverHttp = self {
            let (sender, traffic) = http1::handshake(TokioIo::new(stream)).await?;
            tokio::spawn(traffic);
            let path = if let Self::Opa = self { "/v1/data/gate/allow" } else { "/api/v1/check" };
            (path.to_owned(), Sender::Rest(sender))
        } else {
            let (sender, traffic) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
            tokio::spawn(traffic);
            let method = match self {
                Self::Cerbos => "cerbos.svc.v1.CerbosService/CheckResources",
                _ => "askfirst.v1.GateService/CheckToolCall",
            };
            (format!("http://{address}/{method}"), Sender::Grpc(sender))
        };
        Ok(Connection { protocol: self, uri: uri.parse()?, sender })
    }
}

impl Connection {
    pub async fn is_allowed(&mut self, body: Bytes) -> Result<bool> {
        let (request, body) = (Request::post(self.uri.clone()), Full::new(body));
        let response = match &mut self.sender {
            Sender::Rest(sender) => {
                sender.ready().await?;
                let request = request.header("host", "localhost").header("content-type", "application/json");
                sender.send_request(request.body(body)?).await?
            }
            Sender::Grpc(sender) => {
                let request = request.header("content-type", "application/grpc").header("te", "trailers");
                sender.send_request(request.body(body)?).await?
            }
        };
        let reply = response.into_body().collect().await?.to_bytes();
        self.protocol.is_allow(&reply).with_context(|| format!("the reply is no answer: {reply:?}"))
    }
}

#[derive(Message)]
struct Verdict {
    #[prost(int32, tag = 1)]
    verdict: i32,
}

// The fields of Cerbos's API that a check needs.

#[derive(Message)]
struct CheckResources {
    #[prost(message, tag = 3)]
    principal: Option<Principal>,
    #[prost(message, tag = 4)]
    entry: Option<Entry>,
}

#[derive(Message)]
struct Principal {
    #[prost(string, tag = 1)]
    id: String,
    #[prost(string, tag = 3)]
    role: String,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = 1)]
    action: String,
    #[prost(message, tag = 2)]
    resource: Option<Resource>,
}

#[derive(Message)]
struct Resource {
    #[prost(string, tag = 1)]
    kind: String,
    #[prost(string, tag = 3)]
    id: String,
    #[prost(map = "string, message", tag = 4)]
    attributes: HashMap<String, prost_types::Value>,
}

#[derive(Message)]
struct Checked {
    #[prost(message, tag = 2)]
    result: Option<Effects>,
}

#[derive(Message)]
struct Effects {
    #[prost(map = "string, int32", tag = 2)]
    effects: HashMap<String, i32>,
}
