//! As much of a browser as the inbox needs: one cookie, and forms sent as a page holds them.

use regex::Regex;
use reqwest::{Client, Method, RequestBuilder, header::HeaderMap, redirect::Policy};

use super::{Daemon, block_on};

pub struct Browser {
    client: Client,
    origin: String,
    pub cookie: String,
}

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub html: String,
}

impl Browser {
    pub fn new(daemon: &Daemon) -> Self {
        #[expect(deprecated, reason = "the daemon is built with ring, and no test speaks TLS")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
        Self { client, origin: format!("http://{}", daemon.review_address), cookie: String::new() }
    }

    #[track_caller]
    pub fn signed_in(daemon: &Daemon, token: &str) -> Self {
        let mut browser = Self::new(daemon);
        browser.keep_cookie(&browser.post("/sign-in", &[("token", token)]).assert(303));
        browser
    }

    #[track_caller]
    pub fn owner(daemon: &Daemon) -> Self {
        Self::signed_in(daemon, &daemon.owner_token())
    }

    pub fn keep_cookie(&mut self, page: &Page) {
        self.cookie = page.header("set-cookie").split(';').next().unwrap().to_owned();
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.origin)).header("cookie", &self.cookie)
    }

    pub fn form(&self, path: &str, values: &[(&str, &str)]) -> RequestBuilder {
        let values = values.iter().map(|(name, value)| (name, value.replace('\n', "\r\n")));
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(values).finish();
        self.request(Method::POST, path).header("content-type", "application/x-www-form-urlencoded").body(body)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Page {
        Page::of(self.request(Method::GET, path))
    }

    #[track_caller]
    pub fn open(&self, approval_id: &str) -> Page {
        self.get(&format!("/requests/{approval_id}")).assert(200)
    }

    #[track_caller]
    pub fn post(&self, path: &str, values: &[(&str, &str)]) -> Page {
        Page::of(self.form(path, values))
    }

    /// Sends the last form of `page` whose action starts with `action`, with `typed` in place of what it holds.
    #[track_caller]
    pub fn submit(&self, page: &Page, action: &str, typed: &[(&str, &str)]) -> Page {
        let start = page.html.rfind(&format!("action=\"{action}")).expect("no such form");
        let form = page.html.split_at(start).1.split("</form>").next().unwrap();
        let held = controls(form);
        let kept = held.iter().filter(|(name, _)| typed.iter().all(|(other, _)| name != other));
        let values: Vec<_> = kept.map(|(name, value)| (&**name, &**value)).chain(typed.iter().copied()).collect();
        self.post(form.split('"').nth(1).unwrap(), &values)
    }

    #[track_caller]
    pub fn approve(&self, page: &Page, typed: &[(&str, &str)]) -> Page {
        self.submit(page, "/requests/", &[typed, &[("answer", "approve")]].concat())
    }
}

impl Page {
    #[track_caller]
    pub fn of(request: RequestBuilder) -> Self {
        block_on(async {
            let response = request.send().await.unwrap();
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Self { status, headers, html: response.text().await.unwrap() }
        })
    }

    #[track_caller]
    pub fn assert(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.html);
        self
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The first group of each match.
    pub fn find(&self, pattern: &str) -> Vec<String> {
        Regex::new(pattern).unwrap().captures_iter(&self.html).map(|found| unescaped(&found[1])).collect()
    }

    /// The ids of the approvals in a list.
    pub fn listed(&self) -> Vec<String> {
        self.find(r#"id="open-([^"]+)""#)
    }

    pub fn next(&self) -> Option<String> {
        self.find(r#"rel="next" href="([^"]+)""#).pop()
    }

    pub fn csrf(&self) -> String {
        self.find(r#"name="csrf" value="([^"]+)""#).remove(0)
    }

    pub fn text(&self) -> String {
        unescaped(&Regex::new("<[^>]*>").unwrap().replace_all(&self.html, ""))
    }
}

fn controls(form: &str) -> Vec<(String, String)> {
    let attribute =
        |tag: &str, name: &str| Some(unescaped(tag.split_once(&format!(" {name}=\""))?.1.split('"').next()?));
    let pattern = Regex::new(r"(<input[^>]*>)|(<textarea[^>]*>)\n?([^<]*)").unwrap();
    let control = |found: regex::Captures| match found.get(1).map(|tag| tag.as_str()) {
        Some(tag) if (tag.contains("\"checkbox\"") || tag.contains("\"radio\"")) && !tag.contains(" checked") => None,
        Some(tag) => Some((attribute(tag, "name")?, attribute(tag, "value").unwrap_or_default())),
        None => Some((attribute(&found[2], "name")?, unescaped(&found[3]))),
    };
    pattern.captures_iter(form).filter_map(control).collect()
}

fn unescaped(html: &str) -> String {
    let entities = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    entities.iter().fold(html.to_owned(), |text, (entity, letter)| text.replace(entity, letter))
}
