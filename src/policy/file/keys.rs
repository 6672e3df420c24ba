//! Every key of the policy file. Both the loader's checks and the JSON Schema come from this table, and a key is
//! listed only if it is enforced.

use strum::VariantNames;

use super::shape::{
    Key,
    Shape::{self, *},
    key, required,
};
use crate::{
    call::{FieldType, Risk},
    detect::Detector,
    operation::ArgumentKind,
    policy::{Effect, Stage, effect::Autonomy},
};

const RISK: Shape = Choice(Risk::VARIANTS);
const EFFECT: Shape = Choice(Effect::VARIANTS);
const TEXTS: Shape = Filled(&Text);
const TEXT_OR_TEXTS: Shape = Either(&Text, &TEXTS);

pub const DOCUMENT: Shape = Table(&[POLICY]);

pub const POLICY: &[Key] = &[
    key("version", Count, "The format's version: 1."),
    key("include", List(&Text), "`preset:NAME`, or other files, relative to this one. Globs are allowed."),
    key("disable", List(&Text), "Ids of included rules, limits, rewrites and guards to switch off."),
    key("mode", Choice(&["enforce", "shadow"]), "`shadow` allows everything, and logs what would have happened."),
    AUTONOMY,
    MAX_ACTIONS,
    ALLOWED_TOOLS,
    BLOCKED_TOOLS,
    key("blocked_patterns", List(&Text), "Plain text that denies any call holding it, in any letter case."),
    key("tools", Map(&Either(&RISK, &Table(&[TOOL]))), "Each tool's risk, by name, `server/tool` or glob."),
    key("agents", Map(&Table(&[AGENT])), "Settings for one agent, by name."),
    key(
        "rule",
        List(&Table(&[RULE, UNLESS, CALL_MATCHERS, SESSION_AND_OPERATIONS])),
        "Rules. The strictest that matches wins, in any order.",
    ),
    key("limit", List(&Table(&[LIMIT, UNLESS, CALL_MATCHERS, SESSION_AND_OPERATIONS])), "Bounds on counts and sums."),
    key("label", List(&Table(&[LABEL, UNLESS, CALL_MATCHERS, SESSION_AND_OPERATIONS])), "Marks for `after` to match."),
    key("rewrite", List(&Table(&[REWRITE, CALL_MATCHERS])), "Changes to arguments, made before a call is judged."),
    key("guard", List(&Table(&[GUARD])), "Detectors that reject or mask text."),
    key("approval", Table(&[APPROVAL, ROUTE]), "How people are asked when no other route applies."),
    key("routes", Map(&Table(&[BY_RISK, ROUTE])), "Who is asked about what, by the route's name."),
    key("reviewers", Map(&Table(&[REVIEWER])), "The people and programs that answer, by name."),
    key("channels", Map(&Table(&[CHANNEL])), "Slack channels and webhooks that requests are sent to, by name."),
    key("plans", Table(&[PLANS]), "How plans are judged."),
    key("test", List(&Table(&[TEST, CALL])), "Calls with the effect that they must get. They run at every load."),
];

const AUTONOMY: Key = key(
    "autonomy",
    Either(&Choice(Autonomy::LEVELS), &Table(&[TIERS])),
    "What each risk tier gets when no rule decides.",
);
const MAX_ACTIONS: Key = key("max_actions", Count, "Calls that a session may make before a person is asked.");
const ALLOWED_TOOLS: Key = key("allowed_tools", List(&Text), "Tools that run without asking. Globs are allowed.");
const BLOCKED_TOOLS: Key = key("blocked_tools", List(&Text), "Tools that are always denied. Globs are allowed.");

const TIERS: &[Key] = &[
    key("low", EFFECT, "Default: allow."),
    key("medium", EFFECT, "Default: ask."),
    key("high", EFFECT, "Default: ask."),
    key("critical", EFFECT, "Default: ask."),
];

const KIND: Shape = Choice(ArgumentKind::VARIANTS);

const TOOL: &[Key] = &[
    key("risk", RISK, "The tool's risk tier. An unlisted tool is high."),
    key("args", Tree(&Either(&KIND, &Filled(&KIND))), "What each argument holds, by dotted path."),
    key("input", Filled(&Table(&[FIELD])), "Arguments that a person fills in. The tool always asks."),
    key("external", Flag, "A person or a worker does the work and supplies the result. The tool always asks."),
];

