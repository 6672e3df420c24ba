//! `hosts` rules. These URLs are only judged, never fetched.

use crate::support::*;

/// `get` needs an allow, and `open` runs unless a rule objects.
const HOSTS: &str = r#"
tools.get.args.u = "url"
tools.open = { risk = "low", args.u = "url" }
rule = [
  { id = "a", effect = "allow", hosts = ["wiki.example", "*.cdn.example", "203.0.113.0/24"] },
  { id = "d", effect = "deny", hosts = ["bad.example", "bücher.example", "198.51.100.0/24", "2001:db8::/32", "127.0.0.0/8"] },
  { id = "f", effect = "deny", read = ["/vault/**"] },
]
"#;

#[test]
fn an_allow_compares_whole_labels() {
    assert_judged(
        HOSTS,
        r#"
        allow get {"u": "HTTPS://Wiki.Example.:8443/a?q=two words"}
        allow get {"u": "https://wiki.example/?from=https://bad.example/"}
        allow get {"u": "https://a.b.cdn.example"}
        allow get {"u": "http://203.0.113.9/"}
        ask   get {"u": "https://cdn.example/"}
        ask   get {"u": "https://mycdn.example/"}
        ask   get {"u": "https://a.wiki.example/"}
        ask   get {"u": "https://wiki.example.test/"}
        ask   get {"u": "https://wiki.example@other.example/"}
        ask   get {"u": "https://other.example#@wiki.example/"}
        ask   get {"u": "http://[64:ff9b::203.0.113.9]/"}
        "#,
    );
}

#[test]
fn a_deny_meets_every_spelling_of_a_host() {
    assert_judged(
        HOSTS,
        r#"
        deny open {"u": "https://BAD.example./"}
        deny open {"u": "https://b%61d.example/"}
        deny open {"u": "https://ｂａｄ。example/"}
        deny open {"u": "https://xn--bcher-kva.example/"}
        deny open {"u": "gopher://BAD.example/"}
        deny open {"u": "bad.example/a"}
        deny open {"u": "http://3325256705/"}
        deny open {"u": "http://0xc6.063.25601/"}
        deny open {"u": "http://[::ffff:c633:6401]/"}
        deny open {"u": "http://[64:ff9b::198.51.100.1]/"}
        deny open {"u": "http://[2002:c633:6401::]/"}
        deny open {"u": "http://[2001:DB8:0::1]/"}
        deny open {"u": "http://app.localhost/"}
        deny open {"u": "http://0/"}
        deny open {"u": "http://[::1]/"}
        deny get {"u": ["https://wiki.example/", "https://bad.example/"]}
        deny get {"u": "https://wiki.example/,https://bad.example/"}
        deny get {"u": "https://wiki.example/\nhttps://bad.example/"}
        "#,
    );
}

#[test]
fn an_address_that_clients_would_read_differently_asks() {
    assert_judged(
        HOSTS,
        r#"
        ask:unreadable open {"u": ""}
        ask:unreadable open {"u": "https://wiki.example\\@bad.example/"}
        ask:unreadable open {"u": "https://a@bad.example@wiki.example/"}
        ask:unreadable open {"u": "https://wiki.exa\tmple/"}
        ask:unreadable open {"u": "https:wiki.example"}
        ask:unreadable open {"u": "https://straße.example/"}
        ask:unreadable open {"u": "https://{bad,wiki}.example/"}
        ask:unreadable open {"u": "view-source:https://bad.example/"}
        ask get {"u": "javascript://wiki.example/%0aalert(1)"}
        ask get {"u": "postgres://wiki.example/db?host=bad.example"}
        "#,
    );
}

#[test]
fn a_file_url_is_a_read() {
    assert_judged(
        HOSTS,
        r#"
        allow open {"u": "file:///srv/a.html#top"}
        deny  open {"u": "FILE://localhost/v%61ult/a"}
        deny  open {"u": "file:/srv/..%2fvault/a"}
        ask   open {"u": "file:a"} cwd=/vault
        ask   open {"u": "file:///srv/a#/../../vault/a"}
        ask   get {"u": "file://wiki.example/srv/a"}
        "#,
    );
}
