// Parses a trace with the engine behind the Performance panel of Chrome's DevTools, and prints what it found.
import fs from 'node:fs';
import process from 'node:process';

import '@paulirish/trace_engine/analyze-trace.mjs';
import * as Trace from '@paulirish/trace_engine';

const { traceEvents } = JSON.parse(fs.readFileSync(process.argv[2], 'utf8'));
Trace.Helpers.SyntheticEvents.SyntheticEventsManager.createAndActivate(traceEvents);
const processor = Trace.Processor.TraceProcessor.createWithAllHandlers();
await processor.parse(traceEvents, { isCPUProfile: false });
const parsed = processor.parsedTrace;

const describe = (node) => ({
  name: node.entry.name,
  us: node.entry.dur ?? 0,
  args: node.entry.args,
  children: node.children.map(describe),
});

const tracks = [];
for (const [pid, { threads }] of parsed.Renderer.processes) {
  for (const [tid, { name, tree }] of threads) {
    tracks.push({ pid, tid, name, slices: [...(tree?.roots ?? [])].map(describe) });
  }
}
const flows = parsed.Flows.flows.map((flow) => flow.map(({ tid, name }) => ({ tid, name })));
const paired = Trace.Helpers.Trace.createMatchedSortedSyntheticEvents(
  traceEvents.filter(({ cat }) => cat === 'execution'),
);
process.stdout.write(JSON.stringify({ tracks, flows, executions: paired.map(({ dur }) => dur) }));
