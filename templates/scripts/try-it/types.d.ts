// This page's data and fields. Only the type checker reads this file.

/** As in rule.json. */
interface Preprocessing {
  size: number;
  resize_to: number;
  resize: string;
  interpolation: string;
  centre: string;
}

interface TryIt {
  preprocessing: Preprocessing;
  /** How many shards each of the network's files has. */
  pieces: By<number>;
  megabytes: number;
  seed: number[];
  temperature: number;
  /** By method: that of each shown test image. */
  credibility: By<Numbers>;
}

interface Site {
  photoGroups: string[];
}

interface State {
  "photo-group": string;
}

declare class FileReaderSync {
  readAsDataURL(blob: Blob): string;
}
