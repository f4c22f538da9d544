// Fits, transforms and inverts iris with nothing but the proto, and prints the results as JSON.
//
//   npm install
//   node iris.js iris.csv 127.0.0.1:50051
//
// The file has no header, and each line starts with the four measurements.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const PROTO = fileURLToPath(new URL("../../protos/streampca/v1/pca.proto", import.meta.url));
const COLUMNS = 4;

function readMatrix(path) {
  const lines = readFileSync(path, "utf8").trim().split("\n");
  const values = lines.flatMap((line) => line.split(",", COLUMNS).map(parseFloat));
  return { rows: lines.length, columns: COLUMNS, values };
}

async function analyse(client, rows) {
  const call = (method, request) =>
    promisify(client[method]).call(client, request, { deadline: Date.now() + 30_000 });
  const modelId = `iris-${randomUUID()}`;

  const { model } = await call("Fit", { modelId, rows, options: { nComponents: 2 } });
  const { scores, revision } = await call("Transform", { modelId, rows });
  const { rows: restored } = await call("InverseTransform", { modelId, revision, scores });
  await call("DeleteModel", { modelId });

  const squaredErrors = restored.values.map((value, index) => (value - rows.values[index]) ** 2);
  return {
    singularValues: model.singularValues,
    explainedVarianceRatio: model.explainedVarianceRatio,
    firstComponent: model.components.values.slice(0, COLUMNS),
    firstScores: scores.values.slice(0, scores.columns),
    firstRestoredRow: restored.values.slice(0, COLUMNS),
    squaredError: squaredErrors.reduce((sum, each) => sum + each),
  };
}

const [path, address = "127.0.0.1:50051"] = process.argv.slice(2);
if (!path) {
  console.error("usage: node iris.js CSV [HOST:PORT]");
  process.exit(2);
}

// Revisions are 64-bit, which a JavaScript number cannot hold.
const definition = protoLoader.loadSync(PROTO, { longs: String });
const { PcaService } = grpc.loadPackageDefinition(definition).streampca.v1;
const client = new PcaService(address, grpc.credentials.createInsecure());
try {
  console.log(JSON.stringify(await analyse(client, readMatrix(path)), null, 2));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  client.close();
}
