//! Signing in through the identity provider. What a sign-in must remember is in a cookie, so any replica can finish it.

use std::{sync::Arc, time::Duration};

use askama::Template;
use axum::{
    extract::{Request, State},
    http::{
        HeaderMap, StatusCode, Uri,
        header::{REFRESH, SET_COOKIE},
    },
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Inbox,
    form::{Form, own_page},
    page::{Frame, Problem, Reply, render},
    sign_in::{LARGEST_FORM, next, page},
    visitor::SESSION,
};
use crate::{
    api::web::host,
    engine::Error,
    model::Credential,
    oidc::Attempt,
    policy::{OidcSettings, TokenHash},
    text::quoted,
};

pub const CALLBACK: &str = "/sign-in/callback";
const UNDER_WAY: &str = "-sign-in";
const LONGEST_SIGN_IN: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
struct UnderWay {
    attempt: Attempt,
    next: String,
    browser_key: TokenHash,
}

#[derive(Template)]
#[template(path = "leaving.html")]
struct Leaving<'a> {
    frame: Frame,
    url: &'a str,
}

/// The page's policy lets no form lead to another site, so this answers with a page that goes on by itself.
pub async fn start(State(inbox): State<Arc<Inbox>>, request: Request) -> Reply {
    let (settings, callback) = (settings(&inbox)?, callback(&inbox, request.uri(), request.headers())?);
    let form = Form::read(request.into_body(), LARGEST_FORM).await?;
    let (url, attempt) = match inbox.engine.provider.start(&settings, callback).await {
        Ok(started) => started,
        Err(error) => return Ok(page(&inbox, next(&form), "", Some(Error::from(error).into()))),
    };
    let under_way = UnderWay { attempt, next: next(&form).into(), browser_key: TokenHash::of(form.get("browser_key")) };
    let value = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&under_way).map_err(|_| Error::Internal)?);
    let headers = [(SET_COOKIE, inbox.cookie(UNDER_WAY, &value, LONGEST_SIGN_IN)), (REFRESH, format!("0; url={url}"))];
    Ok((headers, render(StatusCode::OK, &Leaving { frame: Frame::default(), url: url.as_str() })).into_response())
}

pub async fn finish(State(inbox): State<Arc<Inbox>>, uri: Uri, headers: HeaderMap, query: Form) -> Response {
    let reply = signed_in(&inbox, &uri, &headers, &query).await;
    let forgotten = AppendHeaders([(SET_COOKIE, inbox.cookie(UNDER_WAY, "", Duration::ZERO))]);
    (forgotten, reply.unwrap_or_else(|problem| page(&inbox, "/", "", Some(problem)))).into_response()
}

async fn signed_in(inbox: &Inbox, uri: &Uri, headers: &HeaderMap, query: &Form) -> Reply {
    let refused = |why: String| Problem::new(StatusCode::FORBIDDEN, why);
    let read = |value: &String| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(value).ok()?).ok();
    let UnderWay { attempt, next, browser_key } =
        inbox.cookies(UNDER_WAY, headers).iter().find_map(read).ok_or_else(|| {
            refused("this sign-in has ended, or began in another browser or at another address; sign in again".into())
        })?;
    if query.has("error") {
        return Err(refused(format!("the identity provider did not sign you in: {}", quoted(query.get("error")))));
    }
    let (settings, callback) = (settings(inbox)?, callback(inbox, uri, headers)?);
    let person =
        inbox.engine.provider.finish(&settings, callback, attempt, query.get("state"), query.get("code")).await;
    let (cookie, lifetime) =
        inbox.engine.sign_in(Credential::Provided(person.map_err(Error::from)?), browser_key).await?;
    Ok(([(SET_COOKIE, inbox.cookie(SESSION, &cookie, lifetime))], Redirect::to(own_page(&next))).into_response())
}

fn settings(inbox: &Inbox) -> Result<Arc<OidcSettings>, Problem> {
    let settings = inbox.engine.active_policy().policy.reviewers.provider.clone();
    settings.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the policy has no `[oidc]`; sign in with a token"))
}

/// The guard has made sure that the request's host is one of the inbox's own.
fn callback(inbox: &Inbox, uri: &Uri, headers: &HeaderMap) -> Result<Url, Problem> {
    let own = || Some(format!("{}://{}", if inbox.is_secure() { "https" } else { "http" }, host(uri, headers)?));
    let url = inbox.public_origin().or_else(own).and_then(|origin| format!("{origin}{CALLBACK}").parse().ok());
    url.ok_or_else(|| Problem::invalid("the inbox does not know its own address; start the daemon with --public-url"))
}
