//! Works out where a URL or a remote name leads. Text that clients would read differently gives an error or an unknown
//! host.

use std::net::IpAddr;

use url::Url;

use super::wild::{self, NUMBER, UNKNOWN};

/// A machine that a call contacts.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum Host {
    /// The name is in lower-case ASCII, with no final dot.
    #[strum(transparent)]
    Name(String),
    #[strum(transparent)]
    Address(IpAddr),
    #[strum(to_string = "…")]
    Unknown,
}

/// What a URL leads to.
pub enum Target {
    Host(Host),
    File(String),
}

impl Host {
    /// Reads every spelling of an address that resolvers accept, such as `0x7f.1`.
    pub fn parse(text: &str) -> Self {
        if let Ok(address) = text.parse::<IpAddr>() {
            return Self::Address(address.to_canonical());
        }
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        match url::Host::parse(text) {
            Ok(url::Host::Domain(name)) if name.bytes().all(is_plain) => Self::Name(name.trim_end_matches('.').into()),
            Ok(url::Host::Ipv4(address)) => Self::Address(address.into()),
            Ok(url::Host::Ipv6(address)) => Self::Address(address.to_canonical()),
            _ => Self::Unknown,
        }
    }

    /// Reads `host`, `user@host`, `host:port` or a URL.
    pub fn of_login(text: &str) -> Self {
        if text.parse::<IpAddr>().is_ok() {
            return Self::parse(text);
        }
        match Target::of_loose_url(text) {
            Target::Host(host) => host,
            Target::File(_) => Self::Unknown,
        }
    }
}

impl Target {
    /// Fails, with the cause, where clients would disagree on the target.
    pub fn of_url(text: &str) -> Result<Self, &'static str> {
        let url = Url::parse(text).map_err(|_| "it is not a whole URL, such as `https://example.com/`")?;
        if url.scheme() == "file" {
            // Some clients read `file:name` as a relative path, and take `\`, `?` and `#` for part of a name.
            let is_absolute = text.split_once(':').is_some_and(|(_, path)| path.starts_with('/'));
            let ending = text.split_once(['?', '#']).map_or("", |(_, ending)| ending).to_ascii_lowercase();
            if !is_absolute || text.contains('\\') || ending.replace("%2e", ".").contains("..") {
                return Err("clients would not agree on its path");
            }
            let path = url.to_file_path().map_err(|()| "it names a file on another host")?;
            let path = path.into_os_string().into_string().ok().filter(|path| !wild::is_reserved(path));
            return path.map(Self::File).ok_or("its path is not text");
        }
        let after_scheme = text.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case(url.scheme()));
        let authority = after_scheme.and_then(|(_, rest)| rest.split(['/', '?', '#']).next()).unwrap_or_default();
        // The two standards for international names spell `ß` and `ς` differently.
        let is_odd = |c: char| matches!(c, '\\' | 'ß' | 'ẞ' | 'ς') || c.is_whitespace() || c.is_control();
        if authority.is_empty() || authority.contains(is_odd) || authority.matches('@').count() > 1 {
            return Err("clients would not agree on its host");
        }
        Ok(Self::Host(url.host_str().map_or(Host::Unknown, Host::parse)))
    }

    /// Reads a URL as command-line clients do: the scheme may be missing, and the word may have holes after its host.
    pub fn of_loose_url(word: &str) -> Self {
        let known = word.split([UNKNOWN, NUMBER]).next().unwrap_or_default();
        let text = wild::shown(known);
        let scheme = text.split_once(":/").map(|(scheme, _)| scheme).filter(|scheme| !scheme.contains(['/', '@', '?']));
        let is_file = scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case("file"));
        let url = if scheme.is_some() { text.to_string() } else { format!("http://{text}") };
        let is_whole = known.len() == word.len();
        let shows_host = is_whole || url.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?', '#']));
        match Self::of_url(&url) {
            Ok(Self::File(path)) if is_whole && !path.contains(['{', '[', '*', '~']) => Self::File(path),
            _ if is_file => Self::File(UNKNOWN.into()),
            Ok(target) if shows_host => target,
            _ => Self::Host(Host::Unknown),
        }
    }
}

/// In other schemes the host may be a mere label, as in `javascript://`, or yield to a parameter, as in `postgres://`.
pub fn has_network_scheme(url: &str) -> bool {
    const SCHEMES: [&str; 11] =
        ["http", "https", "ws", "wss", "ftp", "ftps", "sftp", "ssh", "git", "git+https", "git+ssh"];
    url.split_once(':').is_some_and(|(scheme, _)| SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme)))
}

/// Returns the further URLs that a tool would find if it took the text for a list.
pub fn further_urls(text: &str) -> impl Iterator<Item = &str> {
    let starts_url = |word: &&str| word.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '=', '?']));
    text.split(|c: char| c == ',' || c.is_whitespace()).skip(1).filter(starts_url)
}
