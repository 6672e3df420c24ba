#!/usr/bin/env bash
# Generates the stubs and builds FOLDER/check.jar against Debian's packages, which packages.txt lists.
set -euo pipefail

out="${1:?usage: build.sh FOLDER}"
here="$(dirname "${BASH_SOURCE[0]}")"
jars=(/usr/share/java/{grpc-{api,context,core,netty,protobuf,protobuf-lite,stub},protobuf,guava,perfmark-api}.jar
    /usr/share/java/netty-{buffer,codec,codec-http,codec-http2,common,handler,handler-proxy,resolver,transport}.jar
    /usr/share/java/geronimo-annotation-1.3-spec.jar)

mkdir -p "$out/stubs" "$out/classes"
protoc --proto_path="$here/../../proto" --plugin=protoc-gen-grpc-java=/usr/bin/grpc_java_plugin \
    --java_out="$out/stubs" --grpc-java_out="$out/stubs" askfirst/v1/gate.proto
javac -Xlint:all,-path,-classfile -Werror -classpath "$(IFS=: && echo "${jars[*]}")" -d "$out/classes" \
    "$out"/stubs/askfirst/v1/*.java "$here/Check.java"

# A manifest's line goes on after a line break and one space. The second space parts the names.
{ echo "Class-Path: ." && printf '  %s\n' "${jars[@]}"; } >"$out/manifest"
jar --create --file "$out/check.jar" --manifest "$out/manifest" --main-class Check -C "$out/classes" .
