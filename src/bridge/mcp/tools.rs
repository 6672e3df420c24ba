//! Keeps the schemas of the server's tools current. It lists them itself, since a client may list few or none.

use std::{
    collections::HashMap,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::oneshot,
    time::{Instant, timeout},
};

use super::frame::{REVISION, ToolCall};
use crate::{
    bridge::MOST_BYTES,
    call::{Arguments, canonical},
};

const LONGEST_LISTING: Duration = Duration::from_secs(20);
const MOST_PAGES: usize = 1000;
const METHOD_NOT_FOUND: i32 = -32601;
/// From revision 2026-07-28, every request must carry these fields.
const META: [&str; 3] = [REVISION, "io.modelcontextprotocol/clientCapabilities", "io.modelcontextprotocol/clientInfo"];

/// The id of each of the proxy's own requests starts with this prefix.
static ID_PREFIX: LazyLock<String> = LazyLock::new(|| format!("askfirst-{}", uuid::Uuid::new_v4()));

/// An error says why the request got no reply.
type Reply = Result<Value, String>;

#[derive(Default)]
pub struct Tools {
    /// The list is locked during a listing, so that the waiting calls share that listing.
    list: tokio::sync::Mutex<List>,
    has_changed: AtomicBool,
    awaited: Mutex<Option<(Value, oneshot::Sender<Reply>)>>,
}

#[derive(Default)]
struct List {
    /// A name that is listed twice has two schemas.
    schemas: HashMap<String, Arc<Vec<Value>>>,
    /// The server says that the list must be fetched again at this time.
    expiry: Option<Instant>,
    start: Option<Instant>,
}

impl Tools {
    /// A tool that the server does not list has no schemas. A listing that began after `since` will do, however soon it
    /// expires, so that calls which come together share one.
    pub async fn schemas(
        &self,
        call: &ToolCall,
        since: Instant,
        send: impl Fn(&Value),
    ) -> anyhow::Result<Arc<Vec<Value>>> {
        let lookup = async {
            let mut list = self.list.lock().await;
            let is_in_date =
                list.expiry.is_none_or(|expiry| expiry > Instant::now()) && list.schemas.contains_key(&call.name);
            let will_do = is_in_date || list.start.is_some_and(|start| start >= since);
            if self.has_changed.swap(false, Ordering::SeqCst) || !will_do {
                // A listing that fails must not leave the old one in use.
                *list = List::default();
                *list = self.fetch(call, send).await?;
            }
            Ok(list.schemas.get(&call.name).cloned().unwrap_or_default())
        };
        timeout(LONGEST_LISTING, lookup).await.context("the server did not list its tools in time")?
    }

    pub fn forget(&self) {
        self.has_changed.store(true, Ordering::SeqCst);
    }

    /// A reply to the proxy's own request is not for the client, even when it comes too late.
    pub fn is_own(id: Option<&Value>) -> bool {
        id.and_then(Value::as_str).is_some_and(|id| id.starts_with(&*ID_PREFIX))
    }

    pub fn on_reply(&self, id: &Value, reply: Reply) {
        if let Some((_, waiting)) = self.awaited.lock().take_if(|(own, _)| own == id) {
            let _ = waiting.send(reply);
        }
    }

    async fn fetch(&self, call: &ToolCall, send: impl Fn(&Value)) -> anyhow::Result<List> {
        let meta: Arguments = META.iter().filter_map(|name| Some(((*name).into(), call.meta(name)?.clone()))).collect();
        let mut params = Arguments::from_iter((!meta.is_empty()).then(|| ("_meta".into(), meta.into())));
        let (mut list, mut bytes) = (List { start: Some(Instant::now()), ..List::default() }, 0);
        for _ in 0..MOST_PAGES {
            let id = json!(format!("{}-{}", *ID_PREFIX, fastrand::u64(..)));
            let (sender, reply) = oneshot::channel();
            *self.awaited.lock() = Some((id.clone(), sender));
            send(&json!({"jsonrpc": "2.0", "id": id, "method": "tools/list", "params": params}));
            let reply = reply.await?.map_err(anyhow::Error::msg)?;
            let Some(page) = reply.get("result").filter(|page| !page.is_null()) else {
                // The error's text is left out, because the model reads this and no guard has.
                let has_no_list = reply.pointer("/error/code") == Some(&METHOD_NOT_FOUND.into());
                ensure!(has_no_list && !params.contains_key("cursor"), "the server failed to list its tools");
                return Ok(list);
            };
            bytes += canonical(page).len();
            ensure!(bytes <= MOST_BYTES, "the server's list of tools is longer than {} MiB", MOST_BYTES >> 20);
            list.add(page).context("the server's list of tools cannot be read")?;
            match page.get("nextCursor").filter(|cursor| !cursor.is_null() && *cursor != "") {
                Some(cursor) => params.insert("cursor".into(), cursor.clone()),
                None => return Ok(list),
            };
        }
        bail!("the server's list of tools has more than {MOST_PAGES} pages")
    }
}

impl List {
    fn add(&mut self, page: &Value) -> Option<()> {
        for tool in page.get("tools")?.as_array()? {
            let schemas = self.schemas.entry(tool.get("name")?.as_str()?.into()).or_default();
            Arc::make_mut(schemas).extend(tool.get("inputSchema").cloned());
        }
        let lifetime = page.get("ttlMs").and_then(Value::as_u64).map(Duration::from_millis);
        self.expiry = self.expiry.into_iter().chain(lifetime.and_then(|it| Instant::now().checked_add(it))).min();
        Some(())
    }
}
