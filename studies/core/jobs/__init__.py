"""Background jobs. Apps import `start`; the other modules run in workers."""
