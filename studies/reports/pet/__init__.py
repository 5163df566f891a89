"""The tables and figures of an evaluation, for pages and for `readroom train` (no Django)."""
