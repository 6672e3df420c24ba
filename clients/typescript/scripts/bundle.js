// Makes a module of the contract, so that nothing is read from disk at run time and bundlers can follow it.
import { writeFileSync } from "node:fs";
import protobuf from "protobufjs";

const root = new protobuf.Root();
root.resolvePath = (_origin, target) => `proto/${target}`;
root.loadSync(["askfirst/v1/gate.proto", "askfirst/v1/review.proto"]).resolveAll();
writeFileSync("dist/contract.js", `export default ${JSON.stringify(root.toJSON())};\n`);
