//! How `run` patterns meet commands. The commands are data, and are never run.

use crate::support::*;

/// `Bash` asks unless `rules` allow all that it does.
pub fn closed(rules: &str) -> String {
    format!("tools.Bash = {{ risk = 'critical', args.command = 'shell' }}\n{rules}")
}

/// `Bash` is allowed unless one of `rules` objects.
pub fn open(rules: &str) -> String {
    format!("allowed_tools = ['Bash']\n{}", closed(rules))
}

pub fn rule(effect: &str, matchers: &str) -> String {
    format!("[[rule]]\nid = '{effect}'\neffect = '{effect}'\n{matchers}\n")
}

fn forbidding() -> String {
    open(&rule("deny", "run = ['git reset --hard', 'git clean', 'git add -A', 'rm -r|--recursive -f|--force', 'halt']"))
}

#[test]
fn an_allow_rule_sees_only_through_what_is_harmless() {
    let rules = rule("allow", "run = ['ls', 'wc', 'grep', 'pylint', 'gh api', 'git commit|status', 'python']");
    assert_commands(
        closed(&rules),
        r#"
        allow pylint lib | grep W06
        allow git commit -m "$(cat <<'END'⏎Don't (ever) halt⏎END⏎)"
        allow ls out 2>/dev/null; ls 2>&1
        allow bash -lc 'NO_COLOR=1 gh api rate_limit'
        allow bash -euo pipefail -c ls
        allow python - <<'END'⏎pair=(3, 4)⏎END
        allow timeout -k 1 5 nice -n 3 stdbuf -oL /usr/bin/ls
        ask python - <<'END' && make⏎pass⏎END
        ask git status && git push
        ask wc a > ~/count
        ask PATH=bin ls
        ask env LD_PRELOAD=a.so ls
        ask bin/ls
        ask /usr/bin/../../tmp/ls
        ask LS
        ask sudo ls
        ask git -c core.fsmonitor=x status
        ask setsid -c make ls
        ask caffeinate -i make ls
        ask bash -oc errexit make
        ask bash -o keyword -c 'ls LD_PRELOAD=a.so'
        ask zsh -c 'ls *(e:make:)'
    "#,
    );
}

#[test]
fn exact_permits_no_further_words() {
    assert_commands(
        closed(&rule("allow", "run = ['npm ci']\nexact = true")),
        r#"
        allow npm ci
        allow timeout 60 npm 'ci' 2>&1
        ask npm ci extra
        ask npm ci --foreground-scripts
        ask npm ci $MORE
        ask xargs npm ci
        ask npm
    "#,
    );
}

#[test]
fn a_folder_is_no_program() {
    for effect in ["allow", "deny"] {
        for folder in ["~", "~root", "./bin/", "bin/.", "/opt/..", "ls|./bin/", "./bin/{a,}"] {
            assert_refused(&[(&closed(&rule(effect, &format!("run = ['{folder}']"))), "is a folder")]);
        }
    }
    assert_commands(closed(&rule("allow", "run = ['./bin/a']")), "allow ./bin/a\nask ./bin/a/\nask ./bin/a/.");
}

#[test]
fn braces_choose_among_whole_paths() {
    let run = "run = ['./{bin/a,tools/b}']";
    assert_commands(open(&rule("deny", run)), "deny ./bin/a\ndeny tools/b\nallow ls");
    assert_commands(closed(&rule("allow", run)), "allow ./bin/a\nallow tools/b\nask bin/b");
}

#[test]
fn a_flag_with_a_wildcard_matches_the_word_as_written() {
    assert_commands(
        open(&rule("deny", "run = ['mvn -Dskip*=true', 'tool -Xmx*', 'make -D?x=1']")),
        "
        deny mvn verify -DskipTests=true
        deny tool -Xmx4g
        deny make -Dax=1
        allow mvn verify -DskipTests=false
        allow mvn verify -Dother=true
        allow tool -Xms4g
    ",
    );
}

