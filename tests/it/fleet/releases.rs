//! The same promise as in `releases`, for PostgreSQL.

use std::fs;

use super::{Database, start};
use crate::releases::{KEEP_ALL, all, assert_whole, fill, this_one};

#[test]
#[ignore = "needs PostgreSQL"]
fn every_releases_tables_open_whole() {
    assert!(!all().is_empty());
    for release in all() {
        let (database, read) = (Database::start(), |name| fs::read_to_string(release.join(name)).unwrap());
        database.query(&read("postgres.sql"));
        let [daemon] = start(&database.url(), &read("policy.toml"), [&KEEP_ALL]);
        assert_whole(&daemon);
    }
}

#[test]
#[ignore = "writes the fixture of a new release"]
fn record_this_release() {
    let (database, (folder, policy)) = (Database::start(), this_one("postgres.sql"));
    let [daemon] = start(&database.url(), policy, [&[]]);
    fill(&daemon);
    let dump =
        database.run("pg_dump", &["--inserts", "--no-owner", "--exclude-table-data=askfirst_leases", &database.url()]);
    let statements = dump.lines().filter(|line| !line.is_empty() && !line.starts_with(['-', '\\']));
    fs::write(folder.join("postgres.sql"), statements.map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    assert_whole(&daemon);
}
