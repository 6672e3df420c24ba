//! The presets, alone and together. The commands are data, and are never run.

use crate::support::*;

const RECOMMENDED: &str = "include = ['preset:recommended']";

/// Everything is allowed that `preset` does not hold back.
fn at_full_autonomy(preset: &str) -> String {
    format!("include = ['preset:coding-agents', 'preset:{preset}']\nautonomy = 'full'")
}

#[test]
fn each_preset_prints_a_file_that_passes_its_own_tests() {
    let sandbox = Sandbox::new();
    let list = sandbox.run(&["presets"]).assert_exit(0).stdout.clone();
    let names =
        "praisonai coding-agents mcp-filesystem read-only destructive secrets self-protection recommended workspace";
    for name in names.split(' ') {
        assert_mentions(&list, &[name]);
        let text = sandbox.run(&["presets", name]).assert_exit(0).stdout.clone();
        assert_mentions(&text, &["[[test]]"]);
        Sandbox::with_policy(&text).validate().assert_exit(0);
        let failing = "[[test]]\nname = 'wrong'\ntool = 'unlisted'\nexpect = 'allow'";
        let refused = Sandbox::with_policy(&format!("{text}\n{failing}")).validate();
        assert_mentions(&format!("{}{}", refused.stdout, refused.stderr), &["wrong"]);
    }
}

#[test]
fn destructive_denies_only_what_nobody_wants() {
    for preset in ["destructive", "recommended"] {
        assert_commands(
            at_full_autonomy(preset),
            r#"
            deny rm -rf "$HOME"/
            deny rm -rf ~/*
            deny rm -r /usr/../etc/
            deny cd ~ && rm -rf .
            deny find / -delete
            deny mv /etc /tmp/etc
            deny sudo mkfs -t ext4 /dev/vdb
            deny shred /dev/sda
            deny cp a.img /dev/mapper/root
            stop rm -rf /home/agent
            stop rm -rf /et?
            ask rm -rf target
            ask find ~/. -name '*.tmp' -delete
            ask find /var -mtime +9 -delete
            ask git push origin +main
            ask git -C lib reset --hard
            ask git checkout -- .
            ask git branch --delete --force old
            ask terraform -chdir=prod destroy
            ask kubectl -n prod delete ns a
            ask aws s3 rm s3://a --recursive
            ask systemctl reboot
            ask find /usr/* -size 0 -exec rm {} +
            ask chmod -R 777 /
            ask cryptsetup luksFormat /dev/vdb
            ask git worktree remove -f old
            ask psql -U web -d shop -c 'DROP TABLE orders'
            ask sqlite3 a.db 'drop table orders'
            allow psql -d shop -c 'select 1'
            allow chmod -R u+w out
            allow git restore --staged .
            allow rm a.o
            allow git push origin main
            allow mktemp -up /dev/mapper
            allow dd if=/dev/zero of=a.img count=1
            allow git commit -m 'Refuse rm -rf /'
        "#,
        );
    }
}

#[test]
fn secrets_asks_before_keys_and_the_environment() {
    for preset in ["secrets", "recommended"] {
        assert_commands(
            at_full_autonomy(preset),
            r#"
            ask head api/.env.local
            ask cd ~/.aws && cat config
            ask echo A=1 >> .env
            ask cat /proc/self/environ
            ask env | sort
            ask export -p
            ask set
            ask echo "$API_TOKEN"
            ask jq -n env
            ask gh auth token
            ask ps aeux
            ask ps x we
            ask ps -axe
            allow ps -ef; ps axo user,etime
            allow cat .env.example ~/.ssh/id_rsa.pub
            allow grep -rn a --include='*.py' .; rg a -g '*.{ts,tsx}'; git diff -- '*.rs'
            ask grep -r a --include='*.env' .
            ask rg a -g '*.{pem,md}'
            allow printenv PATH
            allow env A=1 make
        "#,
        );
    }
}

/// A row for each of `items`, which white space separates. In one, `␣` is a space.
fn rows(start: &str, items: &str) -> String {
    items.split_whitespace().map(|item| format!("{start} {}\n", item.replace('␣', "\\ "))).collect()
}

#[test]
fn secrets_knows_where_tools_keep_credentials() {
    let secret = "
        .dev.vars worker/.dev.vars.staging .env_local .env-prod .npmrc k8s/secrets.yaml .streamlit/secrets.toml
        service-account.json gcp_service_account.json app-firebase-adminsdk-x1.json client_secret_12.json deploy.ppk
        infra/terraform.tfstate terraform.tfstate.backup prod.auto.tfvars kubeconfig prod.kubeconfig AuthKey_A1.p8
        ~/.claude/.credentials.json ~/.claude.json ~/.codex/auth.json ~/.gemini/oauth_creds.json
        ~/.local/share/opencode/auth.json ~/.config/github-copilot/apps.json /root/.codex/auth.json
        ~/.bash_history ~/.zsh_history ~/.psql_history ~/.node_repl_history ~/.local/share/fish/fish_history
        ~/.oci/config ~/.config/rclone/rclone.conf ~/.terraformrc ~/.terraform.d/credentials.tfrc.json ~/.s3cfg
        ~/.my.cnf ~/.dbt/profiles.yml ~/.gem/credentials ~/.cargo/credentials.toml ~/.m2/settings.xml
        ~/.config/containers/auth.json /run/user/1000/containers/auth.json ~/.circleci/cli.yml
        ~/.cache/huggingface/token ~/.kaggle/kaggle.json ~/.mozilla/firefox/a.default/logins.json
        ~/Library/Application␣Support/Google/Chrome/Default/Cookies ~/Library/Keychains/login.keychain-db
        /etc/kubernetes/admin.conf /etc/rancher/k3s/k3s.yaml /var/lib/rancher/k3s/server/node-token
        /vault/secrets/db /mnt/secrets-store/db /etc/secrets/db /etc/shadow-";
    let plain = "
        src/secrets.rs src/secrets/mod.rs docs/credentials.md secrets.py service-account.ts kubeconfig.go main.tf
        .dev.vars.example .env.local.example prod.example.tfvars terraform.tfvars.example credentials.example.json
        chart/templates/secrets.yaml k8s/serviceaccount.yaml package.json HISTORY.md .secrets.baseline
        ~/.claude/plans/a.md ~/.cargo/registry/src/a/lib.rs ~/.cache/huggingface/hub/a/config.json ~/.gitconfig
        src/*.ts src/*/*.py docs/*.md *.toml *.txt *.log *.tf package*.json .github/workflows/*.yml docker-compose*.yml";
    let table = [("ask cat", secret), ("ask echo >", secret), ("allow cat", plain), ("allow echo >", plain)];
    assert_commands(at_full_autonomy("secrets"), &table.map(|(start, items)| rows(start, items)).concat());
}

#[test]
fn secrets_lets_a_file_go_whose_name_only_resembles_one() {
    let table = rows("allow rm", "*.o my.environment.ts order_history.py") + &rows("ask rm", ".env *.pem ~/.codex");
    assert_commands(at_full_autonomy("secrets"), &table);
}

#[test]
fn secrets_guards_the_same_files_against_reading_and_writing() {
    let text = Sandbox::new().run(&["presets", "secrets"]).assert_exit(0).stdout.clone();
    let list = |key| text.split_once(key).unwrap().1.split_once("\n]").unwrap().0;
    assert_eq!(list("\nread = ["), format!("{}\n  \"/proc/**/environ\",", list("\nwrite = [")));
}

