//! The extractors that stand before every page and every form: who is asking, and whether they meant to.

use std::sync::Arc;

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::{Method, StatusCode, header::COOKIE, request::Parts},
    response::{IntoResponse, Redirect, Response},
};

use super::{
    Inbox,
    form::Form,
    page::{Frame, Problem},
    sessions::{SESSION_LIFETIME, Sessions},
};
use crate::{call::Digest, clock, policy::TokenHash, review::Desk};

/// Room for a form's own fields, beside the values that it carries.
const FORM_OVERHEAD: usize = 256 << 10;

pub struct Visitor {
    pub name: String,
    pub session: Digest,
    pub desk: Arc<Desk>,
    csrf: String,
    browser_key: TokenHash,
}

/// A form that a signed-in reviewer sent from one of the inbox's pages.
pub struct Posted(pub Visitor, pub Form);

impl Inbox {
    /// Who has this session under the policy in force.
    pub(super) fn visitor(&self, key: Digest) -> Option<Visitor> {
        let mut sessions = self.sessions.lock();
        let session = sessions.get(key, clock::now())?;
        let name = self.door.identify(Some(session.token)).inspect_err(|_| sessions.close(key)).ok()?;
        Some(Visitor {
            name,
            session: key,
            desk: self.door.desk.clone(),
            csrf: session.csrf,
            browser_key: session.browser_key,
        })
    }

    fn is_secure(&self) -> bool {
        self.has_tls || self.public_url.as_ref().is_some_and(|url| url.scheme() == "https")
    }

    /// Browsers share cookies between ports, so two daemons on one machine need two names.
    fn cookie_name(&self) -> String {
        let prefix = if self.is_secure() { "__Host-" } else { "" };
        format!("{prefix}askfirst-{}", self.address.map_or(0, |address| address.port()))
    }

    /// An empty value removes it. It is Lax, so that a link in a chat opens signed in.
    pub(super) fn cookie(&self, value: &str) -> String {
        let age = if value.is_empty() { 0 } else { SESSION_LIFETIME.as_secs() };
        let secure = if self.is_secure() { "; Secure" } else { "" };
        format!("{}={value}; Path=/; Max-Age={age}; HttpOnly; SameSite=Lax{secure}", self.cookie_name())
    }
}

impl Visitor {
    pub async fn frame(&self, section: &'static str) -> Frame {
        // The status page must open while the store is down.
        let pending = self.desk.store.transact(|tx| tx.pending()).await.map_or(0, |backlog| backlog.count);
        Frame { section, reviewer: self.name.clone(), csrf: self.csrf.clone(), pending }
    }

    pub fn is_admin(&self) -> bool {
        self.desk.policy.load().reviewers.is_admin(&self.name)
    }
}

impl FromRequestParts<Arc<Inbox>> for Visitor {
    type Rejection = Redirect;

    async fn from_request_parts(parts: &mut Parts, inbox: &Arc<Inbox>) -> Result<Self, Redirect> {
        let name = inbox.cookie_name();
        let headers = parts.headers.get_all(COOKIE).iter().map(|header| String::from_utf8_lossy(header.as_bytes()));
        let cookies = headers.collect::<Vec<_>>().join(";");
        let own = cookies.split(';').filter_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('='));
        own.map(Sessions::key).find_map(|key| inbox.visitor(key)).ok_or_else(|| {
            let here = parts.uri.path_and_query().map_or("/", |here| here.as_str());
            if here != "/" && (parts.method == Method::GET || here.starts_with("/requests/")) {
                let next: String = url::form_urlencoded::byte_serialize(here.as_bytes()).collect();
                Redirect::to(&format!("/sign-in?next={next}"))
            } else {
                Redirect::to("/sign-in")
            }
        })
    }
}

impl FromRequest<Arc<Inbox>> for Posted {
    type Rejection = Response;

    async fn from_request(request: Request, inbox: &Arc<Inbox>) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let early = Visitor::from_request_parts(&mut parts, inbox).await.map_err(IntoResponse::into_response)?;
        // A line break takes six bytes in a form.
        let most_bytes = early.desk.limits.bytes.saturating_mul(6).saturating_add(FORM_OVERHEAD);
        let form = Form::read(body, most_bytes).await.map_err(IntoResponse::into_response)?;
        // The policy may have changed while the form was on its way.
        let visitor = Visitor::from_request_parts(&mut parts, inbox).await.map_err(IntoResponse::into_response)?;
        if TokenHash::of(form.get("csrf")) != TokenHash::of(&visitor.csrf) {
            let why = "this form is not from your present sign-in, so nothing was changed; reload its page";
            return Err(Problem::new(StatusCode::FORBIDDEN, why).into_response());
        }
        if ![form.get("browser_key"), ""].iter().any(|key| TokenHash::of(key) == visitor.browser_key) {
            let why = "this is not the browser that signed in, so nothing was changed; open /sign-in and sign in again";
            return Err(Problem::new(StatusCode::FORBIDDEN, why).into_response());
        }
        Ok(Self(visitor, form))
    }
}
