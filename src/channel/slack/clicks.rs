//! Turns a click or a submitted form into a vote, or tells its author why it is none.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    api::Api,
    blocks::text,
    card::{self, APPROVE, Origin, REASON, REFUSE, Target},
    request::Request,
};
use crate::{
    engine::{Engine, Error},
    model::{NewVote, Principal, view::View},
    policy::SlackSettings,
    text::visible,
};

pub struct Click {
    user: String,
    origin: Origin,
    action: Action,
}

enum Action {
    Approve,
    OpenForm { trigger: String },
    Refuse { reason: String },
}

impl Click {
    /// There is no click in a payload that asks for nothing, such as a click on the link.
    pub fn read(payload: &Value) -> Option<Self> {
        let at = |pointer: &str| payload.pointer(pointer)?.as_str();
        let (origin, action) = match at("/type")? {
            "block_actions" => {
                let action = match at("/actions/0/action_id")? {
                    APPROVE => Action::Approve,
                    REFUSE => Action::OpenForm { trigger: at("/trigger_id")?.into() },
                    _ => return None,
                };
                let target = serde_json::from_str(at("/actions/0/value")?).ok()?;
                (Origin { target, channel: at("/container/channel_id")?.into() }, action)
            }
            "view_submission" if at("/view/callback_id")? == REFUSE => {
                let reason = at(&format!("/view/state/values/{REASON}/{REASON}/value")).unwrap_or_default();
                (serde_json::from_str(at("/view/private_metadata")?).ok()?, Action::Refuse { reason: reason.into() })
            }
            _ => return None,
        };
        Some(Self { user: at("/user/id")?.into(), origin, action })
    }

    pub fn channel(&self) -> &str {
        &self.origin.channel
    }

    pub async fn answer(self, engine: Arc<Engine>, settings: SlackSettings) {
        let api = Api::of_bot(&settings);
        let Err(error) = self.carry_out(&engine, api).await else { return };
        let why = match error {
            Error::NotFound(_) => {
                "this daemon does not know the request. It is too old, or another daemon shares this Slack app".into()
            }
            Error::Store(_) | Error::Audit(_) | Error::NoRoomInLog(_) => {
                tracing::error!("a click in Slack was not counted: {error}");
                "the daemon could not record it; try again".into()
            }
            _ => error.to_string(),
        };
        let why = text(&format!("Your answer was not counted: {}.", visible(why.trim_end_matches('.'))));
        let note = json!({"channel": self.channel(), "user": self.user, "text": why.text, "blocks": [why.section()]});
        if let Err(error) = api.call("chat.postEphemeral", &note).await {
            tracing::warn!("cannot tell a Slack user why their click was not counted: {error}");
        }
    }

    async fn carry_out(&self, engine: &Arc<Engine>, api: Api<'_>) -> Result<(), Error> {
        let (principal, Target { id, revision }) = (Principal::SlackUser(self.user.clone()), &self.origin.target);
        let approval = engine.approval_to_vote_on(&principal, id, *revision).await?;
        let mut vote = NewVote { approval_id: id.clone(), revision: *revision, ..NewVote::default() };
        match &self.action {
            Action::Approve => {
                let view = View::masked(&approval);
                if let Some(obstacle) = view.obstacle(Request::of(&view).is_cut) {
                    return Err(Error::Invalid(card::advice(obstacle, id, false)));
                }
                vote.approve = true;
            }
            Action::Refuse { reason } => vote.reason = reason.trim().into(),
            Action::OpenForm { trigger } => {
                let form = json!({"trigger_id": trigger, "view": card::refusal_form(&self.origin)});
                return api.call("views.open", &form).await.map(drop).map_err(|error| {
                    tracing::warn!("{error}");
                    Error::Invalid(format!("the form did not open ({error}); click Refuse again"))
                });
            }
        }
        engine.vote(&principal, vote).await.map(drop)
    }
}