const FIELD: &[Key] = &[
    required("name", Text, "The top-level argument that the value becomes."),
    key("type", Choice(FieldType::VARIANTS), "Default: string."),
    key("description", Text, "What the person is to enter."),
    key("choices", Filled(&Either(&Text, &Table(&[CHOICE]))), "The value is one of these, or several for a list."),
    key("optional", Flag, "The field may be left empty."),
];

const CHOICE: &[Key] = &[required("label", Text, "The value."), key("description", Text, "What it means.")];

const AGENT: &[Key] = &[
    AUTONOMY,
    MAX_ACTIONS,
    ALLOWED_TOOLS,
    BLOCKED_TOOLS,
    key("token_sha256", Text, "The SHA-256 of the bearer token that requests in this agent's name must carry."),
];

const RULE: &[Key] = &[
    required("id", Text, "A name for the rule, which decisions and `disable` use."),
    required("effect", EFFECT, "What a matching call gets: allow, ask or deny."),
    key("reason", Text, "A sentence for the reviewer and the model."),
    key("route", Text, "The route that answers when this rule asks."),
    key("shadow", Flag, "The rule decides nothing, and the log says what it would do."),
];

const EXCEPTION: Shape = Table(&[CALL_MATCHERS, SESSION_AND_OPERATIONS]);
const UNLESS: &[Key] = &[key("unless", Either(&EXCEPTION, &Filled(&EXCEPTION)), "Matchers for what is skipped.")];

const LIMIT: &[Key] = &[
    required("id", Text, "A name for the limit. Its totals are kept under it."),
    required("max", Number, "The most that the total may reach."),
    key("sum", Text, "The argument to add up, by dotted path. Without it, calls are counted."),
    key("per", Text, "`session` (the default), `agent`, `user`, `global`, `args.PATH` or `context.KEY`."),
    key("window", Duration, "Only this much of the past counts. Default: all of it."),
    key("identical", Flag, "Counts each distinct call on its own, to catch loops."),
    key("effect", Choice(&["ask", "deny"]), "What the call that would pass `max` gets. Default: ask."),
    key("reason", Text, "A sentence for the reviewer and the model."),
    key("route", Text, "The route that answers when this limit asks."),
];

const LABEL: &[Key] = &[required("name", Text, "What a session carries once a matching call has gone ahead.")];

const REWRITE: &[Key] = &[
    required("id", Text, "A name for the rewrite, which decisions and `disable` use."),
    key("confine", Tree(&Text), "From an argument to the absolute folder that its path is kept in."),
    key("set", Object, "From an argument to the value that it gets."),
    key("remove", TEXTS, "Arguments to drop, by dotted path."),
];

const GUARD: &[Key] = &[
    required("id", Text, "A name for the guard, which decisions and `disable` use."),
    required("on", Filled(&Choice(Stage::VARIANTS)), "The text that it looks at: input, output, arguments or result."),
    key("detect", Filled(&Choice(Detector::VARIANTS)), "Built-in detectors."),
    key("patterns", Map(&Text), "Regexes, each by the name that its mask gets."),
    key("effect", Choice(&["deny", "mask"]), "Default: deny."),
    key("tools", TEXTS, "Only the arguments and results of these tools."),
    key("agents", TEXTS, "Only these agents."),
];

pub const CALL_MATCHERS: &[Key] = &[
    key("tools", TEXTS, "Globs over `tool` or `server/tool`."),
    key("agents", TEXTS, "Globs over the agent's name."),
    key("users", TEXTS, "Globs over the user's name."),
    key("risk", Filled(&RISK), "Risk tiers."),
    key("args", Map(&Paths(CONDITIONS)), "Conditions on arguments, by dotted path. `*` stands for each element."),
];

pub const SESSION_AND_OPERATIONS: &[Key] = &[
    key("after", TEXT_OR_TEXTS, "A label that the session carries."),
    key("run", TEXTS, "Commands: a program, then words, then flags, such as `git push --force|-f`."),
    key("exact", Flag, "The commands in `run` may have no further words."),
    key("read_only", Flag, "Commands that are known to change nothing and contact nobody."),
    key("read", TEXTS, "Globs over paths that are read. Each starts with `/`, `~/`, `./` or `**/`."),
    key("write", TEXTS, "Globs over paths that are written, deleted or moved away."),
    key("delete", TEXTS, "Globs over paths that are deleted or moved away."),
    key("hosts", TEXTS, "`example.com`, `*.example.com`, `*`, an address or a CIDR range."),
    key("sql", Filled(&Choice(SQL)), "Kinds of SQL statement. `unbounded` is an update or delete with no WHERE."),
    key("tables", TEXTS, "Globs over the tables that a statement touches: `table` or `schema.table`."),
];

