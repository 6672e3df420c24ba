//! Black-box tests of the `askfirst` binary, over loopback sockets and pseudo-terminals.
#![cfg(test)]

mod answer_commands;
mod approvals;
mod audit;
mod bad_input;
mod commands;
mod console;
mod console_answers;
mod counting;
mod crash;
mod differential;
mod examples;
mod explain;
mod hard_input;
mod hosts;
mod includes;
mod listeners;
mod matchers;
mod operator_commands;
mod patches;
mod paths;
mod policy_errors;
mod presets;
mod programs;
mod reload;
mod review_service;
mod rules;
mod shell_rules;
mod sql;
mod startup;
mod support;
mod team;
mod time_limits;
mod typed_arguments;
mod walkthroughs;
