// Puts jobs of every kind through BullMQ, and prints what became of them.
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import { Cluster } from "ioredis";

const address = { host: "127.0.0.1", port: Number(process.argv[2]) };
const manner = process.argv[3]; // plain, tagged or cluster
const connection =
  manner === "cluster" ? new Cluster([address], { redisOptions: { maxRetriesPerRequest: null } }) : address;
const queueName = (name) => (manner === "plain" ? name : `{${name}}`);

// `prepare` adds jobs before any worker runs; `report` is called once they have all ended.
async function scenario(name, { prepare, handle, report, options }) {
  const queue = new Queue(queueName(name), { connection });
  const events = new QueueEvents(queueName(name), { connection, lastEventId: "0" });
  await events.waitUntilReady();
  const jobs = await prepare(queue);
  const worker = new Worker(queueName(name), handle, { connection, ...options });
  events.setMaxListeners(0);
  queue.setMaxListeners(0);
  const ends = await Promise.allSettled(jobs.map((job) => job.waitUntilFinished(events)));
  const result = await report(queue, ends.map((end) => end.value ?? end.reason.message));
  await Promise.all([worker.close(), events.close(), queue.close()]);
  return [name, result];
}

const order = [];
const results = await Promise.all([
  scenario("bulk", {
    prepare: (queue) =>
      queue.addBulk(Array.from({ length: 500 }, (_, n) => ({ name: "square", data: { n } }))),
    handle: async (job) => job.data.n ** 2,
    options: { concurrency: 20 },
    report: async (queue, values) => ({ values, completed: await queue.getCompletedCount() }),
  }),
  scenario("priorities", {
    prepare: (queue) =>
      queue.addBulk([5, 2097151, 1, 5, 3].map((priority, n) => ({
        name: `${priority}/${n}`, data: {}, opts: { priority },
      }))),
    handle: async (job) => order.push(job.name),
    report: () => order,
  }),
  scenario("delays", {
    prepare: (queue) => Promise.all([400, 100].map((delay) => queue.add("wait", { delay }, { delay }))),
    handle: async (job) => Date.now() - job.timestamp >= job.data.delay,
    report: (queue, values) => values,
  }),
  scenario("retries", {
    prepare: (queue) =>
      Promise.all([2, 9].map((failures) =>
        queue.add("flaky", { failures }, { attempts: 3, backoff: { type: "fixed", delay: 20 } }))),
    handle: async (job) => {
      if (job.attemptsMade < job.data.failures) throw new Error(`failure ${job.attemptsMade + 1}`);
      return `attempt ${job.attemptsMade + 1}`;
    },
    report: async (queue, values) => ({ values, failed: await queue.getFailedCount() }),
  }),
  scenario("flows", {
    prepare: async (queue) => {
      const producer = new FlowProducer({ connection });
      const node = (n, ...children) =>
        ({ name: "sum", queueName: queue.name, data: { n }, children });
      const tree = await producer.add(node(1, node(20, node(300), node(4000)), node(50000)));
      await producer.close();
      return [await queue.getJob(tree.job.id)];
    },
    handle: async (job) =>
      Object.values(await job.getChildrenValues()).reduce((a, b) => a + b, job.data.n),
    report: (queue, values) => values,
  }),
]);
console.log(JSON.stringify(Object.fromEntries(results)));
if (manner === "cluster") await connection.quit();
