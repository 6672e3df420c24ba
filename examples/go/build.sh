#!/usr/bin/env bash
# Generates the stubs, vets the code and builds FOLDER/check against Debian's packages, which packages.txt lists.
set -euo pipefail

out="$(realpath --canonicalize-missing "${1:?usage: build.sh FOLDER}")"
here="$(dirname "${BASH_SOURCE[0]}")"
# The protos have no `go_package`, so each project chooses where the stubs live.
package=Maskfirst/v1/gate.proto=example/askfirstv1
# Debian ships Go libraries as a GOPATH, so nothing is downloaded.
export GO111MODULE=off GOPATH="$out:/usr/share/gocode" CGO_ENABLED=0

mkdir -p "$out/src"
protoc --proto_path="$here/../../proto" --go_out="$out/src" --go_opt="$package" \
    --go-grpc_out="$out/src" --go-grpc_opt="$package" askfirst/v1/gate.proto
go vet "$here/check.go"
go build -o "$out/check" "$here/check.go"
