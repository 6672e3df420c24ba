//! `sql` rules.

use crate::support::*;

/// Each line of `table` is an effect and a query, under a policy that allows and denies these kinds.
#[track_caller]
fn assert_queries(allowed: &str, denied: &str, table: &str) {
    let policy = format!(
        "tools.db.args.q = 'sql'
        rule = [{{ id = 'a', effect = 'allow', sql = [{allowed}] }}, {{ id = 'd', effect = 'deny', sql = [{denied}] }}]"
    );
    let rows = table.lines().filter_map(|line| line.trim().split_once(' '));
    let rows: Vec<_> = rows.map(|(effect, query)| format!("{effect} db {}", json!({"q": query.trim()}))).collect();
    assert_judged(policy, &rows.join("\n"));
}

#[test]
fn reading_is_quiet() {
    assert_queries(
        "'select'",
        "'drop'",
        r#"
        allow /* DROP TABLE a; */ SELECT 'it''s; DROP TABLE a' -- DROP TABLE a
        allow SELECT `a`.id, max(b) FROM `a` JOIN c USING (id) GROUP BY 1 LIMIT 2, 3;
        allow WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n) SELECT * FROM n
        allow SELECT "update", rank() OVER (ORDER BY b) FROM "public"."a"
        allow SELECT TOP 3 * FROM [a] WITH (NOLOCK)
        allow EXPLAIN SELECT 1; SELECT 2
        "#,
    );
}

#[test]
fn every_statement_counts() {
    assert_queries(
        "'select'",
        "'drop', 'delete', 'grant'",
        r"
        deny /* tidy */ dElEtE/**/FROM a WHERE id = 1
        deny SELECT 1;;DROP VIEW a
        deny WITH x AS (WITH y AS (DELETE FROM a RETURNING *) SELECT * FROM y) SELECT * FROM x
        deny EXPLAIN ANALYZE DELETE FROM a
        deny PREPARE p AS DELETE FROM a
        deny MERGE INTO a USING b ON a.id = b.id WHEN MATCHED THEN DELETE
        deny REPLACE INTO a VALUES (1)
        deny REVOKE ALL ON a FROM b
        deny ALTER ROLE b WITH SUPERUSER
        ",
    );
}

#[test]
fn a_select_that_may_act_is_not_a_select() {
    assert_queries(
        "'select'",
        "'drop'",
        r#"
        ask SELECT * INTO b FROM a
        ask SELECT * FROM a INTO OUTFILE '/tmp/a'
        ask SELECT * FROM a FOR UPDATE
        ask SELECT * FROM a WITH (TABLOCKX)
        ask SELECT 1 FROM a ORDER BY (SELECT setval('s', 1))
        ask SELECT count(*) FILTER (WHERE purge(id)) FROM a
        ask SELECT mine.count(1)
        ask SELECT * FROM a, LATERAL purge(a.id)
        ask SELECT s.NEXTVAL FROM dual
        ask SELECT (7).pg_terminate_backend
        ask SELECT n.pg_terminate_backend FROM generate_series(1, 9) n
        ask SELECT * FROM '/vault/a.csv'
        ask SELECT * FROM "a.csv"
        ask SELECT * FROM glob('/vault/a')
        ask SELECT 1 SHUTDOWN
        ask CALL purge()
        "#,
    );
}

