//! Who may answer: the reviewers in the file and the identity provider's people, and whether some of them are enough.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    OidcSettings, TokenHash,
    routes::{REQUESTER, Route},
    team::owns,
};
use crate::text::fold;

/// The built-in reviewer.
pub const OWNER: &str = "owner";
/// This stands before each name from the identity provider, so that none can pass for a name in the file.
pub const PROVIDER_PREFIX: &str = "oidc:";
const ADMIN_GROUP: &str = "admin";
pub const AUDITOR_GROUP: &str = "auditor";
/// These groups have rights of their own.
pub const RESERVED_GROUPS: [&str; 2] = [ADMIN_GROUP, AUDITOR_GROUP];

#[derive(Clone)]
pub struct Reviewer {
    pub token: Option<TokenHash>,
    pub slack_user: Option<String>,
    /// The name by which requests and the identity provider know them, if it is not their name here.
    pub user: Option<String>,
    pub groups: Vec<String>,
    /// The team whose file gives the reviewer a token.
    pub team: Option<Arc<str>>,
}

#[derive(Clone, Default)]
pub struct Reviewers {
    pub(super) in_file: BTreeMap<String, Reviewer>,
    pub provider: Option<Arc<OidcSettings>>,
}

/// Someone who has shown who they are. The policy in force says what that is worth.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    pub claims: Option<Claims>,
}

/// What the identity provider said of a person. It is stored, so that no check has to reach the provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    pub issuer: String,
    /// The provider's own names of those groups that the policy knows.
    pub groups: BTreeSet<String>,
}

/// The people who said yes to something, and the routes that had been escalated by then.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Approvers {
    pub reviewers: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub claims: BTreeMap<String, Claims>,
    pub escalated: Vec<Arc<str>>,
}

impl Person {
    pub fn in_file(name: &str) -> Self {
        Self { name: name.into(), claims: None }
    }
}

impl Approvers {
    pub fn people(&self) -> impl Iterator<Item = Person> {
        self.reviewers.iter().map(|name| Person { name: name.clone(), claims: self.claims.get(name).cloned() })
    }
}

impl FromIterator<Person> for Approvers {
    fn from_iter<T: IntoIterator<Item = Person>>(people: T) -> Self {
        let mut approvers = Self::default();
        for Person { name, claims } in people {
            approvers.claims.extend(claims.map(|claims| (name.clone(), claims)));
            approvers.reviewers.push(name);
        }
        approvers
    }
}

impl Reviewers {
    pub fn with_token(&self, token: TokenHash) -> Option<&str> {
        self.in_file.iter().find(|(_, reviewer)| reviewer.token == Some(token)).map(|(name, _)| name.as_str())
    }

    pub fn with_slack_user(&self, id: &str) -> Option<&str> {
        let mut all = self.in_file.iter();
        all.find(|(_, reviewer)| reviewer.slack_user.as_deref() == Some(id)).map(|(name, _)| name.as_str())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.in_file.keys().map(String::as_str).chain([OWNER])
    }

    /// Whether the policy has them, or trusts the provider that named them.
    pub fn has(&self, person: &Person) -> bool {
        match &person.claims {
            Some(claims) => self.provider.as_ref().is_some_and(|provider| provider.issuer == claims.issuer),
            None => person.name == OWNER || self.in_file.contains_key(&person.name),
        }
    }

    pub fn groups<'a>(&'a self, person: &'a Person) -> Vec<&'a str> {
        match (&person.claims, &self.provider) {
            (Some(claims), Some(provider)) if self.has(person) => {
                let own = provider.groups.iter().filter(|(_, names)| !names.is_disjoint(&claims.groups));
                own.map(|(group, _)| group.as_str()).collect()
            }
            (Some(_), _) => Vec::new(),
            (None, _) => self.in_file.get(&person.name).iter().flat_map(|it| &it.groups).map(String::as_str).collect(),
        }
    }

    /// An account at the provider is not enough: without a group, a person can only be a requester.
    pub fn is_reviewer(&self, person: &Person) -> bool {
        self.has(person) && (person.claims.is_none() || !self.groups(person).is_empty())
    }

    pub fn is_auditor(&self, person: &Person) -> bool {
        self.groups(person).contains(&AUDITOR_GROUP)
    }

    pub fn is_admin(&self, person: &Person) -> bool {
        person.name == OWNER || (self.groups(person).contains(&ADMIN_GROUP) && !self.is_auditor(person))
    }

