#!/usr/bin/env bash
# Checks one call with grpcurl and jq: grpcurl.sh TOOL [JSON]. The daemon's reflection stands in for the proto files.
set -euo pipefail

tool="${1:?usage: grpcurl.sh TOOL [JSON]}"
arguments="${2:-"{}"}"
request="$(jq --null-input --arg tool "$tool" --arg arguments "$arguments" \
    '{tool: $tool, arguments_json: $arguments, agent: "grpcurl-example", wait: "2s"}')"

while true; do
    # An RPC error ends the script here, so it is never a yes.
    answer="$(grpcurl -plaintext -max-time 30 -d @ "${ASKFIRST_ADDR:-127.0.0.1:7410}" \
        askfirst.v1.GateService/CheckToolCall <<<"$request")" || exit 2

    case "$(jq --raw-output .verdict <<<"$answer")" in
    VERDICT_ALLOW)
        echo "ran $tool $arguments"
        exit 0
        ;;
    VERDICT_PENDING)
        echo "waiting for a person" >&2
        ;;
    *)
        jq --raw-output '"not run: \(.verdict): \(.reason)"' <<<"$answer" >&2
        exit 1
        ;;
    esac
done
