//! Commands and tools that read whole folders. The commands are data, and are never run.

use crate::{shell_rules::*, support::*};

fn guarding() -> String {
    let rules = "[[rule]]
        id = 'anchored'
        effect = 'deny'
        read = ['~/.local/state/gate/**', '/srv/db/live.key']
        [[rule]]
        id = 'anywhere'
        effect = 'deny'
        read = ['**/.env', '**/.cloud/login']";
    open(rules)
}

#[test]
fn a_read_of_a_whole_folder_meets_the_rules_anchored_below_it() {
    assert_commands(
        guarding(),
        r#"
        deny grep -r "" ~/.local
        deny cd ~/.local && egrep -R x
        deny grep -d recurse x /srv/db
        deny grep --recursive -l x /srv/db/
        deny grep --recurs x /srv/db
        deny rg x ~/.local/state
        deny diff -N /srv/db /tmp/empty
        deny tar cf - ~/.local
        deny zip -r - /srv/db
        deny gzip -rc /srv/db
        deny cp -a ~/.local /tmp/copy
        deny rsync -a /srv/db other:
        deny mv /srv/db /tmp/db
        deny docker run -v /srv/db:/db:ro image
        stop git diff --no-index /srv/db /tmp/empty
        stop git diff ~/.local /tmp/empty
        stop grep -r --include='*.token' x ~/.local
        stop grep -r x /srv/*
        stop rg x api/.cloud
        allow grep -r --include='*.py' x /srv/db
        allow grep -r x ~/.local/bin /srv/docs
        allow grep x /srv/db; ls -R /srv/db; cp /srv/db /tmp; rg --files /srv/db
        "#,
    );
}

#[test]
fn a_search_of_hidden_files_from_the_root_also_meets_the_rules_on_any_folder() {
    assert_commands(
        guarding(),
        r#"
        ask grep -rn KEY .
        ask grep -rn KEY
        ask grep -rn KEY /srv/app/ src
        ask cd src && grep -r KEY ..
        ask grep -r --include='*' KEY .
        ask grep -r --exclude='*.log' --include='*.py' KEY .
        ask grep -r --include='.e*' KEY src
        ask rg --hidden KEY
        ask rg -uu KEY .
        ask rg -g '*' KEY
        ask rg -t sh KEY
        ask rg --type-add 'x:.env' -t x KEY
        ask diff -rN . /tmp/empty
        ask git grep --untracked KEY
        allow grep -rn TODO src
        allow cd src && grep -rn TODO .
        allow grep -rn --include='*.py' --exclude='test_*' TODO .
        allow grep -rl TODO .
        allow rg TODO; rg -t rust --hidden TODO; rg -g '!dist' TODO
        allow git grep TODO; git diff HEAD .; diff a.txt b.txt
        "#,
    );
}

#[test]
fn a_search_tool_meets_the_same_rules() {
    let tool = "tools.find_text = { risk = 'low', args = { in = 'search', only = 'filter', all = 'hidden' } }";
    assert_judged(
        format!("{tool}\n{}", guarding()),
        r#"deny find_text {"in": "/srv/db"} cwd=/srv/app
        deny   find_text cwd=/srv
        ask    find_text {"all": true} cwd=/srv/app
        ask    find_text {"only": "*.py .env*"} cwd=/srv/app
        ask    find_text {"only": "*.py,**/.env", "in": "src"} cwd=/srv/app
        allow  find_text {"all": false} cwd=/srv/app
        allow  find_text {"all": true, "only": "*.{ts,tsx}"} cwd=/srv/app
        allow  find_text {"all": true, "in": "src"} cwd=/srv/app"#,
    );
}

#[test]
fn an_exception_must_cover_all_that_a_search_reads() {
    assert_commands(
        open(&rule("deny", "read = ['/**']\nunless.read = ['./src/**', './docs', './*.md']")),
        "allow grep -r x src README.md
        deny grep -r x docs
        deny grep -r x .",
    );
}

#[test]
fn the_built_in_policy_keeps_a_search_from_the_owners_token() {
    assert_commands("include = ['preset:recommended']", "deny grep -r '' ~/.local\nask grep -rn KEY .");
}

#[test]
fn claude_codes_grep_asks_when_it_would_print_the_lines_of_hidden_files() {
    assert_judged(
        "include = ['preset:recommended']",
        r#"ask Grep {"pattern": "KEY", "output_mode": "content"} cwd=/srv/app
        ask    Grep {"pattern": "KEY", "output_mode": "content", "type": "sh"} cwd=/srv/app
        allow  Grep {"pattern": "KEY", "output_mode": "content", "type": "py"} cwd=/srv/app
        allow  Grep {"pattern": "KEY", "output_mode": "content", "path": "src"} cwd=/srv/app
        allow  Grep {"pattern": "KEY", "output_mode": "files_with_matches"} cwd=/srv/app
        allow  Grep {"pattern": "KEY"} cwd=/srv/app"#,
    );
}