#[test]
fn a_pattern_may_hold_the_end_of_flags() {
    let patterns = "run = ['git checkout -- .', 'git stash --', 'cargo run -- --wipe*', 'kubectl exec -- rm -rf']";
    assert_commands(
        open(&rule("deny", patterns)),
        r#"
        deny git checkout -- .
        deny git -C lib checkout HEAD~2 -- a .
        deny git checkout .
        deny git stash -- a
        deny cargo run --release -- -v --wipe=all
        deny kubectl exec web -- rm -rf data
        ask git checkout -- "$FILE"
        allow git checkout main
        allow git checkout -- a
        allow git stash list
        allow cargo run -- --dry-run
    "#,
    );
    assert_commands(
        open(&rule("deny", &format!("{patterns}\nexact = true"))),
        "deny git checkout -- .\ndeny git stash --\ndeny kubectl exec -- rm -rf\nallow git checkout -f -- .",
    );
    assert_commands(
        closed(&rule("allow", "run = ['cargo run -- --dry-run']")),
        "allow cargo run -- --dry-run a\nask cargo run --dry-run\nask cargo run -- a --dry-run\nask cargo run --",
    );
}

#[test]
fn a_strict_rule_sees_through_spelling() {
    assert_commands(
        forbidding(),
        r#"
        deny git fetch && git clean -xdf
        deny git -C lib --no-pager reset HEAD~2 --hard
        deny git --git-dir .git reset --har
        deny LANG=C /opt/git/bin/GIT clean
        deny rm out -f --recur
        deny $'\x72m' -vfr out
        deny h"al"t
        deny case a in a) halt;; esac
        deny until false; do (halt) & done
        ask git reset $MODE
        ask git -c alias.x='reset --hard' x
        allow git reset --soft HEAD~1
        allow rm -r -- -f
        allow git commit -am 'git clean is risky'
        allow cat >> notes.md <<'END'⏎avoid git reset --hard⏎END
    "#,
    );
    assert_commands(open(&rule("ask", "run = ['git *']")), "ask LANG=C git push\nallow echo git push");
}

#[test]
fn a_strict_rule_sees_through_known_wrappers() {
    assert_commands(
        forbidding(),
        r#"
        deny sudo -Eu web nice -5 ionice -c 3 halt
        deny setsid -c halt
        deny env -i -u A B=1 command exec halt
        deny bash -oc errexit halt
        deny bash +o errexit -xc halt
        deny jobs -x halt
        deny flock /tmp/lock -c halt
        deny watch -n 1 git clean
        deny su - web -c halt
        deny ssh -p 22 box -- git clean
        deny docker compose exec -T web sh -c halt
        deny kubectl exec web -c app -- halt
        deny uv run --with x halt
        deny git rebase -x halt main
        deny git submodule foreach git clean
        deny git archive --remote=. --exec=halt main
        deny tar xf a.tar --to-command=halt
        deny sed '1e halt' a
        deny trap halt EXIT
        deny sh <<< halt
        deny find . -execdir halt \;
    "#,
    );
}

#[test]
fn words_that_may_be_a_command_are_never_allowed() {
    assert_commands(
        forbidding(),
        r#"
        ask some-wrapper git add -A
        stop strace -o log halt
        stop su root -- -c halt
        stop echo halt | parallel
        stop echo '* * * * * halt' | crontab -
        stop xargs -J % halt %
        stop echo -rf a | xargs -I{} -L1 rm
        stop man -P halt ls
        stop git grep -Ohalt a
        stop git config alias.x '!halt'
        stop git send-email --to-cmd=halt a.patch
        stop awk 'BEGIN { system("halt") }'
        stop make CC=halt
        stop cmake -E rm -rf out
        stop go test -exec halt ./...
        stop yarn halt
        stop npm explore a -- halt
        stop uv tool run halt
        stop bun x halt
        stop gcloud compute ssh box --command halt
        stop kubectl create job a --image=b -- halt
        stop docker service create alpine halt
        stop docker run --entrypoint halt alpine
        stop rsync -e halt a box:b
        stop sftp -o ProxyCommand=halt box
        stop install -s --strip-program=halt a b
        stop GIT_SSH_COMMAND=halt git fetch
        stop wait -p 'a[$(halt)]'
        stop find . -exec sh -c 'echo {}' \;
        allow make halt
        allow some-wrapper git add a
    "#,
    );
}