#[test]
fn text_that_databases_would_split_differently_asks() {
    assert_queries(
        "'select'",
        "'grant'",
        r"
        ask SELECT 'a\'; DROP TABLE a; -- '
        ask SELECT 1 /*! ; DROP TABLE a */
        ask SELECT 1 /* /* */ ; DROP TABLE a; -- */
        ask SELECT 1 --1; DROP TABLE a
        ask SELECT 1 # 2; DROP TABLE a
        ask SELECT $$; DROP TABLE a; $$
        ask SELECT 1 DROP TABLE a
        ask:unreadable -- nothing
        ask:unreadable SELECT (
        ",
    );
}

#[test]
fn a_change_to_every_row_is_unbounded() {
    assert_queries(
        "'select', 'update', 'delete', 'insert'",
        "'unbounded'",
        r"
        allow UPDATE a SET b = 1 WHERE 1 = 1 AND id = 2
        deny  UPDATE a SET b = (SELECT b FROM c WHERE id = 1)
        deny  DELETE FROM a -- WHERE id = 1
        deny  INSERT OVERWRITE TABLE a SELECT * FROM b
        ask   DELETE FROM a WHERE true
        ask   DELETE FROM a WHERE id = 2 OR (1 = 1)
        ask   DELETE FROM a WHERE id >= id AND 2 > 1
        ",
    );
}

#[test]
fn an_allow_for_one_kind_does_not_cover_what_it_carries() {
    assert_queries(
        "'select', 'insert', 'create'",
        "'drop'",
        r"
        allow INSERT INTO a SELECT * FROM b ON CONFLICT DO NOTHING
        allow CREATE TABLE a (id int)
        ask   INSERT INTO a VALUES (1) ON DUPLICATE KEY UPDATE b = 2
        ask   INSERT INTO a VALUES (purge())
        ask   INSERT INTO a SELECT * FROM b SHUTDOWN
        ask   CREATE OR REPLACE TABLE a (id int)
        ask   CREATE ROLE b SUPERUSER
        ask   CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'DROP TABLE a'
        ",
    );
}

#[test]
fn a_huge_query_is_answered() {
    let table = [
        format!("ask:unreadable SELECT {}1{}", "(".repeat(10_000), ")".repeat(10_000)),
        format!("ask:unreadable SELECT 1{}", "+1".repeat(100_000)),
        format!("ask DELETE FROM a WHERE b{}", " OR b".repeat(20_000)),
    ];
    assert_queries("'select'", "'unbounded'", &table.join("\n"));
}

#[test]
fn a_table_that_is_a_function_or_a_file_is_no_plain_select() {
    assert_judged(
        "include = ['preset:read-only']",
        r#"ask execute_query {"query": "SELECT * FROM pragma_optimize"}
        ask   execute_query {"query": "SELECT * FROM a JOIN main.\"PRAGMA_wal_checkpoint\""}
        ask   execute_query {"query": "SELECT data FROM fsdir WHERE path = '/etc'"}
        ask   execute_query {"query": "SELECT * FROM creds.json"}
        ask   execute_query {"query": "SELECT (SELECT 1 FROM dump.CSV.gz)"}
        ask   execute_query {"query": "SELECT * FROM `creds.parquet`"}
        ask   execute_query {"query": "SELECT * FROM @stage"}
        allow execute_query {"query": "SELECT * FROM shop.orders, csv, pragma_table_list"}"#,
    );
}

#[test]
fn a_strict_rule_needs_one_table_and_an_allow_needs_all() {
    assert_judged(
        "tools.q.args.sql = 'sql'
        rule = [
          { id = 'shop', effect = 'allow', sql = ['select'], tables = ['orders', 'shop.*'] },
          { id = 'pay', effect = 'deny', tables = ['salaries', 'hr.people'] },
        ]",
        r#"allow q {"sql": "SELECT * FROM orders JOIN shop.items USING (id)"}
        allow q {"sql": "WITH a AS (SELECT * FROM orders), salaries AS (SELECT * FROM a) SELECT * FROM salaries"}
        allow q {"sql": "SELECT salaries FROM orders"}
        ask   q {"sql": "SELECT * FROM orders JOIN invoices USING (id)"}
        ask   q {"sql": "SELECT * FROM other.orders"}
        ask   q {"sql": "DELETE FROM orders WHERE id = 1"}
        deny  q {"sql": "SELECT (SELECT max(x) FROM Old.SALARIES) FROM orders"}
        deny  q {"sql": "WITH salaries AS (SELECT * FROM salaries) SELECT * FROM salaries"}
        deny  q {"sql": "SELECT * FROM (WITH salaries AS (SELECT 1) SELECT 1) a, salaries"}
        deny  q {"sql": "WITH salaries AS (SELECT 1) DELETE FROM salaries"}
        deny  q {"sql": "SELECT * FROM orders UNION TABLE salaries"}
        deny  q {"sql": "INSERT INTO salaries VALUES (1)"}
        deny  q {"sql": "DROP TABLE hr.people"}
        "#,
    );
    assert_judged(
        "tools.q = { risk = 'low', args.sql = 'sql' }\nrule = [{ id = 'r', effect = 'deny', tables = ['hr.people'] }]",
        r#"ask q {"sql": "SELECT * FROM people"}
        ask   q {"sql": "SELECT query_to_xml('select * from hr.people', true, true, '')"}
        allow q {"sql": "SELECT * FROM shop.people"}"#,
    );
}

#[test]
fn a_protected_table_is_not_read_through_another_kind_nor_lost_with_its_schema() {
    let policy = "tools.db = { risk = 'low', args.q = 'sql' }
        rule = [{ id = 'read', effect = 'deny', sql = ['select'], tables = ['wages'] },
                { id = 'keep', effect = 'deny', sql = ['drop', 'alter'], tables = ['hr.staff'] }]";
    assert_judged(
        policy,
        r#"
        deny  db {"q": "SELECT * FROM wages"}
        ask   db {"q": "INSERT INTO copies SELECT * FROM wages"}
        ask   db {"q": "CREATE VIEW v AS SELECT * FROM wages"}
        ask   db {"q": "COPY wages TO STDOUT"}
        ask   db {"q": "COPY (SELECT * FROM wages) TO STDOUT"}
        ask   db {"q": "UPDATE notes SET a = (SELECT max(a) FROM wages) WHERE id = 1"}
        ask   db {"q": "UPDATE notes SET a = w.a FROM wages w WHERE w.id = notes.id"}
        ask   db {"q": "UPDATE wages SET a = a WHERE id > 0 RETURNING *"}
        allow db {"q": "INSERT INTO wages VALUES (1, 2)"}
        allow db {"q": "UPDATE wages SET a = 1 WHERE id = 1"}
        allow db {"q": "INSERT INTO copies SELECT * FROM notes"}
        ask   db {"q": "drop schema HR cascade"}
        ask   db {"q": "DROP DATABASE hr"}
        ask   db {"q": "ALTER SCHEMA hr RENAME TO old"}
        allow db {"q": "DROP SCHEMA scratch CASCADE"}
        allow db {"q": "DROP TABLE hr.notes"}
        "#,
    );
}
