//! Opens, reads, writes and closes one of Slack's WebSockets.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async_with_config,
    tungstenite::{self, Message, protocol::WebSocketConfig},
};

use super::api::code;

const LONGEST_WRITE: Duration = Duration::from_secs(3);
const LARGEST_FRAME: usize = 1 << 20;

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub async fn greet(url: &str) -> Result<Socket, String> {
    let limits = WebSocketConfig::default().max_message_size(Some(LARGEST_FRAME)).max_frame_size(Some(LARGEST_FRAME));
    let (mut socket, _) = connect_async_with_config(url, Some(limits), true).await.map_err(describe)?;
    while let Some(message) = socket.next().await {
        match frame(&message.map_err(describe)?) {
            Some((kind, _)) if kind == "hello" => return Ok(socket),
            Some((kind, frame)) if kind == "disconnect" => {
                return Err(format!(
                    "Slack refused the socket with `{}`",
                    code(frame.get("reason").and_then(Value::as_str))
                ));
            }
            _ => {}
        }
    }
    Err("Slack closed the socket before its hello".into())
}

/// A JSON frame, with its type.
pub fn frame(message: &Message) -> Option<(String, Value)> {
    let Message::Text(text) = message else { return None };
    let frame: Value = serde_json::from_str(text).ok()?;
    Some((frame.get("type")?.as_str()?.to_owned(), frame))
}

pub async fn write(socket: &mut Socket, message: Message) -> Result<(), String> {
    let written = timeout(LONGEST_WRITE, socket.send(message)).await;
    written.map_err(|_| "Slack's socket takes nothing more".to_owned())?.map_err(describe)
}

pub async fn close(mut socket: Socket) {
    let _ = timeout(LONGEST_WRITE, socket.close(None)).await;
}

/// The socket's address holds a ticket, so no error may repeat it.
pub fn describe(error: tungstenite::Error) -> String {
    match error {
        tungstenite::Error::Url(_) | tungstenite::Error::HttpFormat(_) => {
            "Slack gave an address for its socket that cannot be used".into()
        }
        error => format!("Slack's socket failed: {error}"),
    }
}