#[test]
fn an_allow_holds_for_every_occurrence_and_alias_of_a_flag() {
    let patterns =
        "run = ['kubectl scale|exec --context=staging', 'kubectl rollout -n dev', 'ship --env=test', 'sync --dry-run']";
    let table = "
        allow kubectl scale deploy/a --context=staging
        allow kubectl --context staging scale deploy/a --context=staging
        allow kubectl rollout restart deploy/a -n dev
        allow kubectl rollout restart deploy/a --namespace=dev --no-headers
        allow kubectl -ndev rollout restart deploy/a
        allow ship --env test a; ship a --verbose --env=test
        allow sync --dry-run a b
        ask kubectl scale deploy/a --context=staging --context=prod
        ask kubectl --context prod scale deploy/a --context=staging
        ask kubectl scale deploy/a --context=staging --cluster=prod
        ask kubectl scale deploy/a --context=staging $MORE
        ask kubectl exec pod -- true --context=staging
        ask kubectl rollout restart deploy/a -n dev --namespace prod
        ask kubectl rollout restart deploy/a -n=dev -nprod
        ask kubectl rollout restart deploy -n dev -A
        ask ship --env=test --env live
        ask ship --env=test --en=live
        ask ship --env=test -env=live
        ask ship --env=test -e live
        ask ship --env=test --no-env
        ask sync --dry-run --no-dry-run a b
        ask sync --dry-run --dry-run=false a b";
    assert_commands(
        closed(&format!("{}{}", rule("allow", patterns), "[[rule]]\nid = 't'\neffect = 'allow'\nrun = ['true']")),
        table,
    );
    assert_commands(open(&rule("ask", &format!("run = ['kubectl', 'ship', 'sync']\nunless.{patterns}"))), table);
    assert_commands(open(&rule("deny", "run = ['kubectl -n=prod']")), "deny kubectl get pods --namespace prod");
}

#[test]
fn what_cannot_be_read_is_not_taken_to_do_nothing() {
    let padded = format!("ask wrapper '{}halt'", "true; ".repeat(100));
    assert_commands(forbidding(), &padded);
    assert_commands(
        open(&rule("deny", "write = ['./ci/**', './Makefile']")),
        r#"
        deny git apply <<'END'⏎--- a/ci/x⏎+++ b/ci/x⏎@@ -1 +1 @@⏎-a⏎+b⏎END
        allow git apply <<'END'⏎--- a/src/x⏎+++ b/src/x⏎@@ -1 +1 @@⏎-a⏎+b⏎END
        ask git apply -p2 <<'END'⏎--- a/src/ci/x⏎+++ b/src/ci/x⏎@@ -1 +1 @@⏎-a⏎+b⏎END
        ask patch <<'END'⏎--- a/src/Makefile⏎+++ b/src/Makefile⏎@@ -1 +1 @@⏎-a⏎+b⏎END
        ask git apply <<END⏎--- a/src/x⏎+++ b/src/x⏎@@ -1 +1 @@⏎-a⏎+$MORE⏎END
        ask:unreadable git apply <<'END'⏎diff --git a/l b/l⏎new file mode 120000⏎END
        ask:unreadable apply_patch <<'END'⏎*** Begin Patch⏎*** Add File: a⏎+x⏎  *** Move File: a -> ci/x⏎*** End Patch⏎END
        ask cat fix.diff | git apply
        ask git am fix.mbox
        ask patch -p1 < fix.diff
        allow git apply --check fix.diff; patch src/x fix.diff
        ask:unreadable sed -e 'w ci/x' -e 'v' a
        deny sed -n "${line}w ci/x" a
        allow sed -i "s/$old/new/" src/x
        "#,
    );
}
