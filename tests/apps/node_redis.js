// Reads through node-redis's client-side cache while another client writes, and prints what it saw.
import { once } from "node:events";
import { BasicClientSideCache, createClient } from "redis";

const socket = { host: "127.0.0.1", port: Number(process.argv[2]) };
const cache = new BasicClientSideCache();
const reader = await createClient({ socket, RESP: 3, clientSideCache: cache }).connect();
const writer = await createClient({ socket, RESP: 3 }).connect();
const values = [];

async function readTwiceAfter(write) {
  const invalidated = once(cache, "invalidate");
  await write();
  await invalidated;
  values.push(await reader.get("price"), await reader.get("price"));
}

values.push(await reader.get("price"));
await readTwiceAfter(() => writer.set("price", "1"));
await readTwiceAfter(() => writer.multi().incr("price").incr("price").exec());
await readTwiceAfter(() => writer.eval("return redis.call('incr', 'price')"));
await readTwiceAfter(() => writer.flushAll());

await Promise.all([reader.close(), writer.close()]);
console.log(JSON.stringify(values));
