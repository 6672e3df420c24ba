//! The daemon's state, and the freeze.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect},
};

use super::{
    form::Form,
    page::{Frame, Problem, Reply, render},
    shown::Text,
    times::Time,
    visitor::{Posted, Visitor},
};
use crate::{
    engine::{Error, NewOverride, Status, Which},
    model::DaemonStatus,
    policy::Target,
    text::quoted,
};

#[derive(Template)]
#[template(path = "status.html")]
struct StatusPage<'a> {
    frame: Frame,
    status: Status,
    /// Only admins are shown these.
    daemons: Vec<DaemonStatus>,
    form: &'a Form,
    notice: Option<Notice>,
}

enum Notice {
    Failed(Problem),
    /// A freeze of every agent waits for a second press.
    Confirm,
    /// A freeze with a later end was in force.
    KeptLonger,
}

pub fn describe(target: &Target) -> String {
    match target {
        Target::FreezeEverything => "Every agent is frozen".into(),
        Target::FreezeAgent { agent } => format!("The agent {} is frozen", quoted(agent)),
        Target::FreezeSession { agent, session } => {
            format!("The session {} of {} is frozen", quoted(session), quoted(agent))
        }
        Target::Require { tool, agent: None } => format!("{} needs approval", quoted(tool)),
        Target::Require { tool, agent: Some(agent) } => {
            format!("{} needs approval for {}", quoted(tool), quoted(agent))
        }
    }
}

pub async fn show(visitor: Visitor) -> Reply {
    page(&visitor, &Form::default(), None).await
}

pub async fn freeze(Posted(visitor, form): Posted) -> Reply {
    let notice = set_freeze(&visitor, &form).await.unwrap_or_else(|problem| Some(Notice::Failed(problem)));
    after(&visitor, &form, notice).await
}

async fn set_freeze(visitor: &Visitor, form: &Form) -> Result<Option<Notice>, Problem> {
    let [agent, session, reason] = ["agent", "session", "reason"].map(|name| form.get(name).trim().to_owned());
    let lifetime = form.lifetime()?;
    visitor.engine.admit_admin(&visitor.principal)?;
    let target = match (agent.is_empty(), session.is_empty()) {
        (true, true) if !form.has("confirmed") => return Ok(Some(Notice::Confirm)),
        (true, true) => Target::FreezeEverything,
        (false, true) => Target::FreezeAgent { agent },
        (false, false) => Target::FreezeSession { agent, session },
        (true, false) => return Err(Problem::invalid("name the agent that this session belongs to")),
    };
    let set =
        visitor.engine.set_override(&visitor.principal, NewOverride { target, risk: None, reason, lifetime }).await?;
    Ok((set.expire_time != lifetime.map(|lifetime| set.create_time + lifetime)).then_some(Notice::KeptLonger))
}

pub async fn thaw(Posted(visitor, form): Posted) -> Reply {
    let problem = match visitor.engine.remove_overrides(&visitor.principal, Which::Id(form.get("id").into())).await {
        Ok(_) => None,
        Err(Error::NotFound(_)) => Some(Problem::new(
            StatusCode::NOT_FOUND,
            "that one had already ended or been replaced; those in force are below",
        )),
        Err(error) => Some(error.into()),
    };
    after(&visitor, &form, problem.map(Notice::Failed)).await
}

async fn after(visitor: &Visitor, form: &Form, notice: Option<Notice>) -> Reply {
    match notice {
        None => Ok(Redirect::to("/status").into_response()),
        Some(Notice::KeptLonger) => page(visitor, &Form::default(), notice).await,
        Some(_) => page(visitor, form, notice).await,
    }
}

async fn page(visitor: &Visitor, form: &Form, notice: Option<Notice>) -> Reply {
    let (status, frame) = (visitor.engine.status(&visitor.principal)?, visitor.frame("status").await);
    // This page must open while the store is down.
    let daemons = visitor.engine.daemons(&visitor.principal).await.unwrap_or_default();
    let code = Problem::status(if let Some(Notice::Failed(problem)) = &notice { Some(problem) } else { None });
    Ok(render(code, &StatusPage { frame, status, daemons, form, notice }))
}
