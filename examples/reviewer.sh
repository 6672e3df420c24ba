#!/usr/bin/env bash
# A reviewer that approves refunds of up to 50, and leaves everything else to a person. Needs curl and jq.
set -euo pipefail

api() {
    # The token goes through a pipe, because any user can read a command's arguments.
    curl --silent --show-error --fail-with-body --header @<(echo "Authorization: Bearer $ASKFIRST_REVIEW_TOKEN") \
        "http://${ASKFIRST_REVIEW_ADDR:-127.0.0.1:7411}/api/v1/approvals$1" "${@:2}"
}

small_refunds='.approvals[] | select(.can_answer and .call.tool == "refund" and .call.server == "")
    | select(.effective_arguments.amount | type == "number" and . > 0 and . <= 50) | "\(.id) \(.revision)"'

while true; do
    api '?page_size=1000' | jq --raw-output "$small_refunds" | while read -r id revision; do
        # With the revision, the answer fails if someone has edited the call since it was read.
        api "/$id/answer" --json "{\"approve\": true, \"revision\": $revision, \"reason\": \"A small refund.\"}" |
            jq --raw-output --arg id "$id" '"\($id) \(.state // .error)"' || true
    done
    sleep 1
done
