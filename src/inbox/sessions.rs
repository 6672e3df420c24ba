//! Who is signed in, and who has failed to. Both are kept in memory only.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr},
    time::Duration,
};

use crate::{call::Digest, clock, policy::TokenHash, time::Timestamp, token::new_token};

pub const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);
const CODE_LIFETIME: Duration = Duration::from_secs(600);
const MOST_SESSIONS: usize = 4096;
const MOST_FOR_A_TOKEN: usize = 32;
const MOST_FAILURES: u32 = 10;
const FAILURE_WINDOW: Duration = Duration::from_secs(60);
const MOST_PEERS: usize = 4096;

#[derive(Clone)]
pub struct Session {
    /// Not a name: the policy in force says whose token it is.
    pub token: TokenHash,
    pub csrf: String,
    /// What the script sends with each form, from the browser's storage. Unlike a cookie, that is closed to other ports,
    /// and no page holds it. It is the hash of empty text for a browser that runs no script.
    pub browser_key: TokenHash,
    expire_time: Timestamp,
}

#[derive(Default)]
pub struct Sessions {
    by_cookie: HashMap<Digest, Session>,
    code: Option<(TokenHash, Timestamp)>,
}

impl Sessions {
    /// Returns the cookie's value. At a limit, the oldest session makes room.
    pub fn open(&mut self, token: TokenHash, browser_key: &str, now: Timestamp) -> anyhow::Result<String> {
        self.by_cookie.retain(|_, session| now < session.expire_time);
        let has_many = self.by_cookie.values().filter(|session| session.token == token).count() >= MOST_FOR_A_TOKEN;
        if has_many || self.by_cookie.len() >= MOST_SESSIONS {
            let rivals = self.by_cookie.iter().filter(|(_, session)| !has_many || session.token == token);
            if let Some(oldest) = rivals.min_by_key(|(_, session)| session.expire_time).map(|(key, _)| *key) {
                self.close(oldest);
            }
        }
        let (cookie, csrf) = (new_token()?, new_token()?);
        self.by_cookie.insert(
            Self::key(&cookie),
            Session { token, csrf, browser_key: TokenHash::of(browser_key), expire_time: now + SESSION_LIFETIME },
        );
        Ok(cookie)
    }

    pub fn key(cookie: &str) -> Digest {
        Digest::of([cookie])
    }

    pub fn get(&self, key: Digest, now: Timestamp) -> Option<Session> {
        self.by_cookie.get(&key).filter(|session| now < session.expire_time).cloned()
    }

    pub fn close(&mut self, key: Digest) {
        self.by_cookie.remove(&key);
    }

    pub fn new_code(&mut self) -> anyhow::Result<String> {
        let code = new_token()?;
        self.code = Some((TokenHash::of(&code), clock::now() + CODE_LIFETIME));
        Ok(code)
    }

    pub fn use_code(&mut self, code: &str, now: Timestamp) -> bool {
        self.code.take_if(|(own, end)| *own == TokenHash::of(code) && now < *end).is_some()
    }
}

/// Failed sign-ins by peer, each with the end of its window. Peers past the bound share one count.
#[derive(Default)]
pub struct Attempts(HashMap<Option<IpAddr>, (u32, Timestamp)>);

impl Attempts {
    /// Runs `attempt`, or says how long the peer must wait.
    pub fn allow(
        &mut self,
        peer: Option<IpAddr>,
        now: Timestamp,
        attempt: impl FnOnce() -> bool,
    ) -> Result<bool, Duration> {
        self.0.retain(|_, (_, end)| now < *end);
        let peer = peer.map(network).filter(|peer| self.0.len() < MOST_PEERS || self.0.contains_key(&Some(*peer)));
        if let Some((_, end)) = self.0.get(&peer).filter(|(failures, _)| *failures >= MOST_FAILURES) {
            return Err(now.until(*end));
        }
        let has_passed = attempt();
        if !has_passed {
            self.0.entry(peer).or_insert((0, now + FAILURE_WINDOW)).0 += 1;
        }
        Ok(has_passed)
    }
}

/// One machine has all of loopback, or a whole IPv6 prefix.
fn network(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        ip if ip.is_loopback() => Ipv6Addr::LOCALHOST.into(),
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
        ip => ip,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sessions_expire_and_one_token_cannot_push_out_another() {
        let (mut sessions, now) = (Sessions::default(), Timestamp(0));
        let first = Sessions::key(&sessions.open(TokenHash::of("a"), "", now).unwrap());
        for later in 1..100 {
            sessions.open(TokenHash::of("b"), "", Timestamp(later)).unwrap();
        }
        assert_eq!(sessions.by_cookie.len(), MOST_FOR_A_TOKEN + 1);
        assert!(sessions.get(first, now).is_some() && sessions.get(first, now + SESSION_LIFETIME).is_none());
    }

    #[test]
    fn a_code_expires() {
        let mut sessions = Sessions::default();
        let code = sessions.new_code().unwrap();
        assert!(!sessions.use_code(&code, clock::now() + CODE_LIFETIME));
        assert!(sessions.use_code(&code, clock::now()));
    }

    #[test]
    fn failures_hold_up_one_peer_for_one_window() {
        let (mut attempts, now) = (Attempts::default(), Timestamp(0));
        let peer = |text: &str| text.parse().ok();
        for _ in 0..MOST_FAILURES {
            assert_eq!(attempts.allow(peer("2001:db8::1"), now, || false), Ok(false));
        }
        assert_eq!(attempts.allow(peer("2001:db8::2"), now, || true), Err(FAILURE_WINDOW));
        assert_eq!(attempts.allow(peer("192.0.2.1"), now, || true), Ok(true));
        assert_eq!(attempts.allow(peer("2001:db8::1"), now + FAILURE_WINDOW, || true), Ok(true));
    }
}
