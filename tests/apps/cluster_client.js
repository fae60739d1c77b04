// Keeps a library's cluster client open. For each line of input it counts, publishes until both its
// subscriptions have heard the count, and prints the count.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "ioredis";
import { createCluster } from "redis";

const [port, library, key] = process.argv.slice(2);
const address = { host: "127.0.0.1", port: Number(port) };
const heard = {};

const libraries = {
  async ioredis() {
    const cluster = new Cluster([address], { shardedSubscribers: true });
    await cluster.ping();
    cluster.on("message", (channel, message) => (heard.plain = message));
    cluster.on("smessage", (channel, message) => (heard.sharded = message));
    await cluster.subscribe(key);
    await cluster.ssubscribe(key);
    return { cluster, shardPublish: (message) => cluster.spublish(key, message) };
  },
  async "node-redis"() {
    const cluster = createCluster({ rootNodes: [{ socket: address }] });
    await cluster.connect();
    await cluster.subscribe(key, (message) => (heard.plain = message));
    await cluster.sSubscribe(key, (message) => (heard.sharded = message));
    return { cluster, shardPublish: (message) => cluster.sPublish(key, message) };
  },
};

const { cluster, shardPublish } = await libraries[library]();
for await (const _ of createInterface({ input: process.stdin })) {
  const count = String(await cluster.incr(key));
  // What is published while a library subscribes anew reaches nobody.
  for (let tries = 0; heard.plain !== count || heard.sharded !== count; tries++) {
    if (tries === 1000) throw new Error(`at ${count}, heard only ${JSON.stringify(heard)}`);
    await cluster.publish(key, count);
    await shardPublish(count);
    await sleep(20);
  }
  console.log(count);
}
process.exit();
