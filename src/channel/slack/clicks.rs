//! Turns a click or a submitted form into a vote, or tells its author why it is none.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    api::Api,
    blocks::text,
    card::{self, APPROVE, DENY, Origin, REASON},
    request::Request,
};
use crate::{
    policy::SlackSettings,
    review::{Approval, Ballot, Desk, ReviewError, State},
    text::{quoted, visible},
};

pub struct Click {
    user: String,
    origin: Origin,
    wish: Wish,
}

enum Wish {
    Approve,
    OpenForm { trigger: String },
    Deny { reason: String },
}

impl Click {
    /// Nothing for a payload that asks for nothing, such as a click on the link.
    pub fn read(payload: &Value) -> Option<Self> {
        let at = |pointer: &str| payload.pointer(pointer)?.as_str();
        let (origin, wish) = match at("/type")? {
            "block_actions" => {
                let wish = match at("/actions/0/action_id")? {
                    APPROVE => Wish::Approve,
                    DENY => Wish::OpenForm { trigger: at("/trigger_id")?.into() },
                    _ => return None,
                };
                let target = serde_json::from_str(at("/actions/0/value")?).ok()?;
                (Origin { target, channel: at("/container/channel_id")?.into() }, wish)
            }
            "view_submission" if at("/view/callback_id")? == DENY => {
                let reason = at(&format!("/view/state/values/{REASON}/{REASON}/value")).unwrap_or_default();
                (serde_json::from_str(at("/view/private_metadata")?).ok()?, Wish::Deny { reason: reason.into() })
            }
            _ => return None,
        };
        Some(Self { user: at("/user/id")?.into(), origin, wish })
    }

    pub fn channel(&self) -> &str {
        &self.origin.channel
    }

    pub async fn answer(self, desk: Arc<Desk>, settings: SlackSettings) {
        let api = Api::of_bot(&settings);
        let Err(error) = self.carry_out(&desk, api).await else { return };
        let why = match error {
            ReviewError::NotFound(_) => {
                "this daemon does not know the request. It is too old, or another daemon shares this Slack app".into()
            }
            ReviewError::Store(_) | ReviewError::Audit(_) => {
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

    async fn carry_out(&self, desk: &Arc<Desk>, api: Api<'_>) -> Result<(), ReviewError> {
        let Some(reviewer) = desk.policy.load().reviewers.with_slack_user(&self.user).map(str::to_owned) else {
            let user = quoted(&self.user);
            return Err(ReviewError::Forbidden(format!(
                "you are not a reviewer; the policy needs a reviewer whose `slack_user` is {user}"
            )));
        };
        let approval = desk.approval(self.origin.target.id.clone()).await?;
        self.check(&approval, &reviewer, desk)?;
        let ballot = Ballot { approval_id: approval.id.clone(), revision: approval.revision, ..Ballot::default() };
        let ballot = match &self.wish {
            Wish::Approve => match Request::of(&approval).obstacle {
                Some(obstacle) => return Err(ReviewError::Invalid(card::way_round(obstacle, &approval, false))),
                None => Ballot { approve: true, ..ballot },
            },
            Wish::Deny { reason } => Ballot { reason: reason.trim().into(), ..ballot },
            Wish::OpenForm { trigger } => {
                let form = json!({"trigger_id": trigger, "view": card::denial_form(&self.origin)});
                return api.call("views.open", &form).await.map(drop).map_err(|error| {
                    tracing::warn!("{error}");
                    ReviewError::Invalid(format!("the form did not open ({error}); click Deny again"))
                });
            }
        };
        desk.resolve(reviewer, ballot).await.map(drop)
    }

    /// The desk checks all this again. Here it saves a person from writing a reason in vain, and makes sure that the
    /// revision whose card is drawn again is the one that was clicked.
    fn check(&self, approval: &Approval, reviewer: &str, desk: &Desk) -> Result<(), ReviewError> {
        if approval.state != State::Pending {
            Err(ReviewError::Ended(approval.state))
        } else if !approval.is_for(reviewer, &desk.policy.load().reviewers) {
            Err(ReviewError::Forbidden(format!("{} is not on this approval's route", quoted(reviewer))))
        } else if approval.revision != self.origin.target.revision {
            Err(ReviewError::Stale(approval.revision))
        } else if approval.has_vote_of(reviewer) {
            Err(ReviewError::SecondVote)
        } else {
            Ok(())
        }
    }
}
