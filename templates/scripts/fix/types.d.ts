// This page's data and fields, as jaxcore/export/review.py writes them. Only the type checker reads this file.

type Question = "label" | "copy";
/** "keep", "drop", "confirm", or "relabel" and a class's name. Null is no answer. */
type Reply = string | null;

interface Tile {
  name: string;
  label: number;
  guess: number | null;
  picture: string | null;
}

interface Card {
  question: Question;
  id: string;
  tile: Tile;
  /** Its label before any correction. */
  given: number;
  /** The answer in the corrections of this build. */
  applied: Reply;
  checksum?: string;
  why: string[];
  twin: Tile | null;
  /** Of its label and of the suggestion. A copy whose twin has another label has none. */
  probabilities?: [number | null, number | null];
  likely?: number[];
}

/** What a browser keeps of one card. */
interface Entry {
  name: string;
  /** The name of its given label. */
  given: string;
  answer: Reply;
  /** The answer in the latest file. */
  downloaded: Reply;
  /** Those in the files before it. */
  replaced: Reply[];
  time: number;
}

interface Fix {
  perShard: number;
  cards: Record<Question, Card[]>;
  typical: Record<number, Tile[]>;
  identity: { prefix: string; ids: Numbers; formerKey: string };
  classes: { label: number; examples: number; accuracy: number; size: number | null; takenFor: number[][] }[];
}

interface State {
  find: string;
  weakest: number;
  suspects: number;
  copies: number;
  decided: boolean;
  card: string;
}
