"""One document model for results, and its renderers for pages, HTML files and the terminal."""
