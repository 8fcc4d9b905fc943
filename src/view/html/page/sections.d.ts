// The data that the C files of the parent folder put into the page. Times are nanoseconds.
// A `stack` is an index into the stacks, and a number where a text is expected is an index into the names.

type Table<Column extends string> = Record<Column, number[]>;

interface Place { function: string; file: string; line: number }
interface Finding extends Place { kind: string; sentence: string; command: string | null; stack: string[] }
interface Figures { raw_ns: number; self_ns: number; low_ns: number; high_ns: number; estimated_ns: number }
interface BranchCounts { taken: number; not_taken: number }

interface Annotation {
  problem: string | null;
  lines: (Figures & { file: string; line: number; text: string | null })[];
  instructions: (Figures & Place & BranchCounts & {
    address: string; text: string; belongs: boolean; follows_gap: boolean;
  })[];
}

interface ContextLatency {
  stack: number; level: number; calls: number; doubtful: boolean;
  total_ns: number; low_ns: number; high_ns: number; self_ns: number;
  p50_ns: number; p99_ns: number; max_ns: number; state_ns: number[];
  bins: [from: number, to: number, count: number][];
}

interface Sections {
  names: { names: string[]; stacks: Table<'up' | 'name' | 'kind'> };
  overview: {
    summary: {
      headline: string; duration_ns: number; verdict: string | null; caveats: string[]; findings: Finding[];
      wall: { kind: string; label: string; wall_ns: number }[];
      stuck: (Place & { thread: string; tid: number; threads: number; waited_ns: number; began_earlier: boolean })[];
    };
    arguments: string; version: string; start_ns: number; end_ns: number; events: number;
    has_schedule: boolean; has_wakers: boolean; has_stacks: boolean; limitations: string[];
    annotated: string[];
  };
  criticality: {
    thread_count: number; finding_count: number; threshold: number; idle_ns: number;
    threads: {
      tid: number; name: string; heartbeat: boolean;
      criticality_ns: number; blocked_share_ns: number; runnable_share_ns: number;
    }[];
    findings: (Place & { thread: string; state: string; waits_for: string | null; critical_ns: number })[];
    parallelism: { p95: number; mean_running: number; step_ns: number; running: number[]; runnable: number[] };
  };
  flame: { weights: Table<'stack' | 'wall' | 'cpu' | 'wait' | 'criticality'>; least_share: number };
  timeline: {
    thread_count: number; resolution_ns: number; close_ups: number; waits: string[];
    lanes: Table<'name' | 'pid' | 'tid' | 'start' | 'pieces'>;
    // `waker` and `lane` count from 1. `running` and `runnable` are percentages of a merged piece.
    pieces: Table<'duration' | 'state' | 'flags' | 'stack' | 'wait' | 'waker' | 'outsider' | 'running' | 'runnable'>;
    paths: Table<'id' | 'start' | 'segments' | 'resolution'>;
    segments: Table<'duration' | 'state' | 'flags' | 'stack' | 'lane'>;
    gaps: Table<'start' | 'end'>;
  };
  executions: {
    count: number; definition: string; split?: string | null; caveats: string[];
    states: { name: string; key: string }[];
    list: Table<'id' | 'start' | 'duration' | 'thread' | 'tid' | 'switches' | 'faults' | 'lost' | 'leaves' | 'weight'
      | 'group'>;
  };
  trees: {
    sample_period_ns: number;
    leaves: Table<'chain' | 'ns'>;
    chains: Table<'cause' | 'stack' | 'phrase' | 'state' | 'own_state' | 'ns' | 'uncertain_ns'>;
    causes: Table<'key' | 'function' | 'thread'>;
    keys: Table<'parent' | 'name'>;
  };
  latency: {
    problem: string | null; total_ns: number; least_share: number; context_count: number;
    contexts: ContextLatency[];
    paths: { stack: number; culprit: number; total_ns: number; copies: number; self_ns: number[] }[];
  };
  source: {
    total_ns: number; function_count: number;
    functions: (Figures & Place & { module: string })[];
    branches: (Place & BranchCounts)[];
    annotations: Annotation[]; // In the order of overview.annotated.
  };
}

type Overview = Sections['overview'];
type Child = Node | string | null | undefined | false;

// A view's elements, and what brings them in line with the URL fragment.
interface View { element: HTMLElement; update?: (route: URLSearchParams) => void }
