// Uses ioredis as an application would, and prints what it saw.
import { once } from "node:events";
import Redis from "ioredis";

const options = { host: "127.0.0.1", port: Number(process.argv[2]), connectionName: "app" };
const [redis, other] = [new Redis(options), new Redis(options)];
const seen = {};

const pipeline = redis.pipeline();
for (let n = 0; n < 300; n++) pipeline.hset(`user:${n}`, { id: n }).zadd("rank", n % 7, n);
seen.pipelineErrors = (await pipeline.exec()).filter(([error]) => error).length;
seen.scanned = new Set((await redis.scanStream({ match: "user:*" }).toArray()).flat()).size;
seen.user = await redis.hgetall("user:7");
seen.transaction = await redis.multi().incr("n").zcount("rank", 6, "+inf").exec();

await redis.watch("n");
await other.incr("n");
seen.brokenWatch = await redis.multi().incr("n").exec();

redis.defineCommand("admit", {
  numberOfKeys: 1,
  lua: `local count = redis.call("incr", KEYS[1])
        if count == 1 then redis.call("expire", KEYS[1], 1000) end
        return count <= tonumber(ARGV[1]) and 1 or 0`,
});
seen.admitted = [await redis.admit("rate", 2)];
await other.script("FLUSH");
seen.admitted.push(await redis.admit("rate", 2), await redis.admit("rate", 2));

const popped = other.blpop("jobs", 0);
await redis.rpush("jobs", "first");
seen.popped = await popped;

await other.psubscribe("news.*");
const message = once(other, "pmessage");
await redis.publish("news.today", "hello");
seen.message = await message;

await Promise.all([redis.quit(), other.quit()]);
console.log(JSON.stringify(seen));
