"""Analyses a whole table: finds its layout, and calls the estimators."""