    pub fn sees_all(&self, person: &Person) -> bool {
        self.is_admin(person) || self.is_auditor(person)
    }

    pub fn team_of(&self, person: &Person) -> Option<&Arc<str>> {
        self.in_file.get(&person.name)?.team.as_ref()
    }

    /// The name that a request's `user` would give them.
    pub fn user_of<'a>(&'a self, name: &'a str) -> &'a str {
        let linked = self.in_file.get(name).and_then(|reviewer| reviewer.user.as_deref());
        linked.or(name.strip_prefix(PROVIDER_PREFIX)).unwrap_or(name)
    }

    /// Whether two reviewers' or users' names may be one person's. This only ever restricts, so it is loose.
    pub fn may_be_same(&self, one: &str, other: &str) -> bool {
        let names = |name: &str| [name, self.user_of(name)].map(|it| fold(it.trim()).into_owned());
        names(one).iter().any(|name| names(other).contains(name))
    }

    /// Whether the route names them, or takes any reviewer.
    pub fn is_member(&self, route: &Route, person: &Person) -> bool {
        let groups = self.groups(person);
        let is_named = |member: &String| *member == person.name || groups.contains(&member.as_str());
        let is_anyone = route.reviewers.is_empty() && self.may_reach(route, person);
        self.is_reviewer(person) && !self.is_auditor(person) && (is_anyone || route.members().any(is_named))
    }

    /// Whether they count on the route, for a request on behalf of `user`.
    pub fn is_on(&self, route: &Route, person: &Person, user: &str) -> bool {
        let is_requester = || {
            let is_user = !user.is_empty() && self.user_of(&person.name) == user;
            is_user && route.members().any(|it| it == REQUESTER) && self.has(person) && self.may_reach(route, person)
        };
        let is_excluded = route.excludes_requester && self.may_be_same(&person.name, user);
        !is_excluded && (self.is_member(route, person) || is_requester())
    }

    /// A team's reviewer counts unnamed only for what is the team's business.
    fn may_reach(&self, route: &Route, person: &Person) -> bool {
        self.team_of(person).is_none_or(|team| owns(team, &route.name) || route.teams.contains(team))
    }

    /// Whether each route gets its quorum, with nobody counted twice. With no route it still takes one reviewer.
    pub fn satisfy(&self, routes: Vec<Route>, approvers: &Approvers, user: &str) -> bool {
        // Anyone might be the requester of a request that names none.
        if user.trim().is_empty() && routes.iter().any(|route| route.excludes_requester) {
            return false;
        }
        let needed = routes.iter().map(|route| route.quorum).sum::<usize>().max(1);
        self.counted(routes, approvers, user).len() >= needed
    }

    /// The names of as many approvers as can count toward the routes' quorums.
    pub fn counted(&self, mut routes: Vec<Route>, approvers: &Approvers, user: &str) -> Vec<String> {
        routes.iter_mut().for_each(|route| route.escalated = approvers.escalated.contains(&route.name));
        let mut people: Vec<Person> = Vec::new();
        for person in approvers.people().filter(|person| self.has(person)) {
            if people.iter().all(|known| !self.may_be_same(&known.name, &person.name)) {
                people.push(person);
            }
        }
        if routes.is_empty() {
            return people.into_iter().map(|person| person.name).collect();
        }
        let mut seating = Seating { reviewers: self, user, people: &people, taken: BTreeMap::new() };
        for route in &routes {
            (0..route.quorum).all(|_| seating.fill(route, &mut BTreeSet::new()));
        }
        seating.taken.into_keys().cloned().collect()
    }
}

/// A bipartite matching of people to the seats of routes.
struct Seating<'a> {
    reviewers: &'a Reviewers,
    user: &'a str,
    people: &'a [Person],
    taken: BTreeMap<&'a String, &'a Route>,
}

impl<'a> Seating<'a> {
    /// Moves someone from another seat if that one can be filled again.
    fn fill(&mut self, seat: &'a Route, tried: &mut BTreeSet<&'a String>) -> bool {
        let fitting = self.people.iter().filter(|person| self.reviewers.is_on(seat, person, self.user));
        let mut fitting: Vec<_> = fitting.map(|it| (&it.name, self.taken.get(&it.name).copied())).collect();
        fitting.sort_by_key(|(_, held)| held.is_some());
        for (name, held) in fitting {
            if tried.insert(name) && held.is_none_or(|held| self.fill(held, tried)) {
                self.taken.insert(name, seat);
                return true;
            }
        }
        false
    }
}
