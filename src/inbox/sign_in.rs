//! Signing in with a token or with the one-time link, and signing out.

use std::{sync::Arc, time::Duration};

use askama::Template;
use axum::{
    extract::{Request, State},
    http::{
        StatusCode,
        header::{RETRY_AFTER, SET_COOKIE},
    },
    response::{IntoResponse, Redirect, Response},
};

use super::{
    Inbox,
    form::{Form, own_page},
    page::{Frame, Problem, Reply, render},
    visitor::{Posted, SESSION},
};
use crate::{
    api::Peer,
    clock,
    model::{Credential, Principal},
    policy::TokenHash,
};

pub const LARGEST_FORM: usize = 16 << 10;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    frame: Frame,
    next: &'a str,
    code: &'a str,
    has_provider: bool,
    problem: Option<Problem>,
}

pub async fn show(State(inbox): State<Arc<Inbox>>, query: Form) -> Response {
    page(&inbox, next(&query), query.get("code"), None)
}

pub fn page(inbox: &Inbox, next: &str, code: &str, problem: Option<Problem>) -> Response {
    let has_provider = inbox.engine.active_policy().policy.reviewers.provider.is_some();
    render(Problem::status(problem.as_ref()), &SignIn { frame: Frame::default(), next, code, has_provider, problem })
}

pub async fn enter(State(inbox): State<Arc<Inbox>>, request: Request) -> Reply {
    let peer = request.extensions().get::<Peer>().map(|peer| peer.remote);
    let form = Form::read(request.into_body(), LARGEST_FORM).await?;
    let again = |status, why: &str| page(&inbox, next(&form), "", Some(Problem::new(status, why)));
    let now = clock::now();
    // A code cannot be guessed, so the link works even while something else on the machine fails to sign in.
    let token = if form.has("code") {
        if !inbox.link.lock().use_code(form.get("code"), now) {
            return Ok(again(StatusCode::FORBIDDEN, "this link has been used or has expired; sign in with a token"));
        }
        inbox.engine.settings.owner.ok_or_else(|| Problem::invalid("this daemon has no owner"))?
    } else {
        let token = TokenHash::of(form.get("token").trim());
        let is_known = || inbox.engine.admit_person(&Principal::Reviewer(Some(token))).is_ok();
        match inbox.attempts.lock().allow(peer.map(|peer| peer.ip()), now, is_known) {
            Ok(true) => token,
            Ok(false) => return Ok(again(StatusCode::FORBIDDEN, "this token is no reviewer's")),
            Err(wait) => {
                let seconds = wait.as_secs() + 1;
                let why = format!("too many sign-ins have failed; try again in {seconds} s");
                return Ok(([(RETRY_AFTER, seconds)], again(StatusCode::TOO_MANY_REQUESTS, &why)).into_response());
            }
        }
    };
    let (cookie, lifetime) =
        inbox.engine.sign_in(Credential::Token(token), TokenHash::of(form.get("browser_key"))).await?;
    Ok(([(SET_COOKIE, inbox.cookie(SESSION, &cookie, lifetime))], Redirect::to(next(&form))).into_response())
}

pub async fn leave(State(inbox): State<Arc<Inbox>>, Posted(visitor, _): Posted) -> Reply {
    inbox.engine.sign_out(visitor.session_key).await?;
    Ok(([(SET_COOKIE, inbox.cookie(SESSION, "", Duration::ZERO))], Redirect::to("/sign-in")).into_response())
}

/// The page to go on to, which can only be one of the inbox.
pub fn next(form: &Form) -> &str {
    own_page(form.get("next"))
}