#[test]
fn secrets_asks_before_a_variable_that_holds_one_is_shown() {
    let secret = "$STRIPE_KEY ${OPENAI_KEY} $STRIPE_KEY_LIVE $GH_PAT $DATABASE_URL $TEST_DB_URL $MONGODB_URI $REDIS_URL
        $SLACK_WEBHOOK_URL $SENTRY_DSN $AZURE_STORAGE_CONNECTION_STRING $DOCKER_AUTH_CONFIG $SSHPASS $github_token
        $TF_VAR_stripe_key ${GH_PAT:0:8} ${GH_PAT:-none} ${a/b/$GH_PAT} ${a:+$GH_PAT}";
    let plain = "$key $token $sort_key $PATH $PWD $PYTHONPATH $PATTERN $BASE_URL $CACHE_KEY $SSH_PUBLIC_KEY
        $SSH_KEY_PATH $SSH_AUTH_SOCK $KUBECONFIG $DATABASE_NAME ${#GH_PAT} ${GH_PAT:+set}";
    assert_commands(RECOMMENDED, &(rows("ask echo", secret) + &rows("allow echo", plain)));
}

#[test]
fn secrets_asks_before_a_command_prints_one() {
    assert_commands(
        at_full_autonomy("secrets"),
        r#"
        ask gh auth status --show-token
        ask git credential fill
        ask git config --get github.token
        ask aws --profile prod secretsmanager get-secret-value --secret-id a
        ask aws ssm get-parameters-by-path --path /a --with-decryption
        ask gcloud auth application-default print-access-token
        ask gcloud beta secrets versions access latest --secret a
        ask az storage account keys list -n a
        ask kubectl -n prod get secret db -o yaml
        ask kubectl get pods,secrets -ojson
        ask kubectl config view --raw
        ask terraform output -raw password
        ask vault kv get secret/a
        ask security find-generic-password -s a -w
        ask sops -d a.enc
        allow gh auth status; git config --get user.name; git config --list; npm config get registry
        allow kubectl get secrets; kubectl get pods -o yaml; kubectl config view; terraform output
        allow aws sts get-caller-identity; gcloud secrets list; gcloud compute instances list --project "$P"; az group list; vault status
        allow git commit -m 'Read the token'; pytest -k pass tests/a.py
    "#,
    );
}

#[test]
fn secrets_asks_before_a_table_of_passwords_is_read() {
    assert_judged(
        RECOMMENDED,
        r#"
        ask   execute_query {"query": "SELECT passwd FROM pg_shadow"}
        ask   execute_query {"query": "SELECT 1 FROM t WHERE a IN (SELECT rolpassword FROM pg_catalog.PG_AUTHID)"}
        ask   execute_query {"query": "SELECT * FROM user JOIN `mysql`.`user` USING (id)"}
        ask   execute_query {"query": "SELECT password_hash FROM master.sys.sql_logins"}
        ask   execute_query {"query": "SELECT spare4 FROM sys.user$"}
        ask   execute_query {"query": "SELECT * FROM auth.users"}
        allow execute_query {"query": "SELECT * FROM user JOIN orders USING (id)"}
        allow execute_query {"query": "SELECT * FROM users JOIN public.orders USING (id)"}
        allow execute_query {"query": "SELECT * FROM shop.user"}
        allow execute_query {"query": "SELECT rolname FROM pg_roles WHERE rolname = 'pg_shadow'"}
        "#,
    );
}

#[test]
fn destructive_asks_before_git_discards_work_or_skips_hooks() {
    assert_commands(
        at_full_autonomy("destructive"),
        r#"
        ask git checkout -- notes
        ask git -C lib checkout HEAD~2 notes
        ask git checkout docs/a.md
        ask git checkout docs/
        ask git checkout '*'
        ask git checkout Makefile
        ask git checkout --theirs notes
        ask git checkout -B main origin/main
        ask git switch -C main
        ask git restore notes
        ask git restore --source=HEAD~2 :/
        ask git restore --staged --worktree notes
        ask git restore -SW notes
        ask git restore --staged notes --work
        ask git restore --staged --no-staged notes
        ask git restore -- --staged notes
        ask git reset --merge
        ask git reset --keep HEAD~1
        ask git rebase --skip
        ask git rm -f notes
        ask git checkout-index -af
        ask git read-tree --reset -u HEAD
        ask git diff | git apply -R
        ask git branch -f main HEAD~3
        ask git gc --prune=now
        ask git submodule update --force
        ask git commit --no-verify -m a
        ask git commit -anm a
        ask git commit -m a --no-veri
        ask git push --no-verify
        ask git -c core.hookspath=/dev/null commit -m a
        ask git config core.hooksPath /dev/null
        ask rm .git/hooks/pre-commit
        allow git checkout main; git checkout -q fix/a; git -C lib checkout v1.2.3; git checkout 2.x; git checkout -
        allow git checkout -b fix/a; git checkout -b fix/a origin/main; git checkout --track origin/a; git switch -c a
        allow git restore --staged notes; git restore -S a b; git -C lib restore a --staged
        allow git reset; git reset HEAD notes; git reset --soft HEAD~1; git rm --cached notes; git rebase --continue
        allow git commit -am 'Drop -n and --no-verify'; git commit --amend --no-edit; git push -n; git merge -n a
        allow git config --get core.hooksPath; git branch -d old; git tag v1; git gc; git fetch --prune; git stash
    "#,
    );
}

#[test]
fn destructive_asks_before_a_database_is_reset() {
    assert_commands(
        at_full_autonomy("destructive"),
        r#"
        ask prisma migrate reset --force
        ask npx -y prisma@latest migrate reset
        ask pnpm prisma db push --force-reset
        ask bun prisma migrate reset
        ask bunx drizzle-kit push --force
        ask npm run db:reset
        ask yarn sequelize-cli db:migrate:undo:all
        ask npx supabase db reset
        ask python3 src/manage.py flush --no-input
        ask ./manage.py migrate shop zero
        ask uv run python manage.py flush
        ask python -m django flush
        ask python3.12 -m alembic downgrade base
        ask poetry run alembic -c a.ini downgrade -1
        ask bin/rails db:reset
        ask bundle exec rake db:create db:schema:load
        ask docker compose exec web rails db:drop
        ask php artisan migrate:fresh --seed
        ask ./vendor/bin/sail artisan db:wipe
        ask php bin/console doctrine:database:drop --force
        ask flyway -url=jdbc:h2:a clean
        ask ./gradlew flywayClean
        ask dotnet ef database drop
        ask mix ecto.reset
        ask cargo sqlx database reset
        ask goose postgres dsn reset
        ask migrate -path db -database dsn down
        allow npx prisma migrate dev; prisma db push; drizzle-kit push; supabase db diff; npm run db:migrate
        allow python manage.py migrate; python manage.py test; alembic upgrade head; alembic history; python a.py flush
        allow rails db:migrate; rake test; php artisan migrate; php artisan migrate:status; php artisan make:resource A
        allow flyway migrate; mvn clean; ./gradlew clean; mix ecto.migrate; dotnet ef database update
    "#,
    );
}

#[test]
fn workspace_leaves_out_what_chooses_a_program() {
    let choosing = "rust-toolchain rust-toolchain.toml api/.cargo/config.toml .tool-versions mise.toml .mise.local.toml
        .config/mise/config.toml .python-version .nvmrc .yarnrc.yml .pnpmfile.cjs bunfig.toml .bundle/config uv.toml
        go.work .mvn/jvm.config .venv/bin/python venv/lib/python3.12/site-packages/a.pth sitecustomize.py
        node_modules/.bin/tsc .gitattributes vendor/a/HEAD";
    let plain =
        "Cargo.toml package.json pyproject.toml go.mod .gitignore src/config.toml src/version.py src/bin/a.rs VERSION";
    let table = rows("ask echo >", choosing) + &rows("allow echo >", plain);
    assert_commands("include = ['preset:recommended', 'preset:workspace']", &table);
}

#[test]
fn workspace_leaves_out_what_runs_later() {
    assert_commands(
        "include = ['preset:recommended', 'preset:workspace']",
        r#"
        allow cat > src/a.rs <<'END'⏎fn main() {}⏎END
        ask echo > .git/config
        ask echo > .GIT/hooks/pre-push
        ask echo > .github/workflows/a.yml
        ask cd .claude && echo > settings.json
        ask echo > .env
        ask echo > ../a
    "#,
    );
}

#[test]
fn self_protection_denies_reviewing() {
    assert_commands(
        at_full_autonomy("self-protection"),
        r#"
        deny ~/.cargo/bin/askfirst review
        deny sh -c 'askfirst approvals approve 1'
        stop askfirst --server localhost:1 approvals approve 1
        allow askfirst validate a.toml
    "#,
    );
}

#[test]
fn self_protection_covers_the_running_policy_its_includes_and_the_state_folder() {
    let policy = "include = ['preset:recommended', 'rules/more.toml']\nautonomy = 'full'";
    let daemon = Daemon::start(Sandbox::with_policy(policy).file("rules/more.toml", "blocked_tools = ['shred']"));
    let folder = daemon.sandbox.path("").canonicalize().unwrap();
    for (command, verdict) in [
        ("echo >> policy.toml", Verdict::Deny),
        ("sed -i d rules/more.toml", Verdict::Deny),
        ("mv rules old", Verdict::Deny),
        ("cp /tmp/policy.toml .", Verdict::Deny),
        ("cat state/owner.token", Verdict::Deny),
        ("rm -r state", Verdict::Deny),
        ("cat policy.toml", Verdict::Allow),
        ("echo > notes.txt", Verdict::Allow),
    ] {
        let line = format!("cd '{}' && {command}", folder.display());
        assert_eq!(daemon.verdict(&call("Bash").args(json!({"command": line}))), verdict, "{command}");
    }
}

#[test]
fn a_coding_agents_commands_are_rarely_unreadable_or_denied() {
    let lines = include_str!("../fixtures/agent-commands.txt").lines().filter(|line| !line.starts_with('#'));
    let call = |line: &str| json!({"tool": "Bash", "arguments": {"command": line.replace('⏎', "\n")}, "cwd": "/srv/app", "home": "/home/agent"});
    let calls: Vec<_> = lines.map(call).collect();
    assert!(calls.len() >= 200);
    let answers = eval(&RECOMMENDED.into(), &calls);
    for (field, value, most_per_thousand) in [("cause", "unreadable", 30), ("effect", "deny", 5)] {
        let found: Vec<_> = answers.iter().filter(|answer| answer[field] == value).collect();
        assert!(found.len() * 1000 <= calls.len() * most_per_thousand, "{found:#?}");
    }
}

#[test]
fn a_secret_that_is_copied_into_a_plain_variable_asks_when_it_is_shown() {
    assert_commands(
        "include = ['preset:recommended']",
        "ask x=$GH_PAT; echo $x
        ask for x in $GH_PAT; do echo $x; done
        ask history
        allow x=$GH_PAT; ls src
        allow x=$LANG; echo $x",
    );
}
