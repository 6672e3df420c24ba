//! Where requests are sent, besides the terminal and the inbox.

use url::Url;

#[derive(Clone, PartialEq)]
pub enum Channel {
    Webhook(WebhookSettings),
}

#[derive(Clone, PartialEq)]
pub struct WebhookSettings {
    pub url: Url,
    pub secret: Secret,
}

/// Has no `Debug` or `Display`, so that it cannot be logged by accident.
#[derive(Clone, Default, PartialEq)]
pub struct Secret(pub(super) String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}
