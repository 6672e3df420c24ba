//! The web inbox: pages that the daemon renders, plain forms, and one stream of events.
//!
//! It knows who is signed in, and leaves what they may do to the engine. What an agent wrote is always escaped.

mod activity;
mod alerts;
mod answer;
mod attempts;
mod batch;
mod detail;
mod diff;
mod ending;
mod events;
mod form;
mod grants;
mod guard;
mod inputs;
mod offer;
mod overview;
mod page;
mod provider;
mod queue;
mod request;
mod shown;
mod sign_in;
mod status;
mod times;
mod visitor;
mod writing;

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    middleware,
    response::Redirect,
    routing::{MethodRouter, get, post},
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use url::Url;

use self::{
    alerts::Alerts,
    attempts::{Attempts, Link},
    page::Problem,
};
use crate::{engine::Engine, token::new_token};

const MOST_STREAMS: usize = 256;
const SCRIPT: &str = "text/javascript; charset=utf-8";

pub struct Inbox {
    engine: Arc<Engine>,
    /// A Unix socket has no address here.
    address: Option<SocketAddr>,
    has_tls: bool,
    public_url: Option<Url>,
    link: Mutex<Link>,
    attempts: Mutex<Attempts>,
    streams: Arc<Semaphore>,
    alerts: Arc<Alerts>,
}

impl Inbox {
    pub fn new(engine: Arc<Engine>, address: Option<SocketAddr>, has_tls: bool, public_url: Option<Url>) -> Arc<Self> {
        let (link, attempts, alerts) = Default::default();
        let streams = Semaphore::new(MOST_STREAMS).into();
        Arc::new(Self { engine, address, has_tls, public_url, link, attempts, streams, alerts })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/", get(queue::show))
            .route("/history", get(activity::show))
            .route("/history/export", get(activity::export))
            .route("/overview", get(overview::show))
            .route("/requests/{id}", get(request::show).post(request::answer))
            .route("/batch", get(batch::show).post(batch::answer))
            .route("/grants", get(grants::show))
            .route("/grants/{id}/revoke", go_to("/grants").post(grants::revoke))
            .route("/status", get(status::show))
            .route("/status/freeze", go_to("/status").post(status::freeze))
            .route("/status/thaw", go_to("/status").post(status::thaw))
            .route("/events", get(events::stream))
            .route("/stamps", get(events::stamps))
            .route("/sign-in", get(sign_in::show).post(sign_in::enter))
            .route("/sign-in/oidc", post(provider::start))
            .route(provider::CALLBACK, get(provider::finish))
            .route("/sign-out", post(sign_in::leave))
            .route("/assets/inbox.css", asset("text/css; charset=utf-8", include_str!("assets/inbox.css")))
            .route("/assets/inbox.js", asset(SCRIPT, include_str!("assets/inbox.js")))
            .route("/assets/live.js", asset(SCRIPT, include_str!("assets/live.js")))
            .route("/assets/queue.js", asset(SCRIPT, include_str!("assets/queue.js")))
            .route("/assets/answer.js", asset(SCRIPT, include_str!("assets/answer.js")))
            .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
            .method_not_allowed_fallback(async || {
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this address is only for a form")
            })
            .fallback(async || Problem::new(StatusCode::NOT_FOUND, "the inbox has no page at this address"))
            .layer(middleware::from_fn_with_state(self.clone(), page::draw_problem))
            .layer(middleware::from_fn_with_state(self.clone(), guard::guard))
            .with_state(self.clone())
    }

    /// A link that signs one browser in as `owner`. There is no link if no browser can reach the listener.
    pub fn one_time_link(&self) -> anyhow::Result<Option<String>> {
        let Some(origin) = self.public_origin().or(self.own_origin()?) else { return Ok(None) };
        Ok(Some(format!("{origin}/sign-in?code={}", self.link.lock().new_code()?)))
    }

    /// Browsers send a host's cookies to all of its ports. So on loopback the inbox takes a host name that no other
    /// server knows. A certificate would not hold that name.
    fn own_origin(&self) -> anyhow::Result<Option<String>> {
        let Some(address) = self.address else { return Ok(None) };
        let (ip, port) = (address.ip(), address.port());
        let is_localhost = ip.is_unspecified() || ip == Ipv4Addr::LOCALHOST || ip == Ipv6Addr::LOCALHOST;
        Ok(Some(match (self.has_tls, is_localhost) {
            (false, true) => format!("http://askfirst-{:.16}.localhost:{port}", new_token()?),
            (false, false) => format!("http://{address}"),
            (true, _) if ip.is_unspecified() => format!("https://localhost:{port}"),
            (true, _) => format!("https://{address}"),
        }))
    }

    fn public_origin(&self) -> Option<String> {
        self.public_url.as_ref().map(|url| url.origin().ascii_serialization())
    }
}

fn asset(kind: &'static str, body: &'static str) -> MethodRouter<Arc<Inbox>> {
    get(move || async move { ([(CONTENT_TYPE, kind)], body) })
}

/// A form that failed leaves its address in the browser, where it may be opened again.
fn go_to(page: &'static str) -> MethodRouter<Arc<Inbox>> {
    get(move || async move { Redirect::to(page) })
}
