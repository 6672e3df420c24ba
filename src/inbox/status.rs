//! The daemon's state, and the freeze.

use askama::Template;
use axum::response::{IntoResponse, Redirect};

use super::{
    form::Form,
    page::{Frame, Problem, Reply, render},
    shown::{Text, Time},
    visitor::{Posted, Visitor},
};
use crate::{
    engine::{NewOverride, Which},
    policy::{Override, Target},
    text::quoted,
};

#[derive(Template)]
#[template(path = "status.html")]
struct StatusPage<'a> {
    frame: Frame,
    version: &'static str,
    policy_version: String,
    loaded: Time,
    reload_error: Option<Text>,
    failing: Vec<Failing>,
    overrides: Vec<Row>,
    is_admin: bool,
    form: &'a Form,
    problem: Option<Problem>,
}

struct Failing {
    channel: Text,
    error: Text,
    since: Time,
}

struct Row {
    id: String,
    is_freeze: bool,
    what: Text,
    reason: Text,
    reviewer: Text,
    end: Option<Time>,
}

impl From<&Override> for Row {
    fn from(entry: &Override) -> Self {
        let what = match &entry.target {
            Target::FreezeEverything => "Every agent is frozen".into(),
            Target::FreezeAgent { agent } => format!("The agent {} is frozen", quoted(agent)),
            Target::FreezeSession { agent, session } => {
                format!("The session {} of {} is frozen", quoted(session), quoted(agent))
            }
            Target::Require { tool, agent: None } => format!("{} needs approval", quoted(tool)),
            Target::Require { tool, agent: Some(agent) } => {
                format!("{} needs approval for {}", quoted(tool), quoted(agent))
            }
        };
        Self {
            id: entry.id.clone(),
            is_freeze: !matches!(entry.target, Target::Require { .. }),
            what: Text::sentence(&what),
            reason: Text::line(&entry.reason),
            reviewer: Text::line(&entry.reviewer),
            end: entry.expire_time.map(Time::deadline),
        }
    }
}

pub async fn show(visitor: Visitor) -> Reply {
    page(&visitor, &Form::default(), None).await
}

pub async fn freeze(Posted(visitor, form): Posted) -> Reply {
    let outcome = async {
        let (agent, session) = (form.get("agent").to_owned(), form.get("session").to_owned());
        let target = match (agent.is_empty(), session.is_empty()) {
            (true, true) => Target::FreezeEverything,
            (false, true) => Target::FreezeAgent { agent },
            (false, false) => Target::FreezeSession { agent, session },
            (true, false) => return Err(Problem::invalid("name the agent that this session belongs to")),
        };
        let new = NewOverride { target, risk: None, reason: form.get("reason").into(), lifetime: form.lifetime()? };
        visitor.engine.set_override(&visitor.principal, new).await?;
        Ok(())
    };
    after(&visitor, &form, outcome.await).await
}

pub async fn thaw(Posted(visitor, form): Posted) -> Reply {
    let outcome = async {
        visitor.engine.remove_overrides(&visitor.principal, Which::Id(form.get("id").into())).await?;
        Ok(())
    };
    after(&visitor, &form, outcome.await).await
}

async fn after(visitor: &Visitor, form: &Form, outcome: Result<(), Problem>) -> Reply {
    match outcome {
        Ok(()) => Ok(Redirect::to("/status").into_response()),
        Err(problem) => page(visitor, form, Some(problem)).await,
    }
}

async fn page(visitor: &Visitor, form: &Form, problem: Option<Problem>) -> Reply {
    let (status, frame) = (visitor.engine.status(&visitor.principal)?, visitor.frame("status").await);
    let failing = status.failing.into_iter().map(|it| Failing {
        channel: Text::line(&it.channel),
        error: Text::sentence(&it.error),
        since: Time::past(it.since),
    });
    let page = StatusPage {
        frame,
        version: env!("CARGO_PKG_VERSION"),
        policy_version: status.policy_version.to_string(),
        loaded: Time::past(status.last_load.time),
        reload_error: status.last_load.error.as_deref().map(Text::block),
        failing: failing.collect(),
        overrides: status.overrides.iter().map(Row::from).collect(),
        is_admin: status.is_admin,
        form,
        problem,
    };
    Ok(render(Problem::status(page.problem.as_ref()), &page))
}
