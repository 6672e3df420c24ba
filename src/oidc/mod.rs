//! Talks to the OpenID Connect provider: finds its endpoints and keys, and verifies its tokens.
//!
//! The keys are kept, so that tokens go on working while the provider is down. No check ever comes here.

mod sign_in;
mod signatures;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Header, Validation,
    errors::ErrorKind,
    jwk::{Jwk, PublicKeyUse},
};
use reqwest::RequestBuilder;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

pub use self::sign_in::{Attempt, client_secret};
use crate::{
    outbound::{cause, http_client},
    policy::{OidcSettings, Person, is_private},
    text::quoted,
    time::Timestamp,
};

/// A key that the provider has withdrawn is trusted for at most this long, unless the provider is down.
const KEYS_LAST: Duration = Duration::from_secs(300);
/// Strangers can send unknown keys' ids, and must not be able to flood the provider.
const BETWEEN_FETCHES: Duration = Duration::from_secs(2);
const LONGEST_FETCH: Duration = Duration::from_secs(5);
const LARGEST_REPLY: usize = 1 << 20;
const LEEWAY: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum OidcError {
    #[error("the identity provider cannot be used: {0}")]
    Unavailable(String),
    #[error("the identity provider's token is refused: {0}")]
    Refused(String),
}

use OidcError::{Refused, Unavailable};

#[derive(Default)]
pub struct Provider {
    known: ArcSwapOption<Known>,
    /// When the last fetch ended, and why it failed if it did. It is held during a fetch.
    last_fetch: tokio::sync::Mutex<Option<(Instant, Option<String>)>>,
}

struct Known {
    endpoints: Endpoints,
    keys: Vec<Jwk>,
    time: Instant,
}

#[derive(Deserialize)]
struct Endpoints {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    userinfo_endpoint: Option<Url>,
    jwks_uri: Url,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

/// Whether a bearer token has the form of one from a provider.
pub fn is_jwt(token: &str) -> bool {
    token.starts_with("eyJ") && token.matches('.').count() == 2
}

impl Provider {
    /// Returns whom a bearer token stands for, and until when.
    pub async fn person_of(&self, settings: &OidcSettings, token: &str) -> Result<(Person, Timestamp), OidcError> {
        let claims = self.verify(settings, token, &settings.audiences).await?;
        let seconds = Duration::from_secs(claims.get("exp").and_then(Value::as_u64).unwrap_or_default());
        Ok((settings.person(&claims).map_err(Refused)?, Timestamp(0) + seconds + LEEWAY))
    }

    async fn verify(&self, settings: &OidcSettings, token: &str, audiences: &[String]) -> Result<Value, OidcError> {
        signatures::install();
        let header = jsonwebtoken::decode_header(token).ok().filter(|it| it.alg.family() != AlgorithmFamily::Hmac);
        let header = header.ok_or_else(|| Refused("its algorithm is not one with a public key".into()))?;
        let known = self.known(settings, |known| known.keys_for(&header).next().is_some()).await?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&settings.issuer]);
        validation.set_audience(audiences);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        (validation.leeway, validation.validate_nbf) = (LEEWAY.as_secs(), true);
        let mut why = "the provider has no key for it";
        for key in known.keys_for(&header) {
            why = match jsonwebtoken::decode::<Value>(token, &key, &validation).map_err(|error| error.into_kind()) {
                Ok(verified) => return Ok(verified.claims),
                Err(ErrorKind::InvalidSignature) => "its signature is wrong",
                Err(ErrorKind::ExpiredSignature) => "it has expired",
                Err(ErrorKind::ImmatureSignature) => "its time has not come",
                Err(ErrorKind::InvalidIssuer) => "it has another issuer",
                Err(ErrorKind::InvalidAudience) => "it is meant for another audience; check `audiences`",
                Err(_) => "it cannot be read, or lacks an issuer, an audience or an end",
            };
        }
        Err(Refused(why.into()))
    }

    /// Asks the provider again if what is known is old or is not enough.
    async fn known(
        &self,
        settings: &OidcSettings,
        is_enough: impl Fn(&Known) -> bool,
    ) -> Result<Arc<Known>, OidcError> {
        let current = || self.known.load_full().filter(|known| known.endpoints.issuer == settings.issuer);
        let mut last_fetch = match (current().filter(|known| is_enough(known)), self.last_fetch.try_lock()) {
            (Some(known), Err(_)) => return Ok(known),
            (Some(known), _) if known.time.elapsed() < KEYS_LAST => return Ok(known),
            (_, Ok(last_fetch)) => last_fetch,
            (None, Err(_)) => self.last_fetch.lock().await,
        };
        if last_fetch.as_ref().is_none_or(|(time, _)| time.elapsed() > BETWEEN_FETCHES) {
            let error = Known::fetch(&settings.issuer).await.map(|known| self.known.store(Some(known.into()))).err();
            error.iter().for_each(|error| tracing::warn!("the identity provider's keys cannot be read: {error}"));
            *last_fetch = Some((Instant::now(), error));
        }
        let error = last_fetch.as_ref().and_then(|(_, error)| error.clone());
        current().ok_or_else(|| Unavailable(error.unwrap_or_else(|| "it has just changed; try again".into())))
    }
}

impl Known {
    async fn fetch(issuer: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let address = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let endpoints: Endpoints = json(http_client()?.get(address)).await?;
        if endpoints.issuer != issuer {
            return Err(format!("it calls itself {}; write that as the `issuer`", quoted(&endpoints.issuer)));
        }
        let urls = [&endpoints.authorization_endpoint, &endpoints.token_endpoint, &endpoints.jwks_uri];
        if !urls.into_iter().chain(&endpoints.userinfo_endpoint).all(is_private) {
            return Err("one of its endpoints is not `https`".into());
        }
        let KeySet { keys } = json(http_client()?.get(endpoints.jwks_uri.clone())).await?;
        // A key of an unknown kind must not spoil the others.
        let keys = keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect();
        Ok(Self { endpoints, keys, time: Instant::now() })
    }

    fn keys_for(&self, header: &Header) -> impl Iterator<Item = DecodingKey> {
        let fits = |Jwk { common, .. }: &&Jwk| {
            (header.kid.is_none() || common.key_id == header.kid)
                && common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature)
                && common.key_algorithm.as_ref().is_none_or(|own| own.to_string() == format!("{:?}", header.alg))
        };
        let keys = self.keys.iter().filter(fits).filter_map(|key| DecodingKey::from_jwk(key).ok());
        keys.filter(|key| key.family() == header.alg.family())
    }
}

async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, String> {
    let reply = send(request).await?;
    if !reply.status().is_success() {
        return Err(format!("it answers {}", reply.status()));
    }
    serde_json::from_slice(reply.body()).map_err(|error| format!("its reply cannot be read: {error}"))
}

async fn send(request: RequestBuilder) -> Result<hyper::Response<Vec<u8>>, String> {
    let mut response = request.timeout(LONGEST_FETCH).send().await.map_err(cause)?;
    let mut reply = hyper::Response::new(Vec::new());
    (*reply.status_mut(), *reply.headers_mut()) = (response.status(), response.headers().clone());
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        reply.body_mut().extend(chunk);
        if reply.body().len() > LARGEST_REPLY {
            return Err("its reply is too large".into());
        }
    }
    Ok(reply)
}
