//! `hosts`: matches names, their subdomains, and ranges of addresses, with no DNS lookup.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::{Fit, RequiredText, Side};
use crate::operation::Host;

/// One pattern of `hosts`.
#[derive(PartialEq)]
pub enum HostPattern {
    Any,
    Name(String),
    /// Any subdomain of this name, which has its leading dot.
    Below(String),
    Range(IpNet),
}

impl HostPattern {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if let Ok(range) = text.parse::<IpNet>() {
            return Ok(Self::Range(range));
        }
        match (text, text.strip_prefix("*.").map(Host::parse), Host::parse(text)) {
            ("*", ..) => Ok(Self::Any),
            (_, Some(Host::Name(name)), _) => Ok(Self::Below(format!(".{name}"))),
            (_, None, Host::Name(name)) if !name.starts_with('.') && !name.is_empty() => Ok(Self::Name(name)),
            (_, None, Host::Address(address)) => Ok(Self::Range(address.into())),
            _ => Err(
                "write `example.com`, `*.example.com`, `*`, an address or a CIDR range, with no scheme, port or path",
            ),
        }
    }

    pub fn fit(&self, host: &Host, side: Side) -> Fit {
        let fit = self.fit_as_spelled(host, side);
        if side == Side::Permissive || !is_this_machine(host) {
            return fit;
        }
        let usual_names = [
            Host::Name("localhost".into()),
            Host::Address(Ipv4Addr::LOCALHOST.into()),
            Host::Address(Ipv6Addr::LOCALHOST.into()),
        ];
        fit.max(Fit::any(usual_names.iter().map(|name| self.fit_as_spelled(name, side))))
    }

    fn fit_as_spelled(&self, host: &Host, side: Side) -> Fit {
        match (self, host) {
            (Self::Any, _) => Fit::Yes,
            (_, Host::Unknown) => Fit::Maybe,
            (Self::Name(own), Host::Name(name)) => (own == name).into(),
            (Self::Below(ending), Host::Name(name)) => name.ends_with(ending).into(),
            (Self::Range(range), Host::Address(address)) => {
                let is_inside = |address: IpAddr| range.contains(&address);
                let other = other_spelling(*address).filter(|_| side == Side::Strict);
                (is_inside(*address) || other.is_some_and(is_inside)).into()
            }
            _ => Fit::No,
        }
    }

    pub fn required_texts(&self) -> Vec<RequiredText> {
        if let Self::Name(name) | Self::Below(name) = self { vec![vec![name.clone()]] } else { Vec::new() }
    }

    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Below(ending), Self::Name(name) | Self::Below(name)) => name.ends_with(ending),
            (Self::Range(wide), Self::Range(narrow)) => wide.contains(narrow),
            _ => *self == Self::Any || self == other,
        }
    }
}

/// Returns the host's name, if only a pattern whose own text is in it can match.
pub fn plain_host(host: &Host) -> Option<&str> {
    if let Host::Name(name) = host { (!is_this_machine(host)).then_some(name) } else { None }
}

/// Returns true for a host that needs no DNS to lead to the loopback interface.
fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Name(name) => name.rsplit('.').next() == Some("localhost"),
        Host::Address(address) => address.is_loopback() || address.is_unspecified(),
        Host::Unknown => false,
    }
}

/// Returns the same IPv4 address, in or out of an IPv6 one.
fn other_spelling(address: IpAddr) -> Option<IpAddr> {
    match address {
        IpAddr::V4(address) => Some(address.to_ipv6_mapped().into()),
        IpAddr::V6(address) => match (address.segments(), address.octets()) {
            ([0, 0, 0, 0, 0, 0, 1..=u16::MAX, _] | [0x64, 0xff9b, 0, 0, 0, 0, ..], [.., a, b, c, d]) => {
                Some([a, b, c, d].into())
            }
            ([0x2002, ..], [_, _, a, b, c, d, ..]) => Some([a, b, c, d].into()),
            _ => None,
        },
    }
}
