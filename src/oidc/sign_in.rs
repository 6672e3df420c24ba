//! The authorization code flow, with PKCE.

use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet,
    ExtraTokenFields, HttpRequest, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope,
    StandardRevocableToken, StandardTokenResponse, TokenResponse, TokenUrl,
    basic::{BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::{
    Endpoints,
    OidcError::{self, Refused, Unavailable},
    Provider, json, send,
};
use crate::{
    outbound::http_client,
    policy::{OidcSettings, Person, TokenHash},
    text::quoted,
};

/// What one sign-in must remember while the browser is at the provider.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    state: String,
    nonce: String,
    verifier: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct WithIdToken {
    id_token: String,
}

impl ExtraTokenFields for WithIdToken {}

type Client = oauth2::Client<
    BasicErrorResponse,
    StandardTokenResponse<WithIdToken, BasicTokenType>,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;

impl Provider {
    /// Returns where to send the browser. The provider sends it back to `callback`.
    pub async fn start(&self, settings: &OidcSettings, callback: Url) -> Result<(Url, Attempt), OidcError> {
        let client = client(settings, &self.known(settings, |_| true).await?.endpoints, callback)?;
        let ((challenge, verifier), nonce) =
            (PkceCodeChallenge::new_random_sha256(), CsrfToken::new_random().into_secret());
        let scopes = settings.scopes.iter().map(String::as_str).filter(|scope| *scope != "openid");
        let request = client.authorize_url(CsrfToken::new_random).set_pkce_challenge(challenge);
        let request = request.add_scopes(["openid"].into_iter().chain(scopes).map(|scope| Scope::new(scope.into())));
        let (url, state) = request.add_extra_param("nonce", &nonce).url();
        Ok((url, Attempt { state: state.into_secret(), nonce, verifier: verifier.into_secret() }))
    }

    /// Takes what the provider has sent back with the browser.
    pub async fn finish(
        &self,
        settings: &OidcSettings,
        callback: Url,
        attempt: Attempt,
        state: &str,
        code: &str,
    ) -> Result<Person, OidcError> {
        if TokenHash::of(state) != TokenHash::of(&attempt.state) {
            return Err(Refused("it belongs to another sign-in".into()));
        }
        let known = self.known(settings, |_| true).await?;
        let (client, verifier) =
            (client(settings, &known.endpoints, callback)?, PkceCodeVerifier::new(attempt.verifier));
        let exchange = client.exchange_code(AuthorizationCode::new(code.into())).set_pkce_verifier(verifier);
        let tokens = exchange.request_async(&post).await.map_err(|error| match error {
            RequestTokenError::ServerResponse(error) => {
                Refused(format!("the provider says {}", quoted(&error.to_string())))
            }
            RequestTokenError::Request(error) => error,
            other => Unavailable(other.to_string()),
        })?;
        let audience = std::slice::from_ref(&settings.client_id);
        let mut claims = self.verify(settings, &tokens.extra_fields().id_token, audience).await?;
        let is_for_us = claims.get("azp").is_none_or(|party| *party == *settings.client_id);
        if !is_for_us || claims.get("nonce").is_none_or(|nonce| *nonce != *attempt.nonce) {
            return Err(Refused("it belongs to another sign-in".into()));
        }
        // Many providers keep the name and the groups out of this token.
        if let Some(url) = known.endpoints.userinfo_endpoint.clone().filter(|_| !settings.finds_all_in(&claims)) {
            let request = http_client().map_err(Unavailable)?.get(url).bearer_auth(tokens.access_token().secret());
            let mut more: serde_json::Map<String, Value> = json(request).await.map_err(Unavailable)?;
            if more.get("sub") != claims.get("sub") {
                return Err(Refused("the provider has described another person".into()));
            }
            more.extend(claims.as_object().cloned().unwrap_or_default());
            claims = more.into();
        }
        settings.person(&claims).map_err(Refused)
    }
}

/// The secret is not read at load, so that sidecars with the same policy need not have it.
pub fn client_secret(settings: &OidcSettings) -> Result<Option<ClientSecret>, OidcError> {
    let Some(variable) = &settings.client_secret_env else { return Ok(None) };
    let secret = std::env::var(variable).ok().filter(|secret| !secret.trim().is_empty());
    let secret =
        secret.ok_or_else(|| Unavailable(format!("the variable `{variable}` is not set where the daemon runs")))?;
    Ok(Some(ClientSecret::new(secret.trim().into())))
}

fn client(settings: &OidcSettings, endpoints: &Endpoints, callback: Url) -> Result<Client, OidcError> {
    let client: Client = oauth2::Client::new(ClientId::new(settings.client_id.clone()))
        .set_auth_uri(AuthUrl::from_url(endpoints.authorization_endpoint.clone()))
        .set_token_uri(TokenUrl::from_url(endpoints.token_endpoint.clone()))
        .set_redirect_uri(RedirectUrl::from_url(callback));
    let Some(secret) = client_secret(settings)? else { return Ok(client) };
    let methods = &endpoints.token_endpoint_auth_methods_supported;
    let takes_basic = methods.is_empty() || methods.iter().any(|method| method == "client_secret_basic");
    let client = client.set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody });
    Ok(client.set_client_secret(secret))
}

async fn post(request: HttpRequest) -> Result<hyper::Response<Vec<u8>>, OidcError> {
    let (parts, body) = request.into_parts();
    let request = http_client().map_err(Unavailable)?.post(parts.uri.to_string()).headers(parts.headers).body(body);
    send(request).await.map_err(Unavailable)
}
