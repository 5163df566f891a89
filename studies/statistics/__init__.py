"""Estimators, tests and intervals for reader studies, on arrays and data frames."""
