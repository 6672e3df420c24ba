//! The clients' MCP sessions, of which there is a bounded number.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use parking_lot::{Mutex, Once};
use tokio_util::task::TaskTracker;

use super::{Refusal, identity::Identity, outlet::Outlet};
use crate::{
    bridge::mcp::{Caller, Remote, frame, proxy::Proxy},
    call::{Digest, canonical},
};

const MOST_SESSIONS: usize = 1024;
/// Many clients leave without a word. Their sessions end when a later one starts.
const LONGEST_IDLE: Duration = Duration::from_secs(3600);

pub struct Sessions {
    remote: Arc<Remote>,
    /// Each with the time of its last request.
    open: Mutex<HashMap<String, (Instant, Arc<Session>)>>,
    work: TaskTracker,
}

pub struct Session {
    /// This is absent if it serves only one request.
    pub id: Option<String>,
    owner: Digest,
    pub caller: Arc<Caller>,
    pub proxy: Arc<Proxy>,
    pub outlet: Arc<Outlet>,
    closed: Once,
}

impl Session {
    /// A client that has gone can get no answer, so its call must not wait for a yes and then run.
    pub fn finish(&self, response: Option<u64>) {
        for id in response.into_iter().flat_map(|number| self.outlet.close(number)) {
            self.proxy.on_client_line(canonical(&frame::cancellation(&id)).as_bytes());
        }
        if self.id.is_none() {
            self.close();
        }
    }

    /// Calls that wait are told that they are withdrawn, and those that run have some time to end.
    pub fn close(&self) {
        // A second closer waits for the first, and so cuts off no answer.
        self.closed.call_once(|| {
            self.proxy.close();
            self.outlet.close_all();
        });
    }
}

impl Sessions {
    pub fn new(remote: Arc<Remote>, work: TaskTracker) -> Self {
        Self { remote, open: Mutex::default(), work }
    }

    pub fn for_one_request(&self, identity: &Identity, caller: Arc<Caller>) -> Arc<Session> {
        self.session(None, identity, caller)
    }

    /// At the limit, the session that has been idle for longest makes room.
    pub(super) fn start(&self, identity: &Identity, caller: Arc<Caller>) -> Result<Arc<Session>, Refusal> {
        let mut open = self.open.lock();
        let is_left = |time: &Instant, it: &Session| time.elapsed() > LONGEST_IDLE && !it.outlet.is_listened_to();
        open.extract_if(|_, (time, it)| it.outlet.is_idle() && is_left(time, it))
            .for_each(|(_, (_, it))| self.close(it));
        if open.len() >= MOST_SESSIONS {
            let idle = open.iter().filter(|(_, (_, session))| session.outlet.is_idle());
            let idlest =
                idle.min_by_key(|(_, (time, it))| (it.outlet.is_listened_to(), *time)).map(|(id, _)| id.clone());
            let full = || Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many sessions are busy; try again later");
            self.close(idlest.and_then(|id| open.remove(&id)).ok_or_else(full)?.1);
        }
        let id = uuid::Uuid::new_v4().to_string();
        let session = self.session(Some(id.clone()), identity, caller);
        open.insert(id, (Instant::now(), session.clone()));
        Ok(session)
    }

    /// A session is found only with the headers and the token that started it.
    pub fn find(&self, id: &str, identity: &Identity) -> Option<Arc<Session>> {
        let mut open = self.open.lock();
        let (time, session) = open.get_mut(id).filter(|(_, session)| session.owner == identity.digest)?;
        *time = Instant::now();
        Some(session.clone())
    }

    pub fn end(&self, id: &str) {
        self.open.lock().remove(id).into_iter().for_each(|(_, session)| self.close(session));
    }

    pub fn end_all(&self) {
        self.open.lock().drain().for_each(|(_, (_, session))| self.close(session));
    }

    fn session(&self, id: Option<String>, identity: &Identity, caller: Arc<Caller>) -> Arc<Session> {
        let outlet = Arc::new(Outlet::default());
        let own = outlet.clone();
        let proxy =
            Proxy::new(caller.clone(), Box::new(move |line| own.send(line)), |proxy| self.remote.connect(proxy));
        Arc::new(Session { id, owner: identity.digest, caller, proxy, outlet, closed: Once::new() })
    }

    fn close(&self, session: Arc<Session>) {
        self.work.spawn_blocking(move || session.close());
    }
}
