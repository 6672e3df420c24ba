//! Black-box tests of the `askfirst` binary, over loopback sockets and pseudo-terminals.
#![cfg(test)]

mod approvals;
mod audit;
mod bad_input;
mod commands;
mod console;
mod counting;
mod crash;
mod includes;
mod listeners;
mod matchers;
mod policy_errors;
mod reload;
mod review_service;
mod rules;
mod startup;
mod support;
mod time_limits;
