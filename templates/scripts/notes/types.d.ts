// This page's fields. Only the type checker reads this file.

interface State {
  "plan-epsilon": number;
  "plan-delta": number;
  "plan-tolerance": number;
}
