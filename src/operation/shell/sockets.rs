//! Tells whether `ss` or `lsof` would ask DNS for a name that the command gives. The name itself can carry data away.

use std::net::IpAddr;

use crate::operation::wild::{self, NUMBER};

#[rustfmt::skip]
const SS_KEYWORDS: [&str; 27] = [
    "src", "dst", "sport", "dport", "autobound", "and", "or", "not", "eq", "ne", "neq", "gt", "lt", "ge", "geq", "le",
    "leq", "(", ")", "!", "=", "==", "!=", "<", "<=", ">", ">=",
];

/// `ss` takes any word that it does not know for a host.
pub fn ss_looks_up(mut words: &[&str]) -> bool {
    while let ["state" | "exclude" | "excl", state, rest @ ..] = words
        && wild::is_known(state)
    {
        words = rest;
    }
    let mut tokens = words.iter().flat_map(|word| word.split(' ')).filter(|token| !token.is_empty());
    !tokens.all(|token| SS_KEYWORDS.contains(&token) || token.parse::<u16>().is_ok() || is_ss_address(token))
}

/// An address is `ADDRESS/BITS:PORT`, where each part may be left out.
fn is_ss_address(token: &str) -> bool {
    let is_port = |port: &str| port.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '*' | NUMBER));
    let network = token.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(token, |(network, _)| network);
    match network.split_once('/') {
        Some((address, bits)) => needs_no_lookup(address) && bits.parse().is_ok_and(|bits: u8| bits <= 32),
        None => matches!(network, "" | "*") || needs_no_lookup(network),
    }
}

/// An address is `[46][PROTOCOL][@HOST][:PORT]`. It follows `-i`, or `+i`, which the table takes for a path.
pub fn lsof_looks_up(word: &str) -> bool {
    let start = if word.starts_with('+') { word } else { word.split([':', '/']).next().unwrap_or(word) };
    if !start.contains('@') {
        return !wild::is_known(start);
    }
    let rest = word.split_once('@').map_or("", |(_, rest)| rest);
    let host = rest.split_once(':').map_or(rest, |(host, _)| host);
    !wild::is_known(start) || !needs_no_lookup(rest.find(']').and_then(|end| rest.get(..=end)).unwrap_or(host))
}

fn needs_no_lookup(host: &str) -> bool {
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse().is_ok_and(|address: IpAddr| address.is_ipv6()),
        None => host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_ipv4()),
    }
}
