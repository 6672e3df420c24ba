// scripts/bundle.js writes the module from proto/.
import type { fromJSON } from "@grpc/proto-loader";

declare const contract: Parameters<typeof fromJSON>[0];
export default contract;
