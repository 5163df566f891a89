"""A fidelity assessment as sentences, tables and plots. It imports no Django."""
