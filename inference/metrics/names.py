"""The column and region names of a table of volume measurements."""

BODY, LIVER = "Body", "Liver"
COLUMNS = ["subject", "case", "arm", "lesion", "measure", "value"]
"""`lesion` is the region's name, which may be `LIVER` or `BODY`. `measure` is a metric's key."""