const SQL: &[&str] =
    &["select", "insert", "update", "delete", "create", "alter", "drop", "truncate", "grant", "other", "unbounded"];

const CONDITIONS: &[Key] = &[
    key("equals", Scalar, "The value is this one."),
    key("one_of", Filled(&Scalar), "The value is one of these."),
    key("contains", TEXT_OR_TEXTS, "The text holds this text."),
    key("glob", TEXT_OR_TEXTS, "The whole text matches this glob."),
    key("regex", TEXT_OR_TEXTS, "Matches anywhere to deny or ask, and the whole text to allow."),
    key("gt", Number, "The number is greater than this."),
    key("gte", Number, "The number is at least this."),
    key("lt", Number, "The number is less than this."),
    key("lte", Number, "The number is at most this."),
    key("exists", Flag, "The argument is present, or absent."),
    key("email_domain", TEXT_OR_TEXTS, "Any address is at one of these domains to deny or ask, and all are to allow."),
    key("same_as", Text, "The text equals the request's `user`, `agent` or `context.KEY`."),
];

const APPROVAL: &[Key] =
    &[key("unattended", Choice(&["deny", "allow"]), "Nobody is there: answer every ask at once, with this.")];

const BY_RISK: &[Key] = &[key("risk", Filled(&RISK), "The route applies to every ask of these tiers.")];

const ROUTE: &[Key] = &[
    key("reviewers", TEXTS, "The names or groups that may answer. Default: any reviewer."),
    key("quorum", Count, "How many of them must approve. Default: 1."),
    key("timeout", Duration, "How long people have to answer before the call is denied. Default: 5m."),
    key("channels", List(&Text), "Where requests are sent. Default: those of `[approval]`."),
    key("escalate", Table(&[ESCALATE]), "Who else is asked when nobody answers."),
];

const ESCALATE: &[Key] = &[
    required("after", Duration, "How long to wait first. It must be shorter than the timeout."),
    key("reviewers", TEXTS, "Further names or groups that may answer from then on."),
    key("channels", TEXTS, "Further channels that are told."),
];

const REVIEWER: &[Key] = &[
    key("token_sha256", Text, "The SHA-256 of the reviewer's bearer token. `askfirst token` makes one."),
    key("groups", List(&Text), "Groups for routes to name. `admin` may also use AdminService."),
    key("slack_user", Text, "The reviewer's member ID in Slack, such as `U012AB3CD`."),
];

const CHANNEL: &[Key] = &[
    key("kind", Choice(&["slack", "webhook"]), "Which of the keys below it takes."),
    key("channel", Text, "Slack: the channel's ID, such as `C012AB3CD`."),
    key("bot_token_env", Text, "Slack: the environment variable that holds the bot token."),
    key("app_token_env", Text, "Slack: the environment variable that holds the app-level token."),
    key("api_url", Text, "Slack: the Web API's address. Default: `https://slack.com/api`."),
    key("url", Text, "Webhook: where requests are posted."),
    key("secret_env", Text, "Webhook: the environment variable that holds the signing key."),
];

const PLANS: &[Key] = &[
    key("always_ask", Flag, "A person sees even a plan whose steps are all allowed."),
    key("max_steps", Count, "A longer plan is denied. Default: 50."),
];

const TEST: &[Key] = &[
    required("name", Text, "What the test shows."),
    required("expect", EFFECT, "The effect that the call must get: allow, ask or deny."),
    key("before", List(&Table(&[CALL])), "Earlier calls in the same session."),
];

const CALL: &[Key] = &[
    required("tool", Text, "The tool's name."),
    key("arguments", Object, "The call's arguments."),
    key("server", Text, "The MCP server or toolkit that owns the tool."),
    key("agent", Text, "The agent's name."),
    key("session", Text, "The run or conversation."),
    key("user", Text, "The person on whose behalf the agent acts."),
    key("cwd", Text, "The folder in which the tool runs."),
    key("workspace", Text, "What `./` means. Default: `cwd`."),
    key("home", Text, "What `~` means."),
    key("context", Map(&Text), "Facts from the calling program."),
    key("min_risk", RISK, "Raises the tool's risk."),
    key("require_approval", Flag, "Asks even where the policy would allow."),
    key("call_id", Text, "The model's id for the call."),
    key("note", Text, "Why the agent wants this."),
];
