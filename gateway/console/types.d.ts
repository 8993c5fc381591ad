// The parts of the public API that the console reads. Only the type checker uses this file.

type Durability = "hot" | "durable";
type JsonObject = Record<string, unknown>;
type Child = Node | string | false | null | undefined;
type Query = Record<string, string | number | boolean | null | undefined>;

interface Page<Item> {
  items: Item[];
  next: string | null;
}

interface PendingWrite {
  task_id: string;
  task_path: string;
  channel: string;
  value?: unknown;
  unresolved?: string;
}

interface CheckpointHead {
  id: string;
  parent_id: string | null;
  checkpoint_ns: string;
  created_at: string | null;
  metadata: JsonObject;
}

interface Checkpoint extends CheckpointHead {
  values: JsonObject;
  unresolved: Record<string, string>;
  pending_writes: PendingWrite[];
  durability: Durability;
}

interface Thread {
  thread_id: string;
  status: "interrupted" | "idle";
  latest_id: string | null;
  metadata: JsonObject;
  checkpoints: number;
  bytes: number;
  updated_at: string;
  durability: Durability;
  dead_letter: boolean;
}

interface Status {
  mode: "hot" | "direct" | "switching";
  streams: number;
  blocked: string | null;
  database: string;
  durable_up: boolean;
  redis_up: boolean | null;
  replicas: number;
  backlog: number;
  backlog_bytes: number;
  lag_ms: number;
  commits: number;
  hits: number;
  misses: number;
  dead_letters: number;
  cache_bytes: number;
  sql_connections: number;
  sql_connections_busy: number;
}

interface DeadLetter {
  thread_id: string | null;
  commits: number;
  since: string;
  error: string;
}

interface Policy {
  digest: string;
  default: boolean;
  settings: unknown;
  versions: { digest: string; installed_at: string; bytes: number; active: boolean }[];
}

// JSON source text access, which TypeScript's own library does not describe yet.
interface JSON {
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): unknown;
  rawJSON(text: string): unknown;
  isRawJSON(value: unknown): boolean;
}
