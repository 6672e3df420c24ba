//! The values of a form or a query string.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use axum::{
    body::Body,
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};

use super::page::Problem;
use crate::{text::quoted, time::above_zero};

const LONGEST_UPLOAD: Duration = Duration::from_secs(60);
const MOST_VALUES: usize = 200_000;

#[derive(Default)]
pub struct Form(HashMap<String, Vec<String>>);

impl Form {
    fn parse(bytes: &[u8]) -> Self {
        let mut form: HashMap<String, Vec<String>> = serde_html_form::from_bytes(bytes).unwrap_or_default();
        // Browsers send every line break as CRLF, whatever the page held.
        for value in form.values_mut().flatten() {
            *value = value.replace("\r\n", "\n");
        }
        Self(form)
    }

    pub async fn read(body: Body, most_bytes: usize) -> Result<Self, Problem> {
        match tokio::time::timeout(LONGEST_UPLOAD, axum::body::to_bytes(body, most_bytes)).await {
            Ok(Ok(bytes)) if bytes.split(|byte| *byte == b'&').count() <= MOST_VALUES => Ok(Self::parse(&bytes)),
            Ok(_) => Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "this form is too large; go back and shorten it")),
            Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "this form did not arrive in time; send it again")),
        }
    }

    pub fn all(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// A value that was not sent is empty.
    pub fn get(&self, name: &str) -> &str {
        self.all(name).first().map_or("", String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name) == value
    }

    /// An empty value gives `None`.
    pub fn parsed<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, Problem> {
        let text = self.get(name).trim();
        let parsed = (!text.is_empty()).then(|| text.parse()).transpose();
        parsed.map_err(|_| Problem::invalid(format!("{} is not a value for `{name}`", quoted(text))))
    }

    /// An empty value gives `None`.
    pub fn lifetime(&self) -> Result<Option<Duration>, Problem> {
        let text = self.get("lifetime").trim();
        let wrong = |_| Problem::invalid(format!("{} is not a time above zero, such as 30m or 2h", quoted(text)));
        (!text.is_empty()).then(|| above_zero(text).map_err(wrong)).transpose()
    }

    /// The address of a page with those of these values that are set, and with further ones.
    pub fn address(&self, path: &str, kept: &[&str], added: &[(&str, &str)]) -> String {
        let kept = kept.iter().map(|name| (*name, self.get(name)));
        with_query(path, kept.chain(added.iter().copied()))
    }

    /// The list from which the reviewer came, with its filters.
    pub fn origin(&self) -> &str {
        own_page(self.get("from"))
    }

    pub fn only(&self, names: &[&str]) -> Self {
        let kept = self.0.iter().filter(|(name, _)| names.contains(&name.as_str()));
        Self(kept.map(|(name, values)| (name.clone(), values.clone())).collect())
    }
}

/// Adds the values that are not empty to an address.
pub fn with_query<'a>(address: &str, values: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let values = values.into_iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(values).finish();
    let joint = if address.contains('?') { '&' } else { '?' };
    if query.is_empty() { address.to_owned() } else { format!("{address}{joint}{query}") }
}

/// The address if it is one of the inbox's own, and otherwise the queue's. Browsers read `\` as `/`.
pub fn own_page(address: &str) -> &str {
    let is_plain = address.bytes().all(|byte| byte.is_ascii_graphic() && !b"\\#".contains(&byte));
    let path = address.split('?').next().unwrap_or_default();
    if is_plain && path.starts_with('/') && !path.contains("//") { address } else { "/" }
}

/// As an extractor, it is the query string.
impl<S: Sync> FromRequestParts<S> for Form {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::parse(parts.uri.query().unwrap_or_default().as_bytes()))
    }
}
