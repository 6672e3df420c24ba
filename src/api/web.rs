//! Keeps web pages away from listeners that trust whoever can reach them.

use std::net::IpAddr;

use hyper::{HeaderMap, Request, StatusCode, Uri, header, http::uri::Authority};

use super::Peer;

pub fn host(uri: &Uri, headers: &HeaderMap) -> Option<Authority> {
    let header = || headers.get(header::HOST)?.to_str().ok()?.parse().ok();
    uri.authority().cloned().or_else(header)
}

/// Whether no other site can have this name. Any port will do, because a forwarded port has another number.
pub fn is_own_host(host: &Authority, peer: Option<&Peer>) -> bool {
    let name = host.host().to_ascii_lowercase();
    let is_own_address = |ip: IpAddr| ip.is_loopback() || peer.is_some_and(|it| it.local.ip().to_canonical() == ip);
    name == "localhost"
        || name.ends_with(".localhost")
        || name.trim_matches(['[', ']']).parse().is_ok_and(is_own_address)
}

/// Refuses what a page could send: from another site, as a form, or under a name that was made to lead here.
pub fn check_is_from_a_program<B>(request: &Request<B>, allowed_hosts: &[String]) -> Result<(), (StatusCode, String)> {
    let (headers, peer) = (request.headers(), request.extensions().get::<Peer>());
    let is_allowed = |host: Authority| {
        is_own_host(&host, peer) || allowed_hosts.iter().any(|name| name.eq_ignore_ascii_case(host.host()))
    };
    let is_json =
        |kind: &str| kind.split(';').next().is_some_and(|it| it.trim().eq_ignore_ascii_case("application/json"));
    let has_json = headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.to_str().is_ok_and(is_json));
    if headers.contains_key(header::ORIGIN) {
        Err((StatusCode::FORBIDDEN, "a web page cannot call this; send no `Origin` header".into()))
    } else if peer.is_some() && !host(request.uri(), headers).is_some_and(is_allowed) {
        // No browser can reach a Unix socket, which has no peer.
        Err((StatusCode::FORBIDDEN, "this is not served under that host name; add the name with --allow-host".into()))
    } else if request.method() == hyper::Method::POST && !has_json {
        Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, "send JSON, with `Content-Type: application/json`".into()))
    } else {
        Ok(())
    }
}

/// Reads a name for `--allow-host`.
pub fn host_name(text: &str) -> Result<String, &'static str> {
    let is_name = text.parse::<Authority>().is_ok_and(|host| host.host() == text) && !text.contains('*');
    is_name
        .then(|| text.to_owned())
        .ok_or("expected a host name with no scheme, port or wildcard, such as gate.example")
}
