// This page's data and fields. Only the type checker reads this file.

interface Suspect {
  name: string;
  label: number;
  guess: number;
  /** Of its label. A copy whose twin has another label has none. */
  probability: number | null;
  picture: number | null;
}

interface Fix {
  /** Tells this data's decisions from those of other sites in the same browser. */
  key: string;
  perShard: number;
  suspects: Suspect[];
  /** The corrections that this build has applied: a name, and its label or null where it was dropped. */
  decided: [string, number | null][];
  classes: { label: number; examples: number; accuracy: number; size: number | null; takenFor: number[][] }[];
}

interface State {
  find: string;
  weakest: number;
  suspects: number;
}
