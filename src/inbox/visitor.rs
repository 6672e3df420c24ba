//! The extractors that stand before every page and every form: who is asking, and whether they meant to.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, Method, StatusCode, header::COOKIE, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use cookie::{Cookie, SameSite};
use url::Url;

use super::{
    Inbox,
    alerts::Alerts,
    form::Form,
    page::{Frame, Problem},
};
use crate::{
    call::Digest,
    engine::Engine,
    model::{Principal, SignIn},
    policy::TokenHash,
};

/// Room for a form's own fields, beside the values that it carries.
const FORM_OVERHEAD: usize = 256 << 10;
const MOST_COOKIES: usize = 16;
/// The purpose of the cookie that says who is signed in.
pub const SESSION: &str = "";

/// A reviewer who is signed in.
pub struct Visitor {
    pub name: String,
    pub session_key: Digest,
    pub principal: Principal,
    pub engine: Arc<Engine>,
    session: SignIn,
    alerts: Arc<Alerts>,
}

/// A form that a signed-in reviewer sent from one of the inbox's pages.
pub struct Posted(pub Visitor, pub Form);

impl Inbox {
    /// Who has this session under the policy in force.
    pub(super) async fn visitor(&self, key: Digest) -> Option<Visitor> {
        let (session, person) = self.engine.signed_in(key).await?;
        let (principal, engine) = (session.principal(), self.engine.clone());
        Some(Visitor { name: person.name, session_key: key, principal, engine, session, alerts: self.alerts.clone() })
    }

    pub(super) async fn visitor_with(&self, headers: &HeaderMap) -> Option<Visitor> {
        for cookie in self.cookies(SESSION, headers) {
            if let Some(visitor) = self.visitor(Digest::of([cookie.as_str()])).await {
                return Some(visitor);
            }
        }
        None
    }

    pub(super) fn is_secure(&self) -> bool {
        self.has_tls || self.public_url.as_ref().is_some_and(|url| url.scheme() == "https")
    }

    /// Browsers share cookies between ports, so two daemons on one machine need two names. Replicas need the same one.
    fn cookie_name(&self, purpose: &str) -> String {
        let prefix = if self.is_secure() { "__Host-" } else { "" };
        let port = self.public_url.as_ref().and_then(Url::port_or_known_default).or(self.address.map(|it| it.port()));
        format!("{prefix}askfirst{purpose}-{}", port.unwrap_or(0))
    }

    /// A lifetime of zero removes it. It is Lax, so that a link in a chat opens signed in.
    pub(super) fn cookie(&self, purpose: &str, value: &str, lifetime: Duration) -> String {
        let age = lifetime.try_into().unwrap_or_default();
        let cookie = Cookie::build((self.cookie_name(purpose), value)).path("/").max_age(age).http_only(true);
        cookie.same_site(SameSite::Lax).secure(self.is_secure()).to_string()
    }

    /// Another port of the same host can set more cookies of the same name.
    pub(super) fn cookies(&self, purpose: &str, headers: &HeaderMap) -> Vec<String> {
        let name = self.cookie_name(purpose);
        let headers = headers.get_all(COOKIE).iter().map(|header| String::from_utf8_lossy(header.as_bytes()));
        let own = headers.flat_map(Cookie::split_parse).flatten().filter(|cookie| cookie.name() == name);
        own.take(MOST_COOKIES).map(|cookie| cookie.value().to_owned()).collect()
    }
}

impl Visitor {
    pub async fn frame(&self, section: &'static str) -> Frame {
        // The status page must open while the store is down.
        let pending = self.engine.pending_count(&self.principal).await.unwrap_or(0);
        let alerts = self.alerts.current(&self.engine, &self.principal).await;
        Frame { section, reviewer: self.name.clone(), csrf: self.session.csrf.clone(), pending, alerts }
    }
}

impl FromRequestParts<Arc<Inbox>> for Visitor {
    type Rejection = Redirect;

    async fn from_request_parts(parts: &mut Parts, inbox: &Arc<Inbox>) -> Result<Self, Redirect> {
        if let Some(visitor) = inbox.visitor_with(&parts.headers).await {
            return Ok(visitor);
        }
        let here = parts.uri.path_and_query().map_or("/", |here| here.as_str());
        Err(if here != "/" && (parts.method == Method::GET || here.starts_with("/requests/")) {
            let next: String = url::form_urlencoded::byte_serialize(here.as_bytes()).collect();
            Redirect::to(&format!("/sign-in?next={next}"))
        } else {
            Redirect::to("/sign-in")
        })
    }
}

impl FromRequest<Arc<Inbox>> for Posted {
    type Rejection = Response;

    async fn from_request(request: Request, inbox: &Arc<Inbox>) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let early = Visitor::from_request_parts(&mut parts, inbox).await.map_err(IntoResponse::into_response)?;
        // A line break takes six bytes in a form.
        let most_bytes = early.engine.settings.max_request_bytes.saturating_mul(6).saturating_add(FORM_OVERHEAD);
        let form = Form::read(body, most_bytes).await.map_err(IntoResponse::into_response)?;
        // The policy may have changed while the form was on its way.
        let visitor = Visitor::from_request_parts(&mut parts, inbox).await.map_err(IntoResponse::into_response)?;
        if TokenHash::of(form.get("csrf")) != TokenHash::of(&visitor.session.csrf) {
            let why = "this form is not from your present sign-in, so nothing was changed; reload its page";
            return Err(Problem::new(StatusCode::FORBIDDEN, why).into_response());
        }
        if ![form.get("browser_key"), ""].iter().any(|key| TokenHash::of(key) == visitor.session.browser_key) {
            let why = "this is not the browser that signed in, so nothing was changed; open /sign-in and sign in again";
            return Err(Problem::new(StatusCode::FORBIDDEN, why).into_response());
        }
        Ok(Self(visitor, form))
    }
}
