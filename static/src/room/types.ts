/** The JSON that `studies/reading/screens.py` sends and `submissions.py` accepts. */

import type { Exhibit, Vec3 } from "../viewer/layouts";

export interface Option {
  value: number | string;
  label: string;
}

/** One question, about one side of a pair or about the whole screen. */
export interface ScreenItem {
  question: string;
  side: "" | "left" | "right";
  /** The name of a module in `widgets/`. */
  kind: string;
  prompt: string;
  options: Option[];
  required: boolean;
  may_decline: boolean;
}

export interface RatedMark {
  voxel: Vec3;
  rating: number | null;
}

export interface Answer {
  question: string;
  side: ScreenItem["side"];
  value?: number | string;
  marks?: RatedMark[];
  /** The reason that the reader gave. */
  cannot_assess?: string;
}

export interface Screen {
  handle: string;
  number: number;
  title: string;
  instructions: string;
  /** Shown first: at the start of a block, and when a break is due. */
  introduction: { title: string; text: string } | null;
  exhibit: Exhibit;
  items: ScreenItem[];
  /** The number of times that the screen was saved. `answers` are those of the last time. */
  revision: number;
  answers: Answer[];
  /** The handle of the previous screen, if it may still be corrected. */
  previous: string | null;
}

/** The reason that no screen is open, with the message to show. */
export interface IdleState {
  reason: "finished" | "closed" | "washout" | "consent" | "preparing";
  title: string;
  text: string;
  until: string | null;
  previous: string | null;
}

export interface RoomState {
  done: number;
  total: number;
  sitting: string;
  current: Screen | null;
  next: Screen | null;
  rest: IdleState | null;
}

export interface Submission {
  id: string;
  handle: string;
  /** The revision that the reader saw, so that a second tab cannot overwrite the first. */
  replaces: number;
  answers: Answer[];
  active_ms: number;
  display: Record<string, string | number | boolean>;
}

/** The truth, after a practice case of a detection study. */
export interface Feedback {
  text: string;
  lesions: Vec3[];
}

export interface ServerReply {
  state: RoomState;
  feedback?: Feedback | null;
  /** The reason that the answers were not stored. */
  refusal?: string;
}
