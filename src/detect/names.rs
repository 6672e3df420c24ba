//! Recognises the names of arguments, flags and variables whose values are secrets.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::plain::before;
use crate::pattern::built_in_regex;

const MOST_NAME: usize = 256;

/// What a search is for, which decides how much a false alarm costs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    /// A false alarm costs little: a value is missing from the audit log or a channel.
    Record,
    /// A false alarm costs much: a call is denied or changed.
    Guard,
}

/// The name of a secret ends in one of these. `max_tokens` does not.
const ENDING: &str = "passw(?:or)?ds?|passphrase|secrets?|token|credentials?|authorization|cookies?|\
                      (?:^|(?:access|api|auth|bearer|refresh|session)[-_ ]?)tokens|\
                      (?:api|access|account|private|secret|signing)[-_ ]?keys?|private_?key_?id|[-_](?:pwd|pass)|\
                      (?:subscription|encryption|master|service[-_]?role|functions)[-_ ]?key";

static MAY_BE_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(&format!("(?i-u)(?:{ENDING})(?:$|[-_ .0-9])|passw|secret|^(?:pwd|pass|auth|jwt)$"))
});
static SECRET: LazyLock<Regex> = LazyLock::new(|| built_in_regex(&format!("(?i-u)(?:{ENDING}|^jwt)[-_]?[0-9]*$")));
/// These names belong to cursors, a model's own tokens, and switches.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(
        "(?i-u)(?:page|paging|pagination|next|continuation|cursor|sync|resume|idempotency|cancel|cancellation|\
         (?:^|_)(?:eos|bos|pad|unk|sep|stop|start|end|max|per))[-_]?token$|^(?:has|is|use|first|second)[-_]",
    )
});

/// These further names of environment variables suggest a secret. A service's URL often holds its password.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(concat!(
        "(?i-u)\\wKEYS?$|_KEYS?[_0-9]|(?:^|_)(?:PAT|DSN|JWT|CREDS|MNEMONIC|WEBHOOK)(?:_|[0-9]*$)",
        "|_(?:AUTH|PW|SK|SALT|PEPPER)$|(?:SSH|DB|PG|SQL|SMTP)PASS$|SEED_PHRASE|AUTH_(?:CONFIG|HEADER)|OTLP_[A-Z_]*HEADERS",
        "|^(?:BW|OP)_SESSION|KUBE_?CONFIG_|CONN(?:ECTION)?_?STR|(?:^|_)(?:DATABASE|DATASOURCE|[A-Z]*DB|PG|POSTGRES|",
        "[A-Z]*SQL|JDBC|MONGO|REDIS|VALKEY|AMQP|CLOUDAMQP|RABBITMQ|BROKER|CLICKHOUSE|ELASTICSEARCH|SMTP|CLOUDINARY|",
        "CONNECTION|INDEX|HOOK)[A-Z_]*UR[IL]",
    ))
});
/// These variables hold keys that are public or that only name something, and facts about a key.
static HARMLESS_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(concat!(
        "(?i-u)(?:^|_)(?:PUB|PUBLIC|PUBLISHABLE|CACHE|SORT|PARTITION|FOREIGN|OBJECT|S3|PROJECT|ISSUE|ROUTING|",
        "IDEMPOTENCY|HOT|MON|TUR)_?KEYS?$|_(?:ID|NAME|FILE|PATH|DIR|ARN|TYPE|SIZE|PREFIX|PORT|HOST|ENABLED)$",
    ))
});

pub fn is_secret_name(name: &str) -> bool {
    Care::Record.is_secret_name(name)
}

impl Care {
    pub(super) fn is_secret_name(self, name: &str) -> bool {
        // An array's name is tested for each item, so a long one must cost no more.
        let name = before(name, name.len(), MOST_NAME);
        match self {
            Self::Record => MAY_BE_SECRET.is_match(name),
            Self::Guard => SECRET.is_match(name) && !HARMLESS.is_match(name),
        }
    }

    /// Returns true if showing this shell variable may show a secret.
    pub fn is_secret_variable(self, name: &str) -> bool {
        let name = before(name, name.len(), MOST_NAME);
        // A name in lower case is mostly the script's own, as a loop's `$key` or `$token` is.
        if name.contains(char::is_lowercase) && !name.starts_with("TF_VAR_") {
            return name.contains('_') && self.is_secret_name(name);
        }
        name != "PWD" && (is_secret_name(name) || (VARIABLE.is_match(name) && !HARMLESS_VARIABLE.is_match(name)))
    }

    /// Returns true if the first of two strings names the second. `["password", "email"]` may be two columns.
    pub(super) fn names_pair(self, name: &str) -> bool {
        let is_header =
            || name.contains('-') || ["authorization", "cookie"].iter().any(|it| name.eq_ignore_ascii_case(it));
        name.chars().all(is_name_character) && Self::Guard.is_secret_name(name) && (self == Self::Record || is_header())
    }
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Returns true for a count of a model's tokens, such as `tokens: 512`.
pub fn is_count(name: &str, value: &str) -> bool {
    name.eq_ignore_ascii_case("tokens") && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the name that the item before gives to this one, as in `["--token", "…"]` or `["Authorization", "…"]`.
pub fn label_of_item(items: &[Value], position: usize, care: Care) -> Option<&str> {
    let word = items.get(position.checked_sub(1)?)?.as_str()?;
    let is_flag = word.starts_with("--") && !word.contains('=') && care.is_secret_name(word);
    (is_flag || (items.len() == 2 && care.names_pair(word))).then_some(word)
}

/// A header or variable is often a pair such as `{"name": "API_KEY", "value": "…"}`.
pub fn label_of_member<'a>(object: &'a Map<String, Value>, name: &'a str) -> &'a str {
    let label = || ["name", "key", "Name", "Key"].iter().find_map(|key| object.get(*key)?.as_str());
    name.eq_ignore_ascii_case("value").then(label).flatten().unwrap_or(name)
}
