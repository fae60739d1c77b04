// For the benchmark: adds so many jobs, one by one from several producers, and completes them.
import { Queue, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.argv[2]) };
const [jobs, producers] = [Number(process.argv[3]), 20];
const queue = new Queue("load", { connection, defaultJobOptions: { removeOnComplete: 1000 } });
const worker = new Worker("load", async (job) => job.data.n, { connection, concurrency: producers });

let completed = 0;
const done = new Promise((resolve) => worker.on("completed", () => ++completed === jobs && resolve()));
await Promise.all(
  Array.from({ length: producers }, async (_, first) => {
    for (let n = first; n < jobs; n += producers) await queue.add("job", { n });
  }),
);
await done;
await Promise.all([worker.close(), queue.close()]);
