//! Moves stored deadlines when the system's clock jumps by `?1` milliseconds.

const RESTRICTING: &[&str] = &[
    "UPDATE overrides SET expire_time = expire_time + ?1, body = json_set(body, '$.expire_time', expire_time + ?1)
     WHERE expire_time IS NOT NULL",
    "UPDATE tallies SET expire_time = expire_time + ?1, last_time = last_time + ?1,
         body = (SELECT json_group_array(json_set(value, '$[0]', (value ->> 0) + ?1)) FROM json_each(body))",
    "UPDATE sessions SET last_time = last_time + ?1",
];

const OTHERS: &[&str] = &[
    "UPDATE grants SET expire_time = expire_time + ?1, body = json_set(body, '$.expire_time', expire_time + ?1)",
    "UPDATE planned_calls SET expire_time = expire_time + ?1, body = json_set(body, '$.expire_time', expire_time + ?1)",
    "UPDATE approvals SET due_time = due_time + ?1, end_time = end_time + ?1,
         body = json_set(body, '$.create_time', (body ->> 'create_time') + ?1, '$.end_time', end_time + ?1)
     WHERE call IS NOT NULL",
    "UPDATE outbox SET due_time = due_time + ?1",
];

/// That much time may really have passed in a jump forward, as in a paused virtual machine, so what allows runs out.
pub fn statements(jump: i64) -> impl Iterator<Item = &'static str> {
    RESTRICTING.iter().chain(OTHERS.iter().filter(move |_| jump < 0)).copied()
}
