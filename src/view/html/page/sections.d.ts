// The data that the C files of the parent folder put into the page. Times are nanoseconds.
// A `stack` is an index into the stacks, and a number where a text is expected is an index into the names.

type Table<Column extends string> = Record<Column, number[]>;

interface Place { function: string; file: string; line: number }
interface Figures { raw_ns: number; self_ns: number; low_ns: number; high_ns: number; mark: string }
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

type Weight = 'wall' | 'cpu' | 'wait' | 'criticality';

interface Finding {
  sentence: string; command: string | null; function: string; name: string;
  figure_ns: number; measure: 'wall' | 'execution' | 'cpu' | 'calls' | 'stuck' | 'held';
  on_timeline: boolean;
  lock: number; // Counts from 1.
  cause: { fast: string | null; slow: string | null; index: number; example: number } | null; // A comparison's theme.
  gain: { sentence: string; low_ns: number; high_ns: number } | null;
}

interface Evidence {
  stacks: number[]; ns: number[];
  threads: { name: string; ns: number }[];
  lines: (Place & { ns: number; text: string | null })[];
}

interface Theme {
  sentence: string; outline: string; function: string; delta_ns: number; is_cause: boolean;
  example: { id: number; duration_ns: number; ns: number; stacks: number[] } | null;
}

interface Comparison {
  fast: string; slow: string; // The filters.
  headline: string; remainder: string | null; split: string; estimate: string | null; delta_ns: number;
  themes: Theme[];
  states: [name: string, fast_ns: number, slow_ns: number][];
  scores: {
    phrase: string; fast_ns: number; slow_ns: number; delta_ns: number; z: number; p: number; verdict: string;
  }[];
}

interface LockRow { phrase: string; outline: string | null; ns: number }
interface ContendedLock {
  title: string; totals: string; ns: number; sites: LockRow[]; holders: LockRow[];
  waiters: { name: string; tid: number; ns: number }[]; waiter_count: number;
  queue: number[]; // The mean number of waiters in each period.
}

interface Sections {
  names: { names: string[]; stacks: Table<'up' | 'name' | 'kind'> };
  overview: {
    headline: string; service: string | null; verdict: string | null; findings: Finding[]; caveats: string[];
    wall: { kind: string; label: string; wall_ns: number }[];
    stuck: { phrase: string; outline: string | null }[];
    limitations: { topic: string; sentence: string }[];
    noun: string; arguments: string; version: string; start_ns: number; end_ns: number; events: number;
    is_narrowed: boolean; has_schedule: boolean; has_wakers: boolean; has_stacks: boolean;
    annotated: string[];
  };
  evidence: { findings: Evidence[] };
  criticality: {
    headline: string; thread_count: number;
    sections: {
      heading: string; of_wall_time: boolean; if_empty: string | null;
      topics: { ns: number; subject: string; rest: string; details: string[] }[];
    }[];
    threads: {
      tid: number; name: string; heartbeat: boolean;
      criticality_ns: number; blocked_share_ns: number; runnable_share_ns: number;
    }[];
    parallelism: { p95: number; mean_running: number; step_ns: number; running: number[]; runnable: number[] };
  };
  locks: { locks: ContendedLock[]; count: number; period_ns: number };
  flame: { weights: Table<'stack' | Weight>; least_share: number };
  functions: {
    functions: Table<'name' | 'kind' | 'is_thread' | 'module' | 'file' | 'line'>;
    self: Table<Weight>; total: Table<Weight>; // By function.
    all: Table<Weight>; // One row.
    calls: Table<'caller' | 'callee' | Weight>;
    least_share: number;
  };
  timeline: {
    thread_count: number; resolution_ns: number; close_ups: number;
    // `creator`, `waker`, `lane` and `lock` count from 1. `stranger` and `outsider` name threads that have no lane.
    lanes: Table<'name' | 'former' | 'command' | 'pid' | 'tid' | 'depth' | 'creator' | 'stranger' | 'start' | 'pieces'
      | 'running' | 'runnable' | 'blocked'>;
    // `marks` has a bit for each finding. `running` and `runnable` are percentages of a merged piece.
    pieces: Table<'duration' | 'state' | 'flags' | 'marks' | 'stack' | 'wait' | 'waker' | 'outsider' | 'running'
      | 'runnable'>;
    waits: Table<'phrase' | 'end' | 'lock' | 'stalls'>;
    paths: Table<'id' | 'start' | 'segments' | 'resolution'>;
    segments: Table<'duration' | 'state' | 'flags' | 'stack' | 'lane'>;
    gaps: Table<'start' | 'end'>;
  };
  executions: {
    count: number; filtered_out: number; definition: string; caveats: string[];
    problem: string | null; // Why there are none, or why they could not be compared.
    states: { name: string; key: string }[];
    comparisons: (Comparison | null)[]; // The unaided one, and the summary's if that is another.
    // `groups`, like a chain's `themes`, has a byte for each comparison.
    list: Table<'id' | 'start' | 'duration' | 'thread' | 'tid' | 'name' | 'switches' | 'faults' | 'lost' | 'leaves'
      | 'weight' | 'groups'>;
    periods: Table<'count' | 'p50' | 'p99' | 'max'>; period_ns: number;
    kinds: Table<'name' | 'count' | 'total' | 'p50' | 'p90' | 'p99' | 'max'>; kind_count: number;
  };
  trees: {
    leaves: Table<'chain' | 'ns'>;
    chains: Table<'cause' | 'stack' | 'state' | 'own_state' | 'themes'>;
    causes: Table<'phrase' | 'function' | 'thread'>;
  };
  latency: {
    problem: string | null; total_ns: number; least_share: number; context_count: number;
    contexts: ContextLatency[];
    variations: (ContextLatency | null)[]; // By finding.
    paths: { stack: number; culprit: number; total_ns: number; copies: number; self_ns: number[] }[];
  };
  source: {
    total_ns: number; function_count: number;
    functions: (Figures & Place & { module: string })[];
    branches: (Place & BranchCounts)[]; branch_basis: string | null; branch_doubt: string | null;
    annotations: Annotation[]; // In the order of overview.annotated.
  };
}

type Overview = Sections['overview'];
type Child = Node | string | null | undefined | false | Child[];

// A view's elements, and what brings them in line with the URL fragment. That returns what the fragment points at.
interface View { element: HTMLElement; update?: (route: URLSearchParams) => Element | null | void }
