"""PET and render training, from a configuration to models, tables and a report. No Django."""
