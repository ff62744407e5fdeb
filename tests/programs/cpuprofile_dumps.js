// Profiles itself, writes the files into the folder argv[2], and prints its count of the samples.
const fs = require("fs");
const session = new (require("inspector").Session)();

function spin() { // where it spins
  let kept = [];
  for (let i = 0; i < 2e6; i++) kept[i % 50000] = { i };
  return kept;
}

function save(name, profile) {
  fs.writeFileSync(`${process.argv[2]}/${name}.cpuprofile`, JSON.stringify(profile));
}

function finish(error, { profile }) {
  save("node", profile);
  const nodes = new Map(profile.nodes.map((node) => [node.id, node]));
  const nested = ({ id, callFrame, hitCount, children = [] }) => ({
    ...callFrame, id, hitCount, lineNumber: callFrame.lineNumber + 1,
    children: children.map((child) => nested(nodes.get(child))),
  });
  let now = profile.startTime;
  const timestamps = profile.timeDeltas.map((delta) => (now += delta));
  save("head", {
    head: nested(profile.nodes[0]), samples: profile.samples, timestamps,
    startTime: profile.startTime / 1e6, endTime: profile.endTime / 1e6,
  });

  const self = {};
  const order = [...timestamps.keys()].sort((a, b) => timestamps[a] - timestamps[b]);
  order.forEach((sample, rank) => {
    const name = nodes.get(profile.samples[sample]).callFrame.functionName;
    const until = timestamps[order[rank + 1]] ?? Math.max(profile.endTime, timestamps[sample]);
    self[name] = (self[name] ?? 0) + until - timestamps[sample];
  });
  const microseconds = profile.endTime - profile.startTime;
  console.log(JSON.stringify({ samples: profile.samples.length, microseconds, self }));
}

session.connect();
session.post("Profiler.enable");
session.post("Profiler.start", () => {
  spin();
  setTimeout(() => session.post("Profiler.stop", finish), 20);
});
