//! HTTP clients, for channels, the identity provider and MCP servers. None follows a redirect.

use std::{sync::LazyLock, time::Duration};

use reqwest::{Client, ClientBuilder, redirect};

const LONGEST_REQUEST: Duration = Duration::from_secs(15);

/// The client is made when first needed, since it loads the system's certificates.
pub fn http_client() -> Result<&'static Client, String> {
    static CLIENT: LazyLock<Result<Client, String>> =
        LazyLock::new(|| builder().timeout(LONGEST_REQUEST).build().map_err(cause));
    CLIENT.as_ref().map_err(Clone::clone)
}

pub fn builder() -> ClientBuilder {
    crate::tls::choose_provider();
    Client::builder().redirect(redirect::Policy::none()).user_agent(concat!("askfirst/", env!("CARGO_PKG_VERSION")))
}

/// The error without the URL, which may hold a secret.
pub fn cause(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::new(error.without_url()))
}
