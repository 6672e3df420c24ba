//! What every request must pass, and the headers of every response.
//!
//! - Against other sites' forms, no GET changes anything, and a POST needs the sign-in's CSRF token and its own
//!   origin.
//! - Against DNS rebinding, only the inbox's own host names are answered.
//! - Against markup in a request, the content security policy allows no inline script or style, and no framing.
//! - The cookie holds no token. It is `HttpOnly` and `SameSite=Lax`, and `Secure` when `--public-url` is https.
//! - A form must also carry a key from the browser's storage, which unlike the cookie is closed to other ports.
//! - `attempts` limits guesses of a token for each address, so behind a proxy all visitors share one count.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderValue, StatusCode, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::Url;

use super::Inbox;
use crate::api::web::{host, is_own_host};

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, browsers would send `Origin: null` for the inbox's own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn guard(State(inbox): State<Arc<Inbox>>, request: Request, next: Next) -> Response {
    let mut response = match host(request.uri(), request.headers()).filter(|host| is_own(&inbox, host, &request)) {
        None => {
            let why = "The inbox is not served under this host name. Start the daemon with it in --public-url.\n";
            (StatusCode::FORBIDDEN, why).into_response()
        }
        Some(host) if !request.method().is_safe() && !is_from_own_page(&inbox, &host, &request) => {
            (StatusCode::FORBIDDEN, "Another site sent this form, so nothing was changed.\n").into_response()
        }
        Some(_) => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn is_own(inbox: &Inbox, host: &Authority, request: &Request) -> bool {
    let is_public = |url: &Url| url.host_str().is_some_and(|name| name.eq_ignore_ascii_case(host.host()));
    is_own_host(host, request.extensions().get()) || inbox.public_url.as_ref().is_some_and(is_public)
}

/// A client that sends neither header is no browser, and so carries nobody's cookie unawares.
fn is_from_own_page(inbox: &Inbox, host: &Authority, request: &Request) -> bool {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let is_own_origin = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, rest)| host == rest)
            || inbox.public_origin().is_some_and(|public| public == origin)
    };
    header("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"))
        && header("origin").is_none_or(is_own_origin)
}
